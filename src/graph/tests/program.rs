//! Graphs as plain data that tests can generate, edit and judge by the written definition.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::graph::{Access, Builder, Effect, Graph, Node, Resource};

/// Values have names that survive any reordering: the id of a node, and one of its results.
pub(super) type Name = (usize, usize);
/// The id in the name of an input.
const INPUT: usize = usize::MAX;

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub(super) inputs: Vec<&'static str>,
    pub(super) steps: Vec<Step>,
    pub(super) outputs: Vec<Name>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Step {
    pub(super) id: usize,
    pub(super) op: &'static str,
    pub(super) attributes: Vec<(&'static str, &'static str)>,
    pub(super) operands: Vec<Name>,
    pub(super) results: Vec<&'static str>,
    pub(super) regions: Vec<Program>,
    /// The resource, or `None` for the global one, and whether it is written.
    pub(super) effects: Vec<(Option<Name>, bool)>,
}

/// Programs over a tiny vocabulary, so that lookalike nodes and shared resources are common.
pub(super) fn programs(depth: u32, max_steps: usize) -> BoxedStrategy<Program> {
    let types = |counts| vec(select(&["f32", "ref"][..]), counts);
    let regions = match depth {
        0 => Just(Vec::new()).boxed(),
        _ => prop_oneof![5 => Just(Vec::new()), 1 => vec(programs(depth - 1, 4), 1..3)].boxed(),
    };
    let step = (
        select(&["f", "g"][..]),
        btree_map(select(&["x", "y"][..]), select(&["", "1"][..]), 0..3),
        vec(any::<Index>(), 0..4),
        types(0..3),
        regions,
        prop_oneof![Just(Vec::new()), vec(any::<(Index, bool)>(), 1..4)],
    );
    (
        types(1..3),
        vec(step, 1..max_steps),
        vec(any::<Index>(), 0..3),
    )
        .prop_map(|(inputs, drawn, outputs)| {
            let mut names: Vec<_> = (0..inputs.len()).map(|index| (INPUT, index)).collect();
            let mut steps = Vec::new();
            for (op, attributes, operands, results, regions, effects) in drawn {
                let mut step = Step {
                    id: steps.len(),
                    op,
                    attributes: attributes.into_iter().collect(),
                    operands: operands.iter().map(|pick| *pick.get(&names)).collect(),
                    results,
                    regions,
                    effects: Vec::new(),
                };
                let resources: Vec<_> = step.ports().map(Some).chain([None]).collect();
                let effects = effects
                    .iter()
                    .map(|(on, writes)| (*on.get(&resources), *writes));
                step.effects = Vec::from_iter(BTreeMap::from_iter(effects));
                names.extend(step.ports().skip(step.operands.len()));
                steps.push(step);
            }
            let outputs = outputs.iter().map(|pick| *pick.get(&names)).collect();
            Program {
                inputs,
                steps,
                outputs,
            }
        })
        .boxed()
}

impl Step {
    /// Its operands followed by its results.
    fn ports(&self) -> impl Iterator<Item = Name> {
        let results = (0..self.results.len()).map(|index| (self.id, index));
        self.operands.iter().copied().chain(results)
    }

    fn place(&self, resource: Option<Name>) -> Vec<u32> {
        let found = (0..).zip(self.ports());
        let found = found.filter(|&(_, name)| Some(name) == resource);
        found.map(|(position, _)| position).collect()
    }

    pub(super) fn uses(&self, earlier: &Self) -> bool {
        self.operands.iter().any(|name| name.0 == earlier.id)
    }

    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        let clash = |a: &(_, bool), b: &(_, bool)| a.0 == b.0 && (a.1 || b.1);
        let mut effects = self.effects.iter();
        effects.any(|a| other.effects.iter().any(|b| clash(a, b)))
    }
}

impl Program {
    pub(super) fn build(&self) -> Graph {
        let mut builder = Builder::new();
        let mut values = HashMap::new();
        for (index, input) in self.inputs.iter().enumerate() {
            values.insert((INPUT, index), builder.add_input(input).unwrap());
        }
        for step in &self.steps {
            let attributes = step.attributes.iter();
            let regions: Vec<_> = step.regions.iter().map(Self::build).collect();
            let operand_count = step.operands.len() as u32;
            let effects = step.effects.iter().map(|&(resource, writes)| Effect {
                access: if writes { Access::Write } else { Access::Read },
                on: match step.place(resource).last() {
                    None => Resource::Global,
                    Some(&position) if position < operand_count => Resource::Operand(position),
                    Some(&position) => Resource::Result(position - operand_count),
                },
            });
            let results = builder.add_node(&Node {
                op: step.op,
                attributes: &Vec::from_iter(attributes.map(|&(k, v)| (k, v.as_bytes()))),
                operands: &Vec::from_iter(step.operands.iter().map(|name| values[name])),
                results: &step.results,
                regions: &Vec::from_iter(&regions),
                effects: &Vec::from_iter(effects),
            });
            values.extend((0..).map(|index| (step.id, index)).zip(results.unwrap()));
        }
        let outputs: Vec<_> = self.outputs.iter().map(|name| values[name]).collect();
        builder.finish(&outputs).unwrap()
    }

    /// The positions of the steps that have an effect or feed an output or a step that has one.
    pub(super) fn live_steps(&self) -> Vec<usize> {
        let mut used: BTreeSet<_> = self.outputs.iter().map(|name| name.0).collect();
        let mut live = Vec::new();
        for (position, step) in self.steps.iter().enumerate().rev() {
            if !step.effects.is_empty() || used.contains(&step.id) {
                used.extend(step.operands.iter().map(|name| name.0));
                live.push(position);
            }
        }
        live
    }

    /// The definition of equality, word for word: the number of this program's term in `table`.
    pub(super) fn term(&self, table: &mut HashMap<String, usize>) -> usize {
        fn number(table: &mut HashMap<String, usize>, term: impl std::fmt::Debug) -> usize {
            let next = table.len();
            *table.entry(format!("{term:?}")).or_insert(next)
        }
        let (mut values, mut versions, mut effectful) = (HashMap::new(), HashMap::new(), vec![]);
        for (index, input) in self.inputs.iter().enumerate() {
            values.insert((INPUT, index), number(table, ("input", index, input)));
        }
        for step in &self.steps {
            let attributes = BTreeSet::from_iter(&step.attributes);
            let operands = Vec::from_iter(step.operands.iter().map(|name| values[name]));
            let regions = Vec::from_iter(step.regions.iter().map(|region| region.term(table)));
            let effect = |&(on, writes): &_| (step.place(on), writes, versions.get(&on));
            let effects = BTreeSet::from_iter(step.effects.iter().map(effect));
            let parts = (
                step.op,
                attributes,
                &step.results,
                operands,
                regions,
                effects,
            );
            let term = number(table, parts);
            for &(on, _) in step.effects.iter().filter(|(_, writes)| *writes) {
                versions.insert(on, (term, step.place(on)));
            }
            effectful.extend((!step.effects.is_empty()).then_some(term));
            for index in 0..step.results.len() {
                values.insert((step.id, index), number(table, ("result", term, index)));
            }
        }
        effectful.sort_unstable();
        let outputs = Vec::from_iter(self.outputs.iter().map(|name| values[name]));
        number(table, ("graph", &self.inputs, outputs, effectful))
    }
}
