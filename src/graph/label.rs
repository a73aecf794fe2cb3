//! A node's label: all that is compared about it, except where its edges lead and what its regions
//! hold.

use std::hash::{Hash, Hasher};

use super::effect::{Access, PlacedEffect};
use super::spelling::{Digest, Speller, digest};

#[derive(PartialEq, Eq)]
pub(super) struct Label {
    pub(super) op: String,
    /// Sorted by name.
    pub(super) attributes: Vec<(String, Vec<u8>)>,
    pub(super) results: Vec<String>,
    pub(super) operand_count: usize,
    pub(super) region_count: usize,
    /// Sorted by place.
    pub(super) effects: Vec<PlacedEffect>,
}

impl Label {
    pub(super) fn attribute(&self, name: &str) -> Option<&[u8]> {
        let found = (self.attributes).binary_search_by_key(&name, |(name, _)| name);
        found.ok().map(|at| &self.attributes[at].1[..])
    }

    /// Fingerprints and exports hold this spelling, so it must never change.
    pub(super) fn spell(&self, out: &mut impl Speller) {
        out.string(&self.op);
        out.list(&self.attributes, |out, (name, value)| {
            out.string(name);
            out.string(value);
        });
        out.list(&self.results, Speller::string);
        out.number(self.operand_count);
        out.number(self.region_count);
        out.list(&self.effects, |out, effect| {
            out.number(usize::from(effect.access == Access::Write));
            out.list(&effect.place, |out, &at| out.number(at as usize));
        });
    }

    pub(super) fn with_digest(self) -> DigestedLabel {
        DigestedLabel {
            digest: digest(|out| self.spell(out)),
            parts: self,
        }
    }
}

/// Hash tables use only the digest, so they do not read a large constant again each time that they
/// grow. Equality still compares every part.
#[derive(PartialEq, Eq)]
pub(super) struct DigestedLabel {
    pub(super) digest: Digest,
    pub(super) parts: Label,
}

impl Hash for DigestedLabel {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}
