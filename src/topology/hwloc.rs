//! Reading the machine through hwloc 2.1 or later within 2.x.
//!
//! The tree and its bitmaps are read through `hwloc2`. The handle is Keel's own, because
//! `hwloc2::Topology` gives no CPU kinds and cannot stop hwloc from moving the calling thread to
//! every CPU in turn, even outside its mask. Never format an `hwloc2` value or ask an object for its
//! name: those calls leak or corrupt memory.

use std::arch::global_asm;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_uint, c_ulong, c_void};
use std::{env, io, iter, ptr};

use hwloc2::{Bitmap, ObjectType, TopologyObject};

use super::kinds::{Kind, tiers};
use super::machine::{Cpu, Topology};
use crate::error::{Result, error};

#[cfg(not(target_pointer_width = "64"))]
compile_error!("hwloc2 misreads objects on 32-bit targets; build with --no-default-features");

/// The major and minor version of hwloc's API. A release that adds nothing keeps the one before.
type Version = (c_uint, c_uint);

const OLDEST: Version = (2, 1);
const FIRST_WITH_KINDS: Version = (2, 4);
const FIRST_WITH_DONT_CHANGE_BINDING: Version = (2, 5);

/// A forked child may move to another cpuset, and reuses what its parent read.
const INCLUDE_DISALLOWED: c_ulong = 1;
const DONT_CHANGE_BINDING: c_ulong = 1 << 6;
const BLACKLIST: c_ulong = 1;

#[repr(C)]
struct Info {
    name: *const c_char,
    value: *const c_char,
}

type SetComponents =
    unsafe extern "C" fn(topology: *mut c_void, flags: c_ulong, name: *const c_char) -> c_int;
type CountKinds = unsafe extern "C" fn(topology: *mut c_void, flags: c_ulong) -> c_int;
type GetKind = unsafe extern "C" fn(
    topology: *mut c_void,
    kind: c_uint,
    cpus: *mut c_void,
    efficiency: *mut c_int,
    info_count: *mut c_uint,
    infos: *mut *const Info,
    flags: c_ulong,
) -> c_int;

// Functions that hwloc 2.0 lacks are weak references, so that Keel loads beside any 2.x. Stable Rust
// cannot declare those, and `dlsym` would wait for the loader's lock.
global_asm!(
    ".pushsection .data.rel.ro.keel_hwloc, \"aw\"",
    ".balign 8",
    ".irp function, hwloc_topology_set_components, hwloc_cpukinds_get_nr, hwloc_cpukinds_get_info",
    ".weak \\function",
    ".globl keel_weak_\\function",
    ".hidden keel_weak_\\function",
    "keel_weak_\\function: .8byte \\function",
    ".endr",
    ".popsection",
);

unsafe extern "C" {
    safe static keel_weak_hwloc_topology_set_components: Option<SetComponents>;
    safe static keel_weak_hwloc_cpukinds_get_nr: Option<CountKinds>;
    safe static keel_weak_hwloc_cpukinds_get_info: Option<GetKind>;

    safe fn hwloc_get_api_version() -> c_uint;
    fn hwloc_topology_init(topology: *mut *mut c_void) -> c_int;
    fn hwloc_topology_set_flags(topology: *mut c_void, flags: c_ulong) -> c_int;
    fn hwloc_topology_load(topology: *mut c_void) -> c_int;
    fn hwloc_topology_destroy(topology: *mut c_void);
    fn hwloc_get_obj_by_depth(
        topology: *mut c_void,
        depth: c_int,
        index: c_uint,
    ) -> *const TopologyObject;
}

/// Every CPU of this machine, allowed or not.
pub(super) fn this_machine() -> Result<Topology> {
    Ok(Handle::new()?.load()?.read())
}

fn version() -> Version {
    let version = hwloc_get_api_version();
    (version >> 16, version >> 8 & 0xff)
}

/// Turns the status of an hwloc call into an error that gives its `errno`.
fn check(status: c_int, action: &str) -> Result<()> {
    if status != 0 {
        let cause = io::Error::last_os_error();
        return Err(error!(System, "hwloc cannot {action}: {cause}"));
    }
    Ok(())
}

