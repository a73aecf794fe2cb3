//! Says where two unequal graphs part, by following differing terms down to one local difference.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::body::{Body, Edge, Graph, StoredNode};
use super::effect::{Access, PlacedEffect};
use super::label::Label;
use super::limits::{check_memory_for, or_panic};
use super::terms::{TermId, Terms, edge_term};
use crate::error::Result;
use crate::sys::memory;

/// How much of a long string is shown.
const EXCERPT_BYTES: usize = 64;

impl Graph {
    /// Says where this graph, called `a`, differs from `other`, called `b`. It gives `None` if they
    /// are equal.
    pub fn explain(&self, other: &Self) -> Option<String> {
        or_panic(self.try_explain(other))
    }

    pub(crate) fn try_explain(&self, other: &Self) -> Result<Option<String>> {
        let terms = Terms::of([self, other])?;
        if terms.are_equal(self, other) {
            return Ok(None);
        }
        find_difference(&terms, [self, other]).map(Some)
    }
}

fn find_difference(terms: &Terms, graphs: [&Graph; 2]) -> Result<String> {
    let mut pair = Pair::new(terms, graphs)?;
    let mut path = String::new();
    let mut step = pair.compare_graphs();
    loop {
        step = match step {
            Step::Found(difference) => {
                return memory::to_string(format_args!("{path}{difference}"));
            }
            Step::Nodes(nodes) => pair.compare_nodes(nodes),
            Step::Region(nodes, index) => {
                let region = pair.name_both(nodes);
                path = memory::to_string(format_args!("{path}region {index} of {region}: "))?;
                pair = Pair::new(terms, pair.regions(nodes).map(|regions| &regions[index]))?;
                pair.compare_graphs()
            }
        };
    }
}

enum Step {
    Found(String),
    /// These nodes' terms differ.
    Nodes([u32; 2]),
    /// These nodes' regions at this position differ.
    Region([u32; 2], usize),
}

