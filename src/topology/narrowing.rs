//! Telling a library's binding of the main thread from the user's. Each library leaves its own
//! traces, and without them a binding is the user's.

use std::fs;

use super::thread_count::count_cores;
use crate::sys::affinity::{self, CpuSet};
use crate::sys::libgomp::{PlaceQueries, is_llvm_openmp};
use crate::sys::symbols::find_in_loaded;
use crate::sys::{processes, thread};
use crate::text::{env_value, parse_bool};

const OPENMP_VARIABLES: [&str; 4] = [
    "OMP_PROC_BIND",
    "OMP_PLACES",
    "GOMP_CPU_AFFINITY",
    "KMP_AFFINITY",
];

/// If a library gave the main thread the mask `main`: the CPUs to use, and a phrase that says why.
/// `earlier` has the allowed CPUs from before the mask changed, if Keel was in use then.
pub(super) fn by_a_library(main: &CpuSet, earlier: Option<&CpuSet>) -> Option<(CpuSet, String)> {
    let bound = |library: &str| format!("{library} bound the main thread to CPUs {main}");
    let openmp_binds = is_openmp_asked_to_bind();
    if let Some(cpus) = openmp_binds.then(|| libgomps_cpus(main)).flatten() {
        let note = format!("{}, so Keel uses all of its places", bound("libgomp"));
        return Some((cpus, note));
    }
    let restored = |library, cpus| {
        let note = format!(
            "{}, so Keel uses the CPUs that it had before",
            bound(library)
        );
        (cpus, note)
    };
    let before = || earlier.cloned().or_else(|| first_mask(main));
    if is_tvms_doing(main) {
        return match before() {
            Some(cpus) => (cpus != *main).then(|| restored("TVM's pool", cpus)),
            None => (main.len() < affinity::online_count()).then(|| {
                let advice = "load Keel first, or set TVM_BIND_THREADS=0";
                let note = format!("{} before Keel was loaded; {advice}", bound("TVM's pool"));
                (main.clone(), note)
            }),
        };
    }
    // This runtime binds the main thread to its first place. Asking it for its places would too.
    let cpus = (openmp_binds.then(before)?).filter(|cpus| is_first_core(main, cpus))?;
    let is_loaded = !find_in_loaded(|library| is_llvm_openmp(library).then_some(())).is_empty();
    is_loaded.then(|| restored("LLVM's or Intel's OpenMP", cpus))
}

/// A wider mask may be a place too, but is as likely to be the user's, and must not be escaped.
fn is_first_core(main: &CpuSet, cpus: &CpuSet) -> bool {
    main != cpus
        && main.is_subset(cpus)
        && main.iter().next() == cpus.iter().next()
        && count_cores(main) == 1
}

/// libgomp binds the main thread to its first place as it loads. A process can have several copies,
/// and a later one sees only that place.
fn libgomps_cpus(main: &CpuSet) -> Option<CpuSet> {
    // SAFETY: nothing is unloaded during the search.
    find_in_loaded(|library| Some(unsafe { PlaceQueries::of(library)?.places() }))
        .into_iter()
        .find_map(|places| {
            let cpus: CpuSet = places.iter().flat_map(CpuSet::iter).collect();
            (places.first() == Some(main) && cpus != *main).then_some(cpus)
        })
}

fn is_openmp_asked_to_bind() -> bool {
    let is_off = |value: &str| {
        parse_bool(value) == Some(false) || value.contains("none") || value.contains("disabled")
    };
    let mut values = OPENMP_VARIABLES.into_iter().filter_map(env_value);
    values.any(|value| !is_off(&value.to_lowercase()))
}

/// TVM's pool lives in a thread-local. It gives its owner some CPUs, and pins a worker to each of
/// them but one. With no workers, the owner gets the first of the fastest CPUs.
fn is_tvms_doing(main: &CpuSet) -> bool {
    let is_main = affinity::is_main_thread();
    let pinned: CpuSet = (other_masks().filter(|mask| mask.len() == 1))
        .filter_map(|mask| mask.iter().next())
        .collect();
    let fits = match main.len() {
        1 => is_main && fastest_cpus().iter().next() == main.iter().next(),
        count => main.intersection(&pinned).len() >= count - 1,
    };
    // Workers spill over to slower CPUs only if the owner has all of the fastest.
    let fits = fits && (pinned.is_subset(main) || *main == fastest_cpus());
    fits && tvm_runtime_in_use().is_some_and(|has_run_here| has_run_here || !is_main)
}

/// If TVM has a pool that may bind threads: whether its runtime has run on the calling thread.
fn tvm_runtime_in_use() -> Option<bool> {
    if env_value("TVM_BIND_THREADS").is_some_and(|value| value != "1") {
        return None;
    }
    let launchers = find_in_loaded(|library| {
        let is_tvms = library.defines("_ZN3tvm7runtime9threading11ThreadGroup4JoinEv");
        library
            .defines("TVMBackendParallelLaunch")
            .then(|| is_tvms.then(|| library.has_used_thread_locals()))
    });
    // The first is the one that is called. If that is libkeel_tvm.so, TVM's pool never starts.
    *launchers.first()?
}

fn fastest_cpus() -> CpuSet {
    let frequency = |cpu: u32| {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/cpufreq/cpuinfo_max_freq");
        fs::read_to_string(path).ok()?.trim().parse::<u64>().ok()
    };
    let cpus = 0..affinity::online_count() as u32;
    let highest = cpus.clone().map(frequency).max();
    cpus.filter(|&cpu| Some(frequency(cpu)) == highest)
        .collect()
}

/// What the main thread had when Keel was loaded, or else what it gave to an older thread.
fn first_mask(main: &CpuSet) -> Option<CpuSet> {
    let is_pinned_worker = |mask: &CpuSet| mask.len() == 1 && mask.is_subset(main);
    (affinity::at_load().filter(|mask| mask != main))
        .or_else(|| other_masks().find(|mask| mask != main && !is_pinned_worker(mask)))
}

/// The masks of all threads but the main one and those that Keel started or confined, oldest first.
fn other_masks() -> impl Iterator<Item = CpuSet> {
    let others = processes::own_threads().into_iter().skip(1);
    (others.filter(|&it| !thread::is_keels(it))).filter_map(|it| affinity::mask_of(it).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_core_is_taken_for_a_place_of_openmps() {
        let set = |list| CpuSet::from_list(list).unwrap();
        let fits = |main, cpus| is_first_core(&set(main), &set(cpus));
        assert!(fits("0", "0-63"));
        assert!(!fits("1", "0-63"));
        assert!(!fits("0-15", "0-63"), "it may be the user's binding");
        assert!(!fits("0", "0"));
        assert!(!fits("0-63", "0"), "another thread has the place");
    }
}
