//! Running OpenBLAS, OpenMP and TVM on Keel.
//!
//! Each of these normally starts threads of its own, which compete with Keel's for the CPUs. The
//! calls here make them run their parallel work on Keel instead.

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

/// Makes OpenBLAS run each threaded call on the current pool of the thread that makes that call. It
/// also lowers OpenBLAS's thread count to the size of the calling thread's current pool, if the
/// count was higher. Call this while no thread is inside that OpenBLAS.
///
/// `library` is the soname or path of a loaded library that either is a shared OpenBLAS or links
/// one. NULL means the program itself. A library that is not loaded gives `KEEL_ERROR_NOT_FOUND`. A
/// BLAS other than OpenBLAS 0.3.29 or later, built for pthreads, gives `KEEL_ERROR_UNSUPPORTED`.
/// After any failure, the BLAS goes on using its own threads.
///
/// OpenBLAS then stays on Keel for the life of the process, unless the system refuses a thread, or
/// LU factorisations keep OpenBLAS's own threads spinning. In those two cases, it goes back to its
/// own threads until you call this again, and one line on stderr says why.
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

/// Makes the program and its loaded libraries run their OpenMP regions on Keel in place of GNU
/// OpenMP (libgomp). Libraries that share a copy of libgomp move to Keel together or not at all. A
/// library that is loaded later runs wherever its copy of libgomp does, but if it brings a new
/// copy, you must call this again to move it. libkeel_openmp.so makes these calls for you.
///
/// The call succeeds even if some libraries cannot move. One line on stderr then says why, and so
/// does `keel_openmp_report`. Several threads may call this at once. If you can, make the first
/// call before any OpenMP code has run, because the values that libgomp's threads hold in
/// `threadprivate` variables do not move to Keel's threads.
#[unsafe(no_mangle)]
pub extern "C" fn keel_openmp_install() -> keel_status {
    guard_allocating(|| openmp::install().map(drop))
}

/// Gives you text for people to read that says which OpenMP libraries run on Keel, which do not,
/// and why. It has a line for each OpenMP runtime. Free `text` with `keel_text_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_openmp_report(text: *mut *mut c_char) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the C API's rules.
        let text = unsafe { output(text, "text")? };
        text.write(long_text(openmp::report()?)?);
        Ok(())
    })
}

/// A function that is told about one library that uses OpenMP. `reason` is NULL if the library runs
/// on Keel, and otherwise says why it does not. Both strings are valid only during the call.
pub type keel_openmp_visitor =
    Option<unsafe extern "C" fn(path: *const c_char, reason: *const c_char, data: *mut c_void)>;

/// Calls `visit` once for each library that `keel_openmp_report` would name, and passes it `data`.
/// The calls are made on the calling thread, before this returns.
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

/// Keel's version of `TVMBackendParallelLaunch`. Register it with TVM, and register
/// `keel_parallel_barrier` too, because TVM's own barrier cannot work in Keel's launch.
/// libkeel_tvm.so exports both under TVM's names.
///
/// It does what `keel_parallel_launch` does, but reports a failure as TVM expects. It returns -1,
/// and if TVM is loaded, it raises a TVM error on the calling thread. That is the error that the
/// failed task raised, or else a `RuntimeError` with the text of `keel_last_error()`.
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

/// Makes the TVM modules that are already loaded from shared libraries use Keel's launch and
/// barrier. Their kernels may be running meanwhile: a launch that has begun finishes on the runtime
/// that began it. Keel cannot find modules that were compiled in memory, so those do not move.
///
/// All the modules that move must have used the same runtime's barrier. A module stays where it is
/// if its barrier differs from that of a module which has already moved. Unless `left` is NULL, it
/// gets the number of modules that stay for this reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_tvm_move_loaded_modules(left: *mut usize) -> keel_status {
    guard(|| {
        // SAFETY: the functions have the types of TVM's, and the pointer is the caller's promise.
        unsafe {
            let stayed = tvm::modules::redirect(keel_tvm_launch as _, moved_module_barrier as _);
            write_optional(left, stayed);
        }
        Ok(())
    })
}

/// A launch that began before its module moved is not Keel's, and needs the barrier that it had.
unsafe extern "C" fn moved_module_barrier(task_id: c_int, env: *mut keel_parallel_env) -> c_int {
    if parallel::with_current_task(|task| task.is_some_and(|task| task.env().cast() == env)) {
        return keel_parallel_barrier(task_id, env);
    }
    // SAFETY: the launch is not Keel's, so it is that of the barrier that this one replaced.
    unsafe { tvm::modules::former_barrier(task_id, env.cast()) }
}
