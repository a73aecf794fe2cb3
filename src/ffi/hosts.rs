//! Running other libraries on Keel's pool.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use super::convert::{count, long_text, optional_text, output, required, write_optional};
use super::foreign::Pointer;
use super::parallel::launch::{keel_parallel_barrier, keel_parallel_env, keel_parallel_lambda};
use super::status::{KEEL_OK, guard, guard_allocating, keel_last_error, keel_status};
use crate::hosts::{openblas, openmp, tvm};
use crate::parallel;
use crate::sys::cancellation;
use crate::text::MAX_NAME_BYTES;

/// Runs OpenBLAS's threaded calls on each caller's current pool, and lowers OpenBLAS's thread count
/// to the size of the calling thread's. `library` is the soname or path of a loaded library that is
/// or links a shared OpenBLAS; NULL means the program. A BLAS that is not OpenBLAS 0.3.29 or later,
/// built for pthreads, gives `KEEL_ERROR_UNSUPPORTED`. After any failure it goes on with its own
/// threads. Call it while no thread is in that OpenBLAS.
///
/// It lasts for the rest of the process, unless the system refuses a thread, or LU factorisations
/// keep OpenBLAS's own threads spinning. OpenBLAS then goes back to those until this is called again,
/// and one line on stderr says why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_openblas_install(library: *const c_char) -> keel_status {
    guard(|| {
        // SAFETY: the caller's promise.
        let name = unsafe {
            optional_text(library, "library", MAX_NAME_BYTES)?.map(|_| CStr::from_ptr(library))
        };
        openblas::install(name)
    })
}

/// Runs the OpenMP regions of the program and its loaded libraries on Keel, in place of GNU OpenMP
/// (libgomp). Libraries that share a copy of libgomp move together or not at all. A library that is
/// loaded later follows its copy, but a new copy needs a new call. libkeel_openmp.so makes these
/// calls for you.
///
/// Libraries that have to stay are no failure. One line on stderr says why they stay, and so does
/// `keel_openmp_report`. Calls may be concurrent. Make the first before any OpenMP code has run if
/// you can, since values that libgomp's threads hold in `threadprivate` variables do not move.
#[unsafe(no_mangle)]
pub extern "C" fn keel_openmp_install() -> keel_status {
    guard_allocating(|| openmp::install().map(drop))
}

/// Says for people which OpenMP libraries run on Keel, which do not, and why, with a line for each
/// runtime. Free `text` with `keel_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_openmp_report(text: *mut *mut c_char) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        let text = unsafe { output(text, "text")? };
        text.write(long_text(openmp::report()?)?);
        Ok(())
    })
}

/// Hears of one library that uses OpenMP. `reason` is NULL if it runs on Keel, and otherwise says
/// why it does not. Both strings are borrowed until the function returns.
pub type keel_openmp_visitor =
    Option<unsafe extern "C" fn(path: *const c_char, reason: *const c_char, data: *mut c_void)>;

/// Calls `visit` on this thread for each library that `keel_openmp_report` would name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_openmp_for_each_library(
    visit: keel_openmp_visitor,
    data: *mut c_void,
) -> keel_status {
    guard_allocating(|| {
        let visit = required(visit, "visit")?;
        let c_string = |text: String| CString::new(text).unwrap_or_default();
        for group in openmp::report()?.groups {
            let reason = group.reason.map(c_string);
            let reason = reason.as_deref().map_or(ptr::null(), CStr::as_ptr);
            for path in group.libraries.into_iter().map(c_string) {
                // SAFETY: C promised a function that takes these.
                unsafe { visit(path.as_ptr(), reason, data) };
            }
        }
        Ok(())
    })
}

/// `TVMBackendParallelLaunch`, to register with TVM beside `keel_parallel_barrier`; libkeel_tvm.so
/// exports both under TVM's names. It is `keel_parallel_launch` with TVM's way to fail: it returns
/// -1, and if TVM is loaded the calling thread has a raised error. That is the failed task's
/// own, or else a `RuntimeError` with the text of `keel_last_error()`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_tvm_launch(
    lambda: keel_parallel_lambda,
    cdata: *mut c_void,
    num_task: c_int,
) -> c_int {
    let mut raised = None;
    let status = guard(|| {
        let (lambda, cdata) = (required(lambda, "lambda")?, Pointer(cdata));
        let launched = tvm::launch(count(num_task, "num_task")?, move |task| {
            // SAFETY: C promised a function that takes these.
            unsafe { lambda(task.id() as c_int, task.env().cast(), cdata.get()) }
        });
        launched.map_err(|failure| {
            raised = failure.raised;
            failure.error
        })
    });
    if status == KEEL_OK {
        return 0;
    }
    // TVM reads files for a backtrace.
    let _deferral = cancellation::defer();
    // SAFETY: it is a C string, and lasts until this thread's next failure.
    tvm::raise(raised, unsafe { CStr::from_ptr(keel_last_error()) });
    -1
}

/// Moves the TVM modules that are already loaded from shared libraries to Keel, launch and barrier
/// together. Their kernels may be running: a launch that has begun ends where it began. Modules that
/// were compiled in memory cannot be found. `left`, unless it is NULL, gets the number of modules that
/// were found but stay, because their barrier is another runtime's than that of those moved before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_tvm_move_loaded_modules(left: *mut usize) -> keel_status {
    guard(|| {
        // SAFETY: the functions have the types of TVM's, and the pointer is the caller's promise.
        unsafe {
            let stayed = tvm::modules::redirect(keel_tvm_launch as _, either_barrier as _);
            write_optional(left, stayed);
        }
        Ok(())
    })
}

/// The barrier of a moved module, whose launch may have begun before the move.
unsafe extern "C" fn either_barrier(task_id: c_int, env: *mut keel_parallel_env) -> c_int {
    if parallel::with_current_task(|task| task.is_some_and(|task| task.env().cast() == env)) {
        return keel_parallel_barrier(task_id, env);
    }
    // SAFETY: the launch is not Keel's, so it is that of the barrier that this one replaced.
    unsafe { tvm::modules::former_barrier(task_id, env.cast()) }
}
