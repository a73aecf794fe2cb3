//! Graphs as plain data, and the definition of their equality written out with no shortcuts.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{Hash, Hasher};
use std::ops::Range;

use keel::graph::{Access, Builder, Effect, Graph, Node, Resource, Value};

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub inputs: Vec<String>,
    pub steps: Vec<Step>,
    pub outputs: Vec<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub op: String,
    pub attributes: Vec<(String, String)>,
    pub operands: Vec<Value>,
    pub results: Vec<String>,
    pub regions: Vec<Program>,
    pub effects: Vec<Effect>,
}

impl Step {
    pub fn add_to(&self, builder: &mut Builder) -> keel::Result<Range<Value>> {
        let attributes = self
            .attributes
            .iter()
            .map(|(name, value)| (&**name, value.as_bytes()));
        let regions: Vec<_> = self.regions.iter().map(Program::build).collect();
        builder.add_node(&Node {
            op: &self.op,
            attributes: &attributes.collect::<Vec<_>>(),
            operands: &self.operands,
            results: &self.results.iter().map(String::as_str).collect::<Vec<_>>(),
            regions: &regions.iter().collect::<Vec<_>>(),
            effects: &self.effects,
        })
    }

    /// Whether a builder that has `defined` values must accept it.
    pub fn is_well_formed(&self, defined: Value) -> bool {
        let names: BTreeSet<_> = self.attributes.iter().map(|(name, _)| name).collect();
        let resources = self
            .effects
            .iter()
            .filter_map(|e| self.resource(e, defined));
        names.len() == self.attributes.len()
            && self.operands.iter().all(|&value| value < defined)
            && resources.collect::<BTreeSet<_>>().len() == self.effects.len()
    }

    fn result_values(&self, first: Value) -> Range<Value> {
        first..first + self.results.len() as Value
    }

    /// `Some(None)` is the global resource, and `None` a value that the step does not have.
    fn resource(&self, effect: &Effect, first_result: Value) -> Option<Option<Value>> {
        match effect.on {
            Resource::Global => Some(None),
            Resource::Operand(at) => self.operands.get(at as usize).copied().map(Some),
            Resource::Result(at) => self.result_values(first_result).nth(at as usize).map(Some),
        }
    }
}

impl Program {
    pub fn build(&self) -> Graph {
        let mut builder = Builder::new();
        for input in &self.inputs {
            builder.add_input(input).unwrap();
        }
        for step in &self.steps {
            step.add_to(&mut builder).unwrap();
        }
        builder.finish(&self.outputs).unwrap()
    }

    /// The steps in an order that `choices` picks. Each follows its operands, but effects may cross.
    pub fn reordered(&self, choices: &[u8]) -> Self {
        let mut next = self.inputs.len() as Value;
        let mut renamed: BTreeMap<_, _> = (0..next).map(|value| (value, value)).collect();
        let mut waiting = Vec::new();
        for step in &self.steps {
            waiting.push((step, step.result_values(next)));
            next += step.results.len() as Value;
        }
        let mut steps = Vec::new();
        for &choice in choices.iter().cycle().take(self.steps.len()) {
            let is_ready = |step: &Step| step.operands.iter().all(|v| renamed.contains_key(v));
            let start = usize::from(choice) % waiting.len();
            let at = (0..=start).rfind(|&at| is_ready(waiting[at].0)).unwrap();
            let (step, results) = waiting.remove(at);
            let mut step = step.clone();
            step.operands.iter_mut().for_each(|v| *v = renamed[v]);
            step.attributes.reverse();
            step.effects.reverse();
            step.regions
                .iter_mut()
                .for_each(|region| *region = region.reordered(choices));
            steps.push(step);
            renamed.extend(results.zip(renamed.len() as Value..));
        }
        Self {
            inputs: self.inputs.clone(),
            steps,
            outputs: self.outputs.iter().map(|value| renamed[value]).collect(),
        }
    }
}

/// Numbers terms, so that two programs are equal exactly when they get the same number.
#[derive(Default)]
pub struct Terms(HashMap<Spelling, usize>);

impl Terms {
    pub fn of(&mut self, program: &Program) -> usize {
        let inputs = program.inputs.iter().enumerate();
        let mut values: Vec<_> = inputs
            .map(|input| (self.number("input", input), 0))
            .collect();
        let mut latest_writes = BTreeMap::new();
        let mut effectful = Vec::new();
        for step in &program.steps {
            let first = values.len() as Value;
            let place = |resource: Option<Value>| -> Vec<usize> {
                let all = step
                    .operands
                    .iter()
                    .copied()
                    .chain(step.result_values(first));
                let found = all
                    .enumerate()
                    .filter(|&(_, value)| Some(value) == resource);
                found.map(|(position, _)| position).collect()
            };
            let uses = step.effects.iter().map(|effect| {
                let resource = step.resource(effect, first).unwrap();
                (resource, effect.access == Access::Write)
            });
            let effects: BTreeSet<_> = (uses.clone())
                .map(|(on, is_write)| (place(on), is_write, latest_writes.get(&on).cloned()))
                .collect();
            let attributes: BTreeSet<_> = step.attributes.iter().collect();
            let operands: Vec<_> = step.operands.iter().map(|&v| values[v as usize]).collect();
            let regions: Vec<_> = step.regions.iter().map(|region| self.of(region)).collect();
            let term = self.number(
                "node",
                (
                    &step.op,
                    attributes,
                    &step.results,
                    operands,
                    regions,
                    effects,
                ),
            );

            let writes = uses.filter(|&(_, is_write)| is_write);
            latest_writes.extend(writes.map(|(on, _)| (on, (term, place(on)))));
            effectful.extend((!step.effects.is_empty()).then_some(term));
            values.extend((0..step.results.len()).map(|position| (term, position)));
        }
        effectful.sort_unstable();
        let outputs: Vec<_> = program
            .outputs
            .iter()
            .map(|&v| values[v as usize])
            .collect();
        self.number("graph", (&program.inputs, outputs, effectful))
    }

    fn number(&mut self, kind: &str, term: impl Hash) -> usize {
        let (mut spelling, next) = (Spelling::default(), self.0.len());
        (kind, term).hash(&mut spelling);
        *self.0.entry(spelling).or_insert(next)
    }
}

/// Every byte that a term gives to a hasher. Unequal terms of one type give unequal bytes.
#[derive(Default, PartialEq, Eq, Hash)]
struct Spelling(Vec<u8>);

impl Hasher for Spelling {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("a spelling is compared whole")
    }
}
