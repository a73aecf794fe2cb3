//! Chooses one device from a set. The outcome depends on the names alone, never on their ids.

use std::cmp::Ordering;

use super::cache::{Device, DeviceId};
use super::name::DeviceClass::{self, Cpu, Gpu, Unknown};
use super::set::DeviceSet;
use crate::error::{Error, Result, error};

/// Why a set has no pick, with two devices that clash. The first that applies is given.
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
    /// Several CPU names, or several GPU names, stand for the one that is at least as specific as
    /// all the others. `allow_mixing` lets a device of unknown class be picked over a CPU.
    #[inline]
    pub fn pick(&self, allow_mixing: bool) -> Result<DeviceId> {
        self.maybe_pick(allow_mixing)
            .map_err(|reason| self.explain(reason))
    }

    /// [`Self::pick`] with a reason in place of a message. It never allocates.
    #[inline]
    pub fn maybe_pick(&self, allow_mixing: bool) -> Result<DeviceId, NoPick> {
        let (mut cpu, mut gpu, mut unknown) = (None, None, None);
        let mut crowded = [false; 3];
        for (id, device) in self.devices() {
            let earlier = match device.class() {
                Cpu => cpu.replace(id),
                Gpu => gpu.replace(id),
                Unknown => unknown.replace(id),
            };
            if earlier.is_some() {
                crowded[device.class() as usize] = true;
            }
        }
        if crowded[Cpu as usize] {
            cpu = self.leader(Cpu, NoPick::MultipleCpu)?;
        }
        if crowded[Gpu as usize] {
            gpu = self.leader(Gpu, NoPick::MultipleGpu)?;
        }
        if crowded[Unknown as usize] {
            unknown = self.leader(Unknown, NoPick::MultipleUnknown)?;
        }
        match (gpu, unknown, cpu) {
            (Some(gpu), Some(unknown), _) => Err(NoPick::UnknownAndGpu(unknown, gpu)),
            (_, Some(unknown), Some(cpu)) if !allow_mixing => {
                Err(NoPick::UnknownAndCpu(unknown, cpu))
            }
            _ => gpu.or(unknown).or(cpu).ok_or(NoPick::EmptySet),
        }
    }

    /// The name that stands for all those of its class.
    fn leader(
        &self,
        class: DeviceClass,
        clash: fn(DeviceId, DeviceId) -> NoPick,
    ) -> Result<Option<DeviceId>, NoPick> {
        let members = || self.devices().filter(|(_, device)| device.class() == class);
        let Some((leader_id, leader)) = members().max_by(by_rank) else {
            return Ok(None);
        };
        let rivals = members().filter(|&(id, device)| {
            id != leader_id && (class == Unknown || !device.name().is_specification(leader.name()))
        });
        match rivals.max_by(by_rank) {
            Some((rival, _)) => Err(clash(leader_id, rival)),
            None => Ok(Some(leader_id)),
        }
    }

    #[inline]
    fn devices(&self) -> impl Iterator<Item = (DeviceId, &Device)> {
        self.iter().map(|id| (id, self.cache().known(id)))
    }

    #[cold]
    fn explain(&self, reason: NoPick) -> Error {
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
        let [a, b] = [a, b].map(|id| self.cache().known(id).text());
        error!(Conflict, "cannot pick a device: \"{a}\" and \"{b}\" {why}")
    }
}

/// If one name is at least as specific as all the others, none has more fields. The text breaks
/// ties, since ids would bring in the order of first sight.
fn by_rank((_, a): &(DeviceId, &Device), (_, b): &(DeviceId, &Device)) -> Ordering {
    let by_fields = a.name().specificity().cmp(&b.name().specificity());
    by_fields.then_with(|| b.text().cmp(a.text()))
}
