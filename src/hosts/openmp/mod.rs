//! Running programs that were compiled for GNU OpenMP on Keel, in place of libgomp.
//!
//! `groups` decides which libraries move, and rebinds them to `entries`. Those implement the
//! constructs on a `team`, whose threads are a region of the default pool. `README.md` beside this
//! file gives the reasons for that design.

mod depend;
mod entries;
mod entry_macros;
mod environment;
mod groups;
mod icvs;
mod independent;
mod locks;
mod places;
mod rebind;
mod regions;
mod report;
mod routines;
mod runtime;
mod schedule;
mod survey;
mod task;
mod tasking;
mod team;
mod verdict;
mod workshare;
mod worksharing;

pub use self::report::{Group, Report};
use crate::error::{Error, Result, error};

/// Moves each loaded copy of libgomp to Keel with all the libraries that use it, unless one of them
/// rules that out. A library that is loaded later follows its copy, but a new copy needs a new call.
///
/// A group that stays is no failure. It gets one line on stderr, and the report has the reason.
pub fn install() -> Result<Report> {
    // In a static link, a constructor can get here before Keel has its fork handlers.
    crate::sys::fork::watched_generation();
    crate::topology::leave_complaint_to_libgomp();
    groups::install().ok_or_else(unreadable)
}

/// Where the OpenMP libraries that are loaded now run.
pub fn report() -> Result<Report> {
    groups::report().ok_or_else(unreadable)
}

fn unreadable() -> Error {
    error!(
        State,
        "the list of loaded libraries cannot be read, because this process was forked while \
         another thread had it locked"
    )
}
