//! Running other libraries on Keel's pool.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::convert::{count, optional_text, required};
use super::parallel::launch::{Shared, keel_parallel_lambda};
use super::status::{KEEL_OK, guard, keel_last_error, keel_status};
use crate::hosts::{openblas, tvm};
use crate::text::MAX_NAME_BYTES;

/// `TVMBackendParallelLaunch`, to register with TVM beside `keel_parallel_barrier`; libkeel_tvm.so
/// exports both under TVM's names. It is `keel_parallel_launch` with TVM's way to fail: it returns
/// -1, and if tvm-ffi is loaded the calling thread has a raised error. That is the failed task's
/// own, or else a `RuntimeError` with the text of `keel_last_error()`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_tvm_launch(
    lambda: keel_parallel_lambda,
    cdata: *mut c_void,
    num_task: c_int,
) -> c_int {
    let mut raised = None;
    let status = guard(|| {
        let (lambda, cdata) = (required(lambda, "lambda")?, Shared(cdata));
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
    // SAFETY: it is a C string, and lasts until this thread's next failure.
    tvm::raise(raised, unsafe { CStr::from_ptr(keel_last_error()) });
    -1
}

/// Runs OpenBLAS's threaded calls on each caller's current pool, for the rest of the process, and
/// lowers OpenBLAS's thread count to the size of the calling thread's. `library` is the soname or
/// path of a loaded library that is or links a shared OpenBLAS; NULL means the program. A BLAS that
/// is not OpenBLAS 0.3.28 or later, built for pthreads, gives `KEEL_ERROR_UNSUPPORTED`. After any
/// failure it goes on with its own threads. Call it while no thread is in that OpenBLAS.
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
