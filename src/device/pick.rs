//! Chooses one device from a set. The outcome depends on the names alone, never on their ids.

use std::cmp::Reverse;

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
        let mut leaders = [None; 3];
        let mut has_rivals = false;
        for (id, device) in self.devices() {
            let leader = &mut leaders[device.class() as usize];
            has_rivals |= leader.is_some();
            if leader.is_none_or(|leader| rank(device) > rank(self.cache().known(leader))) {
                *leader = Some(id);
            }
        }
        let leader = |class: DeviceClass| leaders[class as usize];
        if has_rivals {
            self.check_rivals(leader(Cpu), NoPick::MultipleCpu)?;
            self.check_rivals(leader(Gpu), NoPick::MultipleGpu)?;
            self.check_rivals(leader(Unknown), NoPick::MultipleUnknown)?;
        }
        match (leader(Gpu), leader(Unknown), leader(Cpu)) {
            (Some(gpu), Some(unknown), _) => Err(NoPick::UnknownAndGpu(unknown, gpu)),
            (_, Some(unknown), Some(cpu)) if !allow_mixing => {
                Err(NoPick::UnknownAndCpu(unknown, cpu))
            }
            (gpu, unknown, cpu) => gpu.or(unknown).or(cpu).ok_or(NoPick::EmptySet),
        }
    }

    /// Fails if the leader of a class cannot stand for every other name of that class.
    fn check_rivals(
        &self,
        leader: Option<DeviceId>,
        clash: fn(DeviceId, DeviceId) -> NoPick,
    ) -> Result<(), NoPick> {
        let Some(leader_id) = leader else {
            return Ok(());
        };
        let leader = self.cache().known(leader_id);
        let class = leader.class();
        self.devices()
            .filter(|&(id, device)| id != leader_id && device.class() == class)
            .filter(|(_, device)| {
                class == Unknown || !device.name().is_specification(leader.name())
            })
            .max_by_key(|(_, device)| rank(device))
            .map_or(Ok(()), |(rival, _)| Err(clash(leader_id, rival)))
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
fn rank(device: &Device) -> (u8, Reverse<&str>) {
    (device.name().specificity(), Reverse(device.text()))
}
