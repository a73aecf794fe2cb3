//! Finding out what the machine that Keel runs on is like.

use super::allowed::allowed;
use super::machine::Topology;
use crate::sys::affinity::CpuSet;

impl Topology {
    /// This machine, limited to the allowed CPUs. The first call loads hwloc, on the calling thread.
    pub fn current() -> &'static Self {
        /// By the allowed CPUs, and by whether the layout was to be had.
        static KNOWN: boxcar::Vec<(&CpuSet, bool, Topology)> = boxcar::Vec::new();
        let (cpus, has_layout) = (&allowed().cpus, whole_machine().is_some());
        let known = KNOWN
            .iter()
            .find(|(_, known)| (known.0, known.1) == (cpus, has_layout));
        let index = known.map_or_else(|| KNOWN.push((cpus, has_layout, Self::of(cpus))), |it| it.0);
        &KNOWN[index].2
    }

    /// The part of this machine that `cpus` covers, allowed or not.
    pub(super) fn of(cpus: &CpuSet) -> Self {
        whole_machine().map_or_else(|| Self::flat(cpus), |machine| machine.limited_to(cpus))
    }
}

#[cfg(feature = "hwloc")]
fn whole_machine() -> Option<&'static Topology> {
    use super::load_once::LoadOnce;
    use crate::sys::{affinity, memory};

    // Far longer than a load takes, even under valgrind.
    const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);
    // hwloc does not survive every failed allocation, and takes a few kilobytes for each CPU.
    const BYTES_FOR_EACH_CPU: usize = 16 << 10;
    const BYTES_FOR_DEVICES: usize = 4 << 20;
    static MACHINE: LoadOnce<Option<Topology>> = LoadOnce::new(PATIENCE);
    let bytes = || BYTES_FOR_DEVICES + affinity::online_count() * BYTES_FOR_EACH_CPU;
    if !MACHINE.is_loaded() && !memory::has_room_for(bytes()) {
        return None;
    }
    let load = || {
        let complain = |why: &_| crate::sys::log(format_args!("{why}; each CPU counts as a core"));
        super::hwloc::this_machine().inspect_err(complain).ok()
    };
    MACHINE.get(load)?.as_ref()
}

#[cfg(not(feature = "hwloc"))]
fn whole_machine() -> Option<&'static Topology> {
    None
}