struct Handle(*mut c_void);

impl Handle {
    fn new() -> Result<Self> {
        // Another major version lays its structs out differently.
        let (major, minor) = version();
        if major != OLDEST.0 || minor < OLDEST.1 {
            return Err(error!(
                Unsupported,
                "found hwloc {major}.{minor}, but 2.1 or later within 2.x is needed"
            ));
        }
        let mut topology = ptr::null_mut();
        // SAFETY: `topology` is a valid place to write.
        check(unsafe { hwloc_topology_init(&mut topology) }, "start")?;
        Ok(Self(topology))
    }

    fn load(self) -> Result<Self> {
        self.configure()?;
        // SAFETY: the handle is live and not yet loaded.
        let loaded = check(unsafe { hwloc_topology_load(self.0) }, "read the machine");
        // hwloc's XML parsers leave `errno` as they found it.
        loaded.map_err(|error| match env::var_os("HWLOC_XMLFILE") {
            Some(file) => error!(System, "hwloc cannot read HWLOC_XMLFILE={file:?}"),
            None => error,
        })?;
        Ok(self)
    }

    /// The handle must be loaded.
    fn read(&self) -> Topology {
        // SAFETY: a loaded handle has a root. Its tree lives until `self` is dropped, and nothing
        // that borrows from it leaves this function.
        let units = processing_units(unsafe { &*hwloc_get_obj_by_depth(self.0, 0, 0) });
        let (cpu_sets, kinds): (Vec<_>, Vec<_>) = self.kinds().into_iter().unzip();
        let tiers: Vec<_> = cpu_sets.into_iter().zip(tiers(&kinds)).collect();
        let node_sizes = node_sizes(&units);
        let cpus = units.iter().map(|unit| read_cpu(unit, &tiers, &node_sizes));
        Topology::new(cpus.collect())
    }

    /// Asks for every CPU, and for a load that does not move the calling thread.
    fn configure(&self) -> Result<()> {
        let mut flags = INCLUDE_DISALLOWED;
        if version() >= FIRST_WITH_DONT_CHANGE_BINDING {
            flags |= DONT_CHANGE_BINDING;
        } else if let Some(set_components) = keel_weak_hwloc_topology_set_components {
            // Only the x86 component moves threads. The call fails where hwloc has none.
            // SAFETY: the handle is live and not yet loaded.
            unsafe { set_components(self.0, BLACKLIST, c"x86".as_ptr()) };
        }
        // SAFETY: the handle is live and not yet loaded.
        let status = unsafe { hwloc_topology_set_flags(self.0, flags) };
        check(status, "take Keel's flags")
    }

    /// Each kind of core with its CPUs; none if this hwloc is too old to know them.
    fn kinds(&self) -> Vec<(Bitmap, Kind)> {
        let functions = keel_weak_hwloc_cpukinds_get_nr.zip(keel_weak_hwloc_cpukinds_get_info);
        // Beside an old hwloc, the functions could be those of a second, newer one.
        let Some((count, get)) = functions.filter(|_| version() >= FIRST_WITH_KINDS) else {
            return Vec::new();
        };
        // SAFETY: the handle is loaded.
        let count = unsafe { count(self.0, 0) }.max(0) as c_uint;
        let kinds = (0..count).filter_map(|index| self.kind(get, index));
        kinds.collect()
    }

