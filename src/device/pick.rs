//! Chooses one device from a set. The outcome depends on the names alone, never on their ids.

use std::cmp::Ordering;

use super::cache::Device;
use super::id::DeviceId;
use super::name::DeviceClass::{self, Cpu, Gpu, Unknown};
use super::set::DeviceSet;
use crate::error::{Error, Result, error};

/// Why a set has no pick, with two devices that clash. If several reasons apply, the one that is
/// listed first here is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoPick {
    /// The set is empty.
    EmptySet,
    /// No CPU name is at least as specific as all the others.
    MultipleCpu(DeviceId, DeviceId),
    /// No GPU name is at least as specific as all the others.
    MultipleGpu(DeviceId, DeviceId),
    /// Two names are of the unknown class.
    MultipleUnknown(DeviceId, DeviceId),
    /// A name of the unknown class, and a GPU.
    UnknownAndGpu(DeviceId, DeviceId),
    /// A name of the unknown class, and a CPU, when mixing them is not allowed.
    UnknownAndCpu(DeviceId, DeviceId),
}

impl DeviceSet {
    /// The set's GPU, or else its device of unknown class, or else its CPU.
    ///
    /// If the set has several CPU names, or several GPU names, one of them must be at least as
    /// specific as all the others, and that one is used. `allow_mixing` lets a device of unknown
    /// class be picked over a CPU.
    #[inline]
    pub fn pick(&self, allow_mixing: bool) -> Result<DeviceId> {
        self.maybe_pick(allow_mixing)
            .map_err(|reason| self.no_pick_error(reason))
    }

    /// Picks as [`Self::pick`] does, but fails with a reason and no message. It never allocates.
    #[inline]
    pub fn maybe_pick(&self, allow_mixing: bool) -> Result<DeviceId, NoPick> {
        let (mut cpu, mut gpu, mut unknown) = (None, None, None);
        let mut has_several = [false; 3];
        for (id, device) in self.devices() {
            let earlier = match device.class() {
                Cpu => cpu.replace(id),
                Gpu => gpu.replace(id),
                Unknown => unknown.replace(id),
            };
            if earlier.is_some() {
                has_several[device.class() as usize] = true;
            }
        }
        if has_several[Cpu as usize] {
            cpu = self.most_specific(Cpu, NoPick::MultipleCpu)?;
        }
        if has_several[Gpu as usize] {
            gpu = self.most_specific(Gpu, NoPick::MultipleGpu)?;
        }
        if has_several[Unknown as usize] {
            unknown = self.most_specific(Unknown, NoPick::MultipleUnknown)?;
        }
        match (gpu, unknown, cpu) {
            (Some(gpu), Some(unknown), _) => Err(NoPick::UnknownAndGpu(unknown, gpu)),
            (_, Some(unknown), Some(cpu)) if !allow_mixing => {
                Err(NoPick::UnknownAndCpu(unknown, cpu))
            }
            _ => gpu.or(unknown).or(cpu).ok_or(NoPick::EmptySet),
        }
    }

    /// Finds the name in `class` that is at least as specific as all the others. Two names of the
    /// unknown class always clash.
    fn most_specific(
        &self,
        class: DeviceClass,
        clash: fn(DeviceId, DeviceId) -> NoPick,
    ) -> Result<Option<DeviceId>, NoPick> {
        let members = || self.devices().filter(|(_, device)| device.class() == class);
        let Some((best_id, best)) = members().max_by(by_specificity) else {
            return Ok(None);
        };
        let rivals = members().filter(|&(id, device)| {
            id != best_id && (class == Unknown || !device.name().is_specification(best.name()))
        });
        match rivals.max_by(by_specificity) {
            Some((rival, _)) => Err(clash(best_id, rival)),
            None => Ok(Some(best_id)),
        }
    }

    #[inline]
    fn devices(&self) -> impl Iterator<Item = (DeviceId, &Device)> {
        self.iter().map(|id| (id, self.cache().expect_device(id)))
    }

    #[cold]
    fn no_pick_error(&self, reason: NoPick) -> Error {
        let (a, b, why) = match reason {
            NoPick::EmptySet => return error!(NotFound, "cannot pick a device from an empty set"),
            NoPick::MultipleCpu(a, b) => (a, b, "are CPUs, and neither name narrows the other"),
            NoPick::MultipleGpu(a, b) => (a, b, "are GPUs, and neither name narrows the other"),
            NoPick::MultipleUnknown(a, b) => (a, b, "are both of unknown class (not CPU or GPU)"),
            NoPick::UnknownAndGpu(a, b) => (a, b, "mix a device of unknown class with a GPU"),
            NoPick::UnknownAndCpu(a, b) => (
                a,
                b,
                "mix a device of unknown class with a CPU, which needs allow_mixing",
            ),
        };
        let [a, b] = [a, b].map(|id| self.cache().expect_device(id).text());
        error!(Conflict, "cannot pick a device: \"{a}\" and \"{b}\" {why}")
    }
}

/// Orders names by how many fields they set, because the most specific name sets the most. Ties go
/// by text and not by id, so the outcome does not depend on the order in which names were added.
fn by_specificity((_, a): &(DeviceId, &Device), (_, b): &(DeviceId, &Device)) -> Ordering {
    let by_fields = a
        .name()
        .count_set_fields()
        .cmp(&b.name().count_set_fields());
    by_fields.then_with(|| b.text().cmp(a.text()))
}
