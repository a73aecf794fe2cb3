//! The parts of a loaded OpenBLAS that Keel uses.

use std::ffi::{CStr, c_char, c_int, c_long, c_void};

use crate::error::{Result, error};
use crate::sys::library::Library;

/// `openblas_dojob_callback`: a thread number, a job, and the callback's last argument.
pub(super) type RunJob = unsafe extern "C" fn(c_int, *mut c_void, c_int);
/// `openblas_threads_callback`: whether to wait, then the jobs' function, count, size and address.
pub(super) type Callback = unsafe extern "C" fn(c_int, RunJob, c_int, usize, *mut c_void, c_int);

#[derive(Clone, Copy)]
pub(super) struct OpenBlas {
    pub(super) set_callback: unsafe extern "C" fn(Option<Callback>),
    pub(super) get_num_threads: unsafe extern "C" fn() -> c_int,
    pub(super) set_num_threads: unsafe extern "C" fn(c_int),
    /// What calls the callback, or with none runs the jobs on OpenBLAS's own threads.
    pub(super) exec_blas: unsafe extern "C" fn(c_long, *mut c_void) -> c_int,
    /// How many threads it has started; they have the numbers below this.
    pub(super) own_workers: c_int,
    /// Thread numbers are below this.
    pub(super) max_threads: c_int,
}

impl OpenBlas {
    /// The OpenBLAS that the loaded library `name` is or links.
    pub(super) fn linked_by(name: Option<&CStr>) -> Result<Self> {
        let subject = name.map_or_else(|| "the program".into(), |name| format!("{name:?}"));
        let user = Library::loaded(name)
            .ok_or_else(|| error!(NotFound, "{subject} is not a loaded library"))?;
        // SAFETY: the types are those of OpenBLAS's cblas.h and common_thread.h.
        unsafe {
            // All must come from one copy, though a process can have several.
            let library = (renamed(&user, "openblas_get_config").and_then(Library::holding))
                .ok_or_else(|| error!(Unsupported, "{subject} does not link a shared OpenBLAS"))?;
            let get_config: unsafe extern "C" fn() -> *const c_char =
                renamed(&library, "openblas_get_config").expect("the library was found by it");
            let config = CStr::from_ptr(get_config()).to_string_lossy();
            Self::read(&library, &config).ok_or_else(|| {
                error!(
                    Unsupported,
                    "{subject} links {config:?}, which keeps its own threads: Keel needs the threads \
                     callback of OpenBLAS 0.3.28 or later, built for pthreads"
                )
            })
        }
    }

    /// # Safety
    /// `library` is OpenBLAS.
    unsafe fn read(library: &Library, config: &str) -> Option<Self> {
        if config.contains("USE_OPENMP") {
            return None;
        }
        let max_threads = config
            .split(' ')
            .find_map(|word| word.strip_prefix("MAX_THREADS="))?;
        // SAFETY: the caller's promise.
        unsafe {
            Some(Self {
                set_callback: renamed(library, "openblas_set_threads_callback_function")?,
                get_num_threads: renamed(library, "openblas_get_num_threads")?,
                set_num_threads: renamed(library, "openblas_set_num_threads")?,
                exec_blas: renamed(library, "exec_blas")?,
                own_workers: renamed::<*const c_int>(library, "blas_num_threads")?.read() - 1,
                max_threads: max_threads.parse().ok()?,
            })
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        std::ptr::fn_addr_eq(self.exec_blas, other.exec_blas)
    }
}

/// Builds for NumPy and SciPy, and those with 64-bit integers, rename some symbols but not all.
///
/// # Safety
/// As for [`Library::symbol`].
unsafe fn renamed<P: Copy>(library: &Library, name: &str) -> Option<P> {
    [("", ""), ("", "64_"), ("scipy_", ""), ("scipy_", "64_")]
        .into_iter()
        // SAFETY: the caller's promise.
        .find_map(|(prefix, suffix)| unsafe { library.symbol(&format!("{prefix}{name}{suffix}")) })
}