/// Two graphs whose terms differ. In every `[T; 2]` here, side 0 is graph a and side 1 is graph b.
struct Pair<'a> {
    terms: &'a Terms<'a>,
    bodies: [&'a Body; 2],
    node_terms: [&'a [TermId]; 2],
}

impl<'a> Pair<'a> {
    fn new(terms: &'a Terms<'a>, graphs: [&'a Graph; 2]) -> Result<Self> {
        let bodies = graphs.map(Graph::body);
        let items = |body: &Body| body.most_items_in_a_node + body.effectful.len();
        check_memory_for(items(bodies[0]) + items(bodies[1]))?;
        Ok(Self {
            terms,
            bodies,
            node_terms: graphs.map(|graph| terms.of_nodes(graph)),
        })
    }

    fn compare_graphs(&self) -> Step {
        let inputs = self.bodies.map(|body| &body.inputs[..]);
        let outputs = self.bodies.map(|body| &body.outputs[..]);
        let signature = type_difference("input", inputs)
            .or_else(|| count_difference("output", outputs.map(<[_]>::len)));
        if let Some(difference) = signature {
            return Step::Found(difference);
        }
        match self.differing_edges(outputs) {
            Some((index, edges)) => self.follow(edges).unwrap_or_else(|| {
                let values = both(|side| self.name_value(side, edges[side]));
                Step::Found(contrast(format!("output {index} is"), values))
            }),
            None => self.compare_effectful(),
        }
    }

    fn compare_effectful(&self) -> Step {
        let alone = |side: usize, node| {
            let (node, [own, other]) = (self.name(side, node), [["a", "b"], ["b", "a"]][side]);
            Step::Found(format!(
                "{node} in {own} has an effect, and no counterpart in {other}"
            ))
        };
        let [in_a, in_b] = both(|side| self.unmatched_effectful(side));
        let Some(&node) = in_a.first() else {
            return alone(1, in_b[0]);
        };
        // The likeliest counterpart is one with the same label, or failing that the same op.
        let pairs = in_b.iter().map(|&other| [node, other]);
        pairs
            .min_by_key(|&nodes| (!self.have_same_label(nodes), !self.have_same_op(nodes)))
            .map_or_else(|| alone(0, node), Step::Nodes)
    }

    /// The nodes with effects that have no equal on the other side. Each node there matches at most
    /// one node here.
    fn unmatched_effectful(&self, side: usize) -> Vec<u32> {
        let term = |side: usize, node: u32| self.node_terms[side][node as usize];
        let mut unmatched_in_other = BTreeMap::<u32, i64>::new();
        for &node in &self.bodies[1 - side].effectful {
            *unmatched_in_other.entry(term(1 - side, node)).or_default() += 1;
        }
        let mut nodes = self.bodies[side].effectful.clone();
        nodes.retain(|&node| {
            let left = unmatched_in_other.entry(term(side, node)).or_default();
            *left -= 1;
            *left < 0
        });
        nodes
    }

    fn compare_nodes(&self, nodes: [u32; 2]) -> Step {
        let found = |what: String| Step::Found(format!("{}: {what}", self.name_both(nodes)));
        let labels = both(|side| self.label(side, nodes[side]));
        if let Some(difference) = label_difference(labels) {
            return found(difference);
        }
        let edges = both(|side| self.bodies[side].edges_of(self.node(side, nodes[side])));
        if let Some((index, edges)) = self.differing_edges(edges) {
            return self
                .follow(edges)
                .unwrap_or_else(|| found(self.edge_difference(labels[0], index, edges)));
        }
        let [a, b] = self.regions(nodes);
        let index = (0..a.len()).find(|&at| !self.terms.are_equal(&a[at], &b[at]));
        Step::Region(nodes, index.expect("only the regions are left to differ"))
    }

    fn differing_edges(&self, lists: [&[Edge]; 2]) -> Option<(usize, [Edge; 2])> {
        let term = |side: usize, at: usize| edge_term(lists[side][at], self.node_terms[side]);
        let index = (0..lists[0].len()).find(|&at| term(0, at) != term(1, at))?;
        Some((index, lists.map(|list| list[index])))
    }

    /// Goes on to the edges' sources if they look like two versions of one node. Otherwise the
    /// difference is better told at the node that uses them.
    fn follow(&self, edges: [Edge; 2]) -> Option<Step> {
        let [a, b] = both(|side| edges[side].source(self.node_terms[side]));
        let nodes = edges.map(|edge| edge.node);
        (a? != b? && self.have_same_op(nodes)).then_some(Step::Nodes(nodes))
    }

    fn edge_difference(&self, label: &Label, index: usize, edges: [Edge; 2]) -> String {
        let Some(effect) = index.checked_sub(label.operand_count) else {
            let values = both(|side| self.name_value(side, edges[side]));
            return contrast(format!("operand {index} is"), values);
        };
        let states = both(|side| match edges[side] {
            Edge::NO_WRITE => "before any write".to_owned(),
            Edge { node, port } => {
                let writer = self.label(side, node);
                let write = name_effect(writer, &writer.effects[port as usize]);
                format!("after {} {write}", self.name(side, node))
            }
        });
        let effect = name_effect(label, &label.effects[effect]);
        contrast(format!("it {effect}"), states)
    }

    fn node(&self, side: usize, node: u32) -> &'a StoredNode {
        &self.bodies[side].nodes[node as usize]
    }

    fn label(&self, side: usize, node: u32) -> &'a Label {
        &self.bodies[side].labels[self.node(side, node).label].parts
    }

    fn regions(&self, nodes: [u32; 2]) -> [&'a [Graph]; 2] {
        both(|side| self.bodies[side].regions_of(self.node(side, nodes[side])))
    }

    fn have_same_label(&self, nodes: [u32; 2]) -> bool {
        self.label(0, nodes[0]) == self.label(1, nodes[1])
    }

    fn have_same_op(&self, nodes: [u32; 2]) -> bool {
        self.label(0, nodes[0]).op == self.label(1, nodes[1]).op
    }

    fn name(&self, side: usize, node: u32) -> String {
        format!("node {node} ({})", self.label(side, node).op)
    }

    fn name_both(&self, nodes: [u32; 2]) -> String {
        match both(|side| self.name(side, nodes[side])) {
            [a, b] if a == b => a,
            [a, b] => format!("{a} in a, {b} in b"),
        }
    }

    fn name_value(&self, side: usize, Edge { node, port }: Edge) -> String {
        match node {
            Edge::GRAPH_START => format!("input {port}"),
            _ => format!("result {port} of {}", self.name(side, node)),
        }
    }
}

