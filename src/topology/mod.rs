//! The machine as plain data, and the choice of CPUs as pure functions over it.
//!
//! ```
//! use keel::topology::{Placement, Topology};
//!
//! let plan = Placement::Big.plan(1)?;
//! assert!(Topology::current().cpu_set().contains(plan.seats[0]));
//! # Ok::<(), keel::Error>(())
//! ```

mod allowed;
#[cfg(feature = "hwloc")]
mod hwloc;
#[cfg(feature = "hwloc")]
mod kinds;
mod launcher;
#[cfg(feature = "hwloc")]
mod load_once;
mod machine;
#[cfg(all(test, feature = "hwloc"))]
mod machine_tests;
#[cfg(test)]
mod mock_root;
mod narrowing;
mod placement;
mod quota;
mod ranks;
mod share;
mod this_machine;
mod thread_count;

pub use crate::sys::affinity::CpuSet;
pub(crate) use allowed::{Allowed, allowed, confine_current};
pub use machine::{Cpu, Topology};
pub use placement::{Placement, Plan};
pub use ranks::launcher_share;
pub use thread_count::{Budget, MAX_THREADS, ThreadCount, default_thread_count};
pub(crate) use thread_count::{ignored_counts, leave_complaint_to_libgomp};
