//! A node as the caller gives it, its checks, and its conversion to the form that is compared.

use super::body::Graph;
use super::effect::{Access, Effect, PlacedEffect, Resource};
use super::label::Label;
use super::limits::{
    MAX_DATA_BYTES, MAX_LIST_ITEMS, MAX_REGION_DEPTH, MAX_TYPE_BYTES, check_count, check_memory_for,
};
use crate::error::{Result, error};
use crate::sys::memory;
use crate::text::{MAX_NAME_BYTES, check_length};

/// An input or a result. A builder numbers them from 0 in the order that they are added.
pub type Value = u32;

/// A name, and text or any other bytes.
pub type Attribute<'a> = (&'a str, &'a [u8]);

/// An operation, as it is given to [`Builder::add_node`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Node<'a> {
    /// The operation's name.
    pub op: &'a str,
    /// Distinct names with their values, in any order.
    pub attributes: &'a [Attribute<'a>],
    /// Earlier values.
    pub operands: &'a [Value],
    /// The type of each result.
    pub results: &'a [&'a str],
    /// Nested graphs. What they need from outside arrives through the operands.
    pub regions: &'a [&'a Graph],
    /// What the node and its regions do to resources outside them, in any order.
    pub effects: &'a [Effect],
}

/// A value, or `None` for the global resource.
pub(super) type ResourceId = Option<Value>;

impl Node<'_> {
    pub(super) fn item_count(&self) -> usize {
        let named = self.attributes.len() + self.results.len();
        named + self.operands.len() + self.regions.len() + self.effects.len()
    }

    pub(super) fn check_limits(&self) -> Result<()> {
        check_count(self.attributes.len(), "attributes", MAX_LIST_ITEMS)?;
        check_count(self.operands.len(), "operands", MAX_LIST_ITEMS)?;
        check_count(self.results.len(), "results", MAX_LIST_ITEMS)?;
        check_count(self.regions.len(), "regions", MAX_LIST_ITEMS)?;
        check_count(self.effects.len(), "effects", MAX_LIST_ITEMS)?;
        let mut data = 0;
        for (name, value) in self.attributes {
            check_length(name.as_bytes(), "an attribute's name", MAX_NAME_BYTES)?;
            data += value.len();
            check_count(data, "bytes of attribute values", MAX_DATA_BYTES)?;
        }
        for result in self.results {
            check_length(result.as_bytes(), "a result's type", MAX_TYPE_BYTES)?;
        }
        self.regions.iter().try_for_each(|region| {
            let depth = region.body().region_depth + 1;
            check_count(depth, "levels of regions", MAX_REGION_DEPTH)
        })
    }

    /// The node's label, and the resource and access of each of the label's effects.
    pub(super) fn to_label(
        self,
        first_result: Value,
    ) -> Result<(Label, Vec<(ResourceId, Access)>)> {
        let attributes = self.sorted_attributes()?;
        let placed = self.placed_effects(first_result)?;
        let accesses = memory::collect(placed.iter().map(|(on, effect)| (*on, effect.access)))?;
        let mut results = memory::with_capacity(self.results.len())?;
        for result in self.results {
            results.push(memory::to_string(result)?);
        }
        let label = Label {
            op: memory::to_string(self.op)?,
            attributes,
            results,
            operand_count: self.operands.len(),
            region_count: self.regions.len(),
            effects: memory::collect(placed.into_iter().map(|(_, effect)| effect))?,
        };
        Ok((label, accesses))
    }

    fn sorted_attributes(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut sorted = memory::with_capacity(self.attributes.len())?;
        for (name, value) in self.attributes {
            let value = memory::collect(value.iter().copied())?;
            sorted.push((memory::to_string(name)?, value));
        }
        sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        match sorted.windows(2).find(|two| two[0].0 == two[1].0) {
            Some(two) => Err(error!(Argument, "attribute {:?} is given twice", two[0].0)),
            None => Ok(sorted),
        }
    }

    /// The node's effects with their resources, sorted by place.
    fn placed_effects(&self, first_result: Value) -> Result<Vec<(ResourceId, PlacedEffect)>> {
        if self.effects.is_empty() {
            return Ok(Vec::new());
        }
        check_memory_for(self.item_count())?;
        let results = first_result..first_result + self.results.len() as Value;
        let mut placed = Vec::with_capacity(self.effects.len());
        for (at, effect) in self.effects.iter().enumerate() {
            let missing = |what, index, count| {
                error!(
                    Argument,
                    "effect {at} is on {what} {index}, which the node does not have; {what}s: {count}"
                )
            };
            let resource = match effect.on {
                Resource::Global => None,
                Resource::Operand(index) => {
                    let value = self.operands.get(index as usize).copied();
                    Some(value.ok_or_else(|| missing("operand", index, self.operands.len()))?)
                }
                Resource::Result(index) => {
                    let value = results.clone().nth(index as usize);
                    Some(value.ok_or_else(|| missing("result", index, results.len()))?)
                }
            };
            let (access, place) = (effect.access, Vec::new());
            placed.push((resource, PlacedEffect { access, place }));
        }

        placed.sort_unstable_by_key(|&(resource, _)| resource);
        if let Some(two) = placed.windows(2).find(|two| two[0].0 == two[1].0) {
            let resource = two[0].0.map(|value| format!("value {value}"));
            return Err(error!(
                Argument,
                "two effects are on {}; list it once, as a write if either is one",
                resource.as_deref().unwrap_or("the global resource")
            ));
        }
        for (position, value) in (0..).zip(self.operands.iter().copied().chain(results)) {
            if let Ok(at) = placed.binary_search_by_key(&Some(value), |&(resource, _)| resource) {
                placed[at].1.place.push(position);
            }
        }
        placed.sort_unstable_by_key(|(_, effect)| effect.place.first().copied());
        Ok(placed)
    }
}
