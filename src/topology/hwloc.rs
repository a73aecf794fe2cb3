//! Reading the machine through hwloc 2.5 or later.
//!
//! The tree and its bitmaps are read through `hwloc2`. The handle is Keel's own, because
//! `hwloc2::Topology` gives no CPU kinds and cannot stop hwloc from moving the calling thread to
//! every CPU in turn, even outside its mask. Never format an `hwloc2` value or ask an object for its
//! name: those calls leak or corrupt memory.

use std::collections::HashMap;
use std::ffi::{c_int, c_uint, c_ulong, c_void};
use std::{iter, ptr};

use hwloc2::{Bitmap, ObjectType, TopologyObject};

use super::{Cpu, Topology};

#[cfg(not(target_pointer_width = "64"))]
compile_error!("hwloc2 misreads objects on 32-bit targets; build with --no-default-features");

/// A forked child may move to another cpuset, and reuses what its parent read.
const INCLUDE_DISALLOWED: c_ulong = 1;
const DONT_CHANGE_BINDING: c_ulong = 1 << 6;

unsafe extern "C" {
    fn hwloc_topology_init(topology: *mut *mut c_void) -> c_int;
    fn hwloc_topology_set_flags(topology: *mut c_void, flags: c_ulong) -> c_int;
    fn hwloc_topology_load(topology: *mut c_void) -> c_int;
    fn hwloc_topology_destroy(topology: *mut c_void);
    fn hwloc_get_obj_by_depth(
        topology: *mut c_void,
        depth: c_int,
        index: c_uint,
    ) -> *const TopologyObject;
    fn hwloc_cpukinds_get_nr(topology: *mut c_void, flags: c_ulong) -> c_int;
    fn hwloc_cpukinds_get_info(
        topology: *mut c_void,
        kind: c_uint,
        cpus: *mut c_void,
        efficiency: *mut c_int,
        info_count: *mut c_uint,
        infos: *mut *mut c_void,
        flags: c_ulong,
    ) -> c_int;
}

/// Every CPU of this machine, allowed or not.
pub(super) fn this_machine() -> Option<Topology> {
    Handle::new()?.load()
}

struct Handle(*mut c_void);

impl Handle {
    fn new() -> Option<Self> {
        let mut topology = ptr::null_mut();
        // SAFETY: `topology` is a valid place to write.
        (unsafe { hwloc_topology_init(&mut topology) } == 0).then(|| Self(topology))
    }

    fn load(self) -> Option<Topology> {
        // SAFETY: the handle is live and not yet loaded. Its tree lives until `self` is dropped, and
        // nothing that borrows from it leaves this function.
        let root = unsafe {
            if hwloc_topology_set_flags(self.0, INCLUDE_DISALLOWED | DONT_CHANGE_BINDING) != 0
                || hwloc_topology_load(self.0) != 0
            {
                return None;
            }
            hwloc_get_obj_by_depth(self.0, 0, 0).as_ref()?
        };
        let units = processing_units(root);
        let (kinds, node_sizes) = (self.kinds(), node_sizes(&units));
        let cpus = units.iter().map(|unit| read_cpu(unit, &kinds, &node_sizes));
        Some(Topology::new(cpus.collect()))
    }

    /// The CPUs of each kind, slowest first; none if hwloc cannot rank the kinds.
    fn kinds(&self) -> Vec<Bitmap> {
        let ranked_kind = |kind| {
            let (cpus, mut efficiency) = (Bitmap::new(), -1);
            let bitmap = cpus.as_ptr().cast_mut().cast();
            // SAFETY: the handle is loaded, the bitmap is ours to fill, and the infos are optional.
            let status = unsafe {
                hwloc_cpukinds_get_info(
                    self.0,
                    kind,
                    bitmap,
                    &mut efficiency,
                    ptr::null_mut(),
                    ptr::null_mut(),
                    0,
                )
            };
            (status == 0 && efficiency >= 0).then_some(cpus)
        };
        // SAFETY: the handle is loaded.
        let count = unsafe { hwloc_cpukinds_get_nr(self.0, 0) }.max(0) as c_uint;
        (0..count).filter_map(ranked_kind).collect()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { hwloc_topology_destroy(self.0) };
    }
}

/// hwloc's logical CPUs, in the order of the tree.
fn processing_units(object: &TopologyObject) -> Vec<&TopologyObject> {
    match object.object_type() {
        ObjectType::PU => vec![object],
        _ => object
            .children()
            .into_iter()
            .flat_map(processing_units)
            .collect(),
    }
}

fn nodes(unit: &TopologyObject) -> impl Iterator<Item = u32> {
    unit.nodeset().into_iter().flatten()
}

/// How many CPUs each NUMA node is local to.
fn node_sizes(units: &[&TopologyObject]) -> HashMap<u32, usize> {
    let mut sizes = HashMap::new();
    for node in units.iter().flat_map(|unit| nodes(unit)) {
        *sizes.entry(node).or_default() += 1;
    }
    sizes
}

fn read_cpu(unit: &TopologyObject, kinds: &[Bitmap], node_sizes: &HashMap<u32, usize>) -> Cpu {
    let id = unit.os_index();
    // A number that only the CPUs under the nearest such ancestor have.
    let nearest = |is_wanted: fn(ObjectType) -> bool| {
        let mut ancestors = iter::successors(unit.parent(), |object| object.parent());
        let found = ancestors.find(|object| is_wanted(object.object_type()))?;
        Some(found.depth() << 24 | found.logical_index())
    };
    Cpu {
        id,
        core: nearest(|level| matches!(level, ObjectType::Core)).unwrap_or(id),
        l3_group: nearest(|level| matches!(level, ObjectType::L3Cache | ObjectType::Package))
            .unwrap_or(0),
        // Memory that hangs off the whole machine is local to every CPU, and nearest to none.
        numa_node: nodes(unit).min_by_key(|node| node_sizes[node]).unwrap_or(0),
        kind: kinds.iter().position(|cpus| cpus.is_set(id)).unwrap_or(0) as u32,
    }
}

/// Machines that hwloc makes up or reads from a file.
#[cfg(test)]
pub(super) mod described {
    use std::ffi::{CString, c_char};

    use super::*;

    type Setter = unsafe extern "C" fn(*mut c_void, *const c_char) -> c_int;

    unsafe extern "C" {
        fn hwloc_topology_set_synthetic(topology: *mut c_void, levels: *const c_char) -> c_int;
        fn hwloc_topology_set_xml(topology: *mut c_void, path: *const c_char) -> c_int;
    }

    pub(in crate::topology) fn synthetic(levels: &str) -> Topology {
        load(hwloc_topology_set_synthetic, levels)
    }

    pub(in crate::topology) fn xml(name: &str) -> Topology {
        let path = format!("{}/tests/machines/{name}.xml", env!("CARGO_MANIFEST_DIR"));
        load(hwloc_topology_set_xml, &path)
    }

    fn load(set_source: Setter, source: &str) -> Topology {
        let (handle, source) = (Handle::new().unwrap(), CString::new(source).unwrap());
        // SAFETY: the handle is live and not yet loaded, and `source` outlives the load.
        assert_eq!(unsafe { set_source(handle.0, source.as_ptr()) }, 0);
        handle.load().unwrap()
    }
}