fn both<T>(of_side: impl FnMut(usize) -> T) -> [T; 2] {
    [0, 1].map(of_side)
}

fn contrast(subject: impl Display, [a, b]: [impl Display; 2]) -> String {
    format!("{subject} {a} in a and {b} in b")
}

fn label_difference(labels: [&Label; 2]) -> Option<String> {
    let [a, b] = labels;
    (a.op != b.op)
        .then(|| string_difference("the op", [&a.op, &b.op].map(String::as_bytes)))
        .or_else(|| type_difference("result", [&a.results, &b.results]))
        .or_else(|| attribute_difference(labels))
        .or_else(|| count_difference("operand", [a.operand_count, b.operand_count]))
        .or_else(|| count_difference("region", [a.region_count, b.region_count]))
        .or_else(|| effect_difference(labels))
}

fn count_difference(what: &str, counts: [usize; 2]) -> Option<String> {
    (counts[0] != counts[1]).then(|| contrast(format!("the number of {what}s is"), counts))
}

fn type_difference(what: &str, [a, b]: [&[String]; 2]) -> Option<String> {
    count_difference(what, [a.len(), b.len()]).or_else(|| {
        let index = a.iter().zip(b).position(|(a, b)| a != b)?;
        let subject = format!("the type of {what} {index}");
        let types = [&a[index], &b[index]].map(String::as_bytes);
        Some(string_difference(&subject, types))
    })
}

fn attribute_difference(labels: [&Label; 2]) -> Option<String> {
    let [a, b] = labels;
    let names = (a.attributes.iter().chain(&b.attributes)).map(|(name, _)| name);
    let differing = names.filter(|name| a.attribute(name) != b.attribute(name));
    let name = differing.min()?;
    let subject = format!("attribute {name:?}");
    Some(match labels.map(|label| label.attribute(name)) {
        [Some(a), Some(b)] => string_difference(&subject, [a, b]),
        values => {
            let shown = |value| excerpt(value, 0, is_text(value));
            let values = values.map(|value| value.map_or("absent".to_owned(), shown));
            contrast(format!("{subject} is"), values)
        }
    })
}

fn effect_difference(labels: [&Label; 2]) -> Option<String> {
    let effect = |side: usize, at: usize| labels[side].effects.get(at);
    let count = labels[0].effects.len().max(labels[1].effects.len());
    let index = (0..count).find(|&at| effect(0, at) != effect(1, at))?;
    let effects = both(|side| match effect(side, index) {
        Some(effect) => name_effect(labels[side], effect),
        None if index == 0 => "has no effect".to_owned(),
        None => "has no further effect".to_owned(),
    });
    Some(contrast("it", effects))
}

fn name_effect(label: &Label, effect: &PlacedEffect) -> String {
    let verb = match effect.access {
        Access::Read => "reads",
        Access::Write => "writes",
    };
    let name = |&position: &u32| match (position as usize).checked_sub(label.operand_count) {
        Some(result) => format!("result {result}"),
        None => format!("operand {position}"),
    };
    let names: Vec<_> = effect.place.iter().map(name).collect();
    if names.is_empty() {
        return format!("{verb} the global resource");
    }
    format!("{verb} {}", names.join(" = "))
}

/// Shows two strings. If they are long, it shows only the parts around their first difference.
fn string_difference(subject: &str, strings: [&[u8]; 2]) -> String {
    let [a, b] = strings;
    let common = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let start = (common / (EXCERPT_BYTES / 2)).saturating_sub(1) * (EXCERPT_BYTES / 2);
    let as_text = is_text(a) && is_text(b);
    let shown = strings.map(|string| excerpt(string, start, as_text));
    match start {
        0 => contrast(format!("{subject} is"), shown),
        _ => contrast(format!("{subject}, from byte {start}, is"), shown),
    }
}

fn is_text(string: &[u8]) -> bool {
    str::from_utf8(string).is_ok_and(|text| !text.contains('\0'))
}

fn excerpt(string: &[u8], start: usize, as_text: bool) -> String {
    let end = string.len().min(start + EXCERPT_BYTES);
    let (part, more) = (
        &string[start..end],
        if end < string.len() { "..." } else { "" },
    );
    if as_text {
        return format!("{:?}{more}", String::from_utf8_lossy(part));
    }
    let digits: Vec<_> = part.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("[{}]{more}", digits.join(" "))
}
