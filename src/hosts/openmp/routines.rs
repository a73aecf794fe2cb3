//! What the `omp_` routines do inside a region, where it takes more than reading a field.

use std::ffi::c_int;
use std::iter;
use std::ops::Range;

use super::icvs::{Icvs, MONOTONIC};
use super::team::Member;

impl Member<'_> {
    pub(super) fn ancestor_number(&self, level: c_int) -> c_int {
        self.ancestor(level)
            .map_or(-1, |(number, _)| number as c_int)
    }

    pub(super) fn ancestors_team_size(&self, level: c_int) -> c_int {
        self.ancestor(level).map_or(-1, |(_, size)| size as c_int)
    }

    pub(super) fn set_num_threads(&self, count: c_int) {
        self.change_icvs(|icvs| icvs.threads = count.max(1));
    }

    pub(super) fn set_dynamic(&self, is_on: c_int) {
        self.change_icvs(|icvs| icvs.is_dynamic = is_on != 0);
    }

    /// Since OpenMP 5.0 it also tells whether any level is left.
    pub(super) fn is_nested(&self) -> bool {
        let (icvs, team) = (self.icvs(), self.team);
        let is_older = team.runtime.supported_active_levels().is_none();
        icvs.is_nested && (is_older || icvs.max_active_levels > team.active_level)
    }

    pub(super) fn set_nested(&self, is_on: c_int) {
        let supported = self.team.runtime.supported_active_levels();
        self.change_icvs(|icvs| icvs.set_nested(is_on != 0, supported));
    }

    pub(super) fn set_max_active_levels(&self, levels: c_int) {
        let supported = self.team.runtime.supported_active_levels();
        self.change_icvs(|icvs| icvs.set_max_active_levels(levels, supported));
    }

    pub(super) fn set_schedule(&self, kind: u32, chunk: c_int) {
        self.change_icvs(|icvs| icvs.set_schedule(kind, chunk));
    }

    /// Fortran's kinds have no modifier.
    pub(super) fn fortran_schedule<T: From<c_int>>(&self) -> (u32, T) {
        let (kind, chunk) = self.icvs().schedule;
        (kind & !MONOTONIC, chunk.into())
    }

    /// The places that its own teams share out.
    pub(super) fn partition(&self) -> Range<usize> {
        self.seat.map_or(0..0, |it| it.first..it.first + it.count)
    }

    fn change_icvs(&self, change: impl FnOnce(&mut Icvs)) {
        let mut icvs = self.icvs();
        change(&mut icvs);
        self.task().icvs.set(icvs);
    }

    /// The number and the team's size of this member's ancestor at `level`, if there is one.
    fn ancestor(&self, level: c_int) -> Option<(usize, usize)> {
        iter::successors(Some((self.team, self.number)), |(team, _)| team.outer)
            .find(|(team, _)| team.level == level)
            .map(|(team, number)| (number, team.size()))
            .or((level == 0).then_some((0, 1)))
    }
}
