//! OpenMP's internal control variables: the settings that each task has a copy of.

use std::ffi::c_int;

/// The bit of a schedule's kind that asks for chunks in rising order, which Keel's always are.
pub(super) const MONOTONIC: u32 = 1 << 31;

#[derive(Clone, Copy)]
pub(super) struct Icvs {
    pub(super) threads: c_int,
    pub(super) is_dynamic: bool,
    pub(super) is_nested: bool,
    pub(super) max_active_levels: c_int,
    /// An `omp_sched_t`, and its chunk size.
    pub(super) schedule: (u32, c_int),
    /// An `omp_proc_bind_t`.
    pub(super) binding: u32,
}

impl Icvs {
    /// Whether a region inside `active_levels` others can have more than one member.
    pub(super) fn allows_team(&self, active_levels: c_int) -> bool {
        active_levels < self.max_active_levels && (active_levels == 0 || self.is_nested)
    }

    pub(super) fn set_schedule(&mut self, kind: u32, chunk: c_int) {
        match kind & !MONOTONIC {
            1 => self.schedule = (kind, chunk.max(0)),
            2 | 3 => self.schedule = (kind, chunk.max(1)),
            4 => self.schedule.0 = kind,
            _ => {}
        }
    }

    /// `supported` is the most levels. Before OpenMP 5.0 there was no such number, and nesting was
    /// a setting of its own.
    pub(super) fn set_nested(&mut self, is_nested: bool, supported: Option<c_int>) {
        self.is_nested = is_nested;
        if let Some(supported) = supported {
            self.max_active_levels = if is_nested {
                supported
            } else {
                self.max_active_levels.min(1)
            };
        }
    }

    pub(super) fn set_max_active_levels(&mut self, levels: c_int, supported: Option<c_int>) {
        if levels >= 0 {
            self.max_active_levels = supported.map_or(levels, |most| levels.min(most));
            self.is_nested = supported.map_or(self.is_nested, |_| levels > 1);
        }
    }
}