    fn kind(&self, get: GetKind, index: c_uint) -> Option<(Bitmap, Kind)> {
        let (cpus, mut rank, mut count, mut infos) = (Bitmap::new(), -1, 0, ptr::null());
        let bitmap = cpus.as_ptr().cast_mut().cast();
        // SAFETY: the handle is loaded, and the bitmap and the other outputs are ours to fill.
        if unsafe { get(self.0, index, bitmap, &mut rank, &mut count, &mut infos, 0) } != 0 {
            return None;
        }
        // SAFETY: hwloc gave `count` pairs of C strings, which live as long as the handle.
        let infos = (0..count as usize).map(|at| unsafe {
            let Info { name, value } = *infos.add(at);
            let text = |text| CStr::from_ptr(text).to_string_lossy().into_owned();
            (text(name), text(value))
        });
        let (rank, infos) = (rank.try_into().ok(), infos.collect());
        Some((cpus, Kind { rank, infos }))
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

fn read_cpu(
    unit: &TopologyObject,
    tiers: &[(Bitmap, u32)],
    node_sizes: &HashMap<u32, usize>,
) -> Cpu {
    let id = unit.os_index();
    // A number that only the CPUs under the nearest such ancestor have.
    let nearest = |is_wanted: fn(ObjectType) -> bool| {
        let mut ancestors = iter::successors(unit.parent(), |object| object.parent());
        let found = ancestors.find(|object| is_wanted(object.object_type()))?;
        Some(found.depth() << 24 | found.logical_index())
    };
    let tier = tiers.iter().find(|(cpus, _)| cpus.is_set(id));
    Cpu {
        id,
        core: nearest(|level| matches!(level, ObjectType::Core)).unwrap_or(id),
        l3_group: nearest(|level| matches!(level, ObjectType::L3Cache | ObjectType::Package))
            .unwrap_or(0),
        // Memory that hangs off the whole machine is local to every CPU, and nearest to none.
        numa_node: nodes(unit).min_by_key(|node| node_sizes[node]).unwrap_or(0),
        kind: tier.map_or(0, |&(_, tier)| tier),
    }
}

/// Machines that hwloc makes up or reads from a file.
#[cfg(test)]
pub(super) mod described {
    use std::ffi::CString;

    use super::*;

    type Setter = unsafe extern "C" fn(*mut c_void, *const c_char) -> c_int;

    unsafe extern "C" {
        fn hwloc_topology_set_synthetic(topology: *mut c_void, levels: *const c_char) -> c_int;
        fn hwloc_topology_set_xml(topology: *mut c_void, path: *const c_char) -> c_int;
        fn hwloc_bitmap_sscanf(bitmap: *mut c_void, text: *const c_char) -> c_int;
        fn hwloc_cpukinds_register(
            topology: *mut c_void,
            cpus: *mut c_void,
            efficiency: c_int,
            info_count: c_uint,
            infos: *const Info,
            flags: c_ulong,
        ) -> c_int;
    }

    pub(in crate::topology) fn synthetic(levels: &str) -> Topology {
        load(hwloc_topology_set_synthetic, levels).read()
    }

    /// Each kind has its CPUs as `lstopo --cpukinds` prints them, its top MHz and its capacity.
    pub(in crate::topology) fn with_kinds(levels: &str, kinds: &[(&CStr, u32, u32)]) -> Topology {
        let handle = load(hwloc_topology_set_synthetic, levels);
        for &(mask, megahertz, capacity) in kinds {
            let values = [megahertz, capacity].map(|it| CString::new(it.to_string()).unwrap());
            let infos = [(c"FrequencyMaxMHz", 0), (c"LinuxCapacity", 1)].map(|(name, at)| Info {
                name: name.as_ptr(),
                value: values[at].as_ptr(),
            });
            let cpus = Bitmap::new();
            let (bitmap, rank) = (cpus.as_ptr().cast_mut().cast(), capacity as c_int);
            // SAFETY: the handle is loaded, and hwloc copies the bitmap and the two pairs.
            unsafe {
                assert_eq!(hwloc_bitmap_sscanf(bitmap, mask.as_ptr()), 0);
                assert_eq!(
                    hwloc_cpukinds_register(handle.0, bitmap, rank, 2, infos.as_ptr(), 0),
                    0
                );
            }
        }
        handle.read()
    }

    pub(in crate::topology) fn xml(name: &str) -> Topology {
        let path = format!("{}/tests/machines/{name}.xml", env!("CARGO_MANIFEST_DIR"));
        load(hwloc_topology_set_xml, &path).read()
    }

    fn load(set_source: Setter, source: &str) -> Handle {
        let (handle, source) = (Handle::new().unwrap(), CString::new(source).unwrap());
        // SAFETY: the handle is live and not yet loaded, and `source` outlives the load.
        assert_eq!(unsafe { set_source(handle.0, source.as_ptr()) }, 0);
        handle.load().unwrap()
    }
}
