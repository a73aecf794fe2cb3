//! Recognising an OpenMP runtime among the loaded libraries, and asking libgomp for its places.

use std::ffi::c_int;

use super::affinity::CpuSet;
use super::symbols::Exports;

/// Intel's runtime is the same code.
pub(crate) fn is_llvm_openmp(library: &Exports<'_>) -> bool {
    library.defines("__kmpc_fork_call")
}

/// Whether `library` is a shared copy of libgomp, under any name.
pub(crate) fn is_libgomp(library: &Exports<'_>) -> bool {
    // That is one of libgomp's version names, which a library that embeds it lacks.
    library.defines("GOMP_1.0") && !is_llvm_openmp(library)
}

/// The routines that tell what libgomp has made of `OMP_PLACES` and its like.
#[derive(Clone, Copy)]
pub(crate) struct PlaceQueries {
    count: unsafe extern "C" fn() -> c_int,
    size: unsafe extern "C" fn(c_int) -> c_int,
    cpus: unsafe extern "C" fn(c_int, *mut u32),
}

impl PlaceQueries {
    /// `None` unless `library` is or embeds a libgomp that has them.
    pub(crate) fn of(library: &Exports<'_>) -> Option<Self> {
        // Asking LLVM's runtime would start it, and it would bind the calling thread.
        if is_llvm_openmp(library) || !library.defines("GOMP_parallel") {
            return None;
        }
        // SAFETY: the types are those of omp.h.
        unsafe {
            Some(Self {
                count: library.function("omp_get_num_places")?,
                size: library.function("omp_get_place_num_procs")?,
                cpus: library.function("omp_get_place_proc_ids")?,
            })
        }
    }

    /// # Safety
    /// The library is still loaded.
    pub(crate) unsafe fn places(self) -> Vec<CpuSet> {
        // SAFETY: these only read a list that libgomp made as it loaded, and each buffer has the
        // length that it gave.
        unsafe {
            let place = |number| {
                let mut cpus = vec![0; (self.size)(number) as usize];
                (self.cpus)(number, cpus.as_mut_ptr());
                CpuSet::from_iter(cpus)
            };
            (0..(self.count)()).map(place).collect()
        }
    }
}
