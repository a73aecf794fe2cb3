//! Seeded property tests of equality, fingerprints and explanations.

mod program;

use std::collections::HashMap;
use std::iter::zip;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Builder, Graph, Node};
use program::{Program, Step, programs};

/// What equality, the fingerprints and the explanation each say. They are worked out separately.
fn verdicts(a: &Program, b: &Program) -> [bool; 4] {
    let (a, b) = (a.build(), b.build());
    [
        a == b,
        a.fingerprint() == b.fingerprint(),
        a.explain(&b).is_none(),
        b.explain(&a).is_none(),
    ]
}

/// Swaps neighbouring steps where `may_swap` lets it, in regions too, and reverses unordered lists.
fn shuffle(program: &mut Program, picks: &[Index], may_swap: fn(&Step, &Step) -> bool) {
    for pick in picks {
        let at = pick.index(program.steps.len());
        if let [first, second, ..] = &mut program.steps[at..]
            && !second.uses(first)
            && may_swap(first, second)
        {
            std::mem::swap(first, second);
        }
    }
    for step in &mut program.steps {
        step.attributes.reverse();
        step.effects.reverse();
        for region in &mut step.regions {
            shuffle(region, picks, may_swap);
        }
    }
}

fn reorder_legally(program: &mut Program, picks: &[Index]) {
    shuffle(program, picks, |a, b| !a.clashes_with(b));
}

/// Changes one thing about a live step, perhaps inside a region. False if no step is live.
fn change(program: &mut Program, which: Index, how: u8) -> bool {
    let live = program.live_steps();
    if live.is_empty() {
        return false;
    }
    let step = &mut program.steps[*which.get(&live)];
    match how {
        0 => step.attributes.push(("z", "")),
        1 => step.results.push("f32"),
        2 if !step.attributes.is_empty() => step.attributes[0].1 = "2",
        3 if !step.results.is_empty() => step.results[0] = "f64",
        4 if !step.operands.is_empty() => step.operands.push(step.operands[0]),
        5 if !step.effects.is_empty() => step.effects[0].1 ^= true,
        6 if step.effects.is_empty() => step.effects.push((None, false)),
        7 if !step.regions.is_empty() => drop(step.regions.pop()),
        _ if step.regions.iter_mut().any(|r| change(r, which, how)) => {}
        _ => step.op = "h",
    }
    true
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_legal_reordering_is_equal(a in programs(2, 12), picks in vec(any::<Index>(), 40)) {
        let mut b = a.clone();
        reorder_legally(&mut b, &picks);
        prop_assert_eq!(verdicts(&a, &b), [true; 4]);
    }

    #[test]
    fn any_change_to_a_live_node_is_unequal(
        a in programs(2, 12),
        (which, how) in (any::<Index>(), 0..10u8),
        picks in vec(any::<Index>(), 20),
    ) {
        let mut b = a.clone();
        prop_assume!(change(&mut b, which, how));
        reorder_legally(&mut b, &picks);
        prop_assert_eq!(verdicts(&a, &b), [false; 4]);
        let explanation = a.build().explain(&b.build()).unwrap();
        prop_assert!(explanation.contains("node "), "{explanation}");
    }

    #[test]
    fn dropping_dead_nodes_and_repeating_pure_ones_is_equal(a in programs(1, 12)) {
        let mut b = a.clone();
        b.steps.clear();
        for position in a.live_steps().into_iter().rev() {
            let step = &a.steps[position];
            b.steps.push(step.clone());
            if step.effects.is_empty() {
                // The outputs take the copy, and the nodes keep the original.
                let id = step.id + a.steps.len();
                b.steps.push(Step { id, ..step.clone() });
                b.outputs.iter_mut().filter(|name| name.0 == step.id).for_each(|name| name.0 = id);
            }
        }
        prop_assert_eq!(verdicts(&a, &b), [true; 4]);
    }

    #[test]
    fn any_reordering_or_rewiring_is_judged_by_the_definition(
        a in programs(1, 10),
        picks in vec(any::<Index>(), 0..20),
        rewired in proptest::option::of(any::<Index>()),
    ) {
        let mut b = a.clone();
        shuffle(&mut b, &picks, |_, _| true);
        if let Some(which) = rewired {
            which.get_mut(&mut b.steps).operands.reverse();
        }
        let table = &mut HashMap::new();
        prop_assert_eq!(verdicts(&a, &b), [a.term(table) == b.term(table); 4]);
    }
}

/// A chain with one node for each of `sizes`, whose attribute is that number padded to `width`.
fn chain(sizes: impl IntoIterator<Item = usize>, width: usize) -> Graph {
    let mut builder = Builder::new();
    let mut last = builder.add_input("f32").unwrap();
    for size in sizes {
        let size = format!("{size:width$}");
        let node = Node {
            op: "pad",
            attributes: &[("size", size.as_bytes())],
            operands: &[last],
            results: &["f32"],
            ..Node::default()
        };
        last = builder.add_node(&node).unwrap().start;
    }
    builder.finish(&[last]).unwrap()
}

#[test]
fn a_repeated_label_is_stored_once() {
    let sizes = || (0..5000).chain(0..5000);
    for width in [1, 200] {
        let (a, b) = (chain(sizes(), width), chain(sizes(), width));
        assert_eq!(a.body().labels.len(), 5000);
        assert_eq!(a, b);
        assert_eq!(a.explain(&b), None);
        assert_ne!(a, chain((0..5000).chain(1..5001), width));
    }
}

#[test]
fn short_and_long_attributes_read_back() {
    for width in [254, 255, 256, 60_000] {
        let graph = chain([7], width);
        let label = &graph.body().labels[0].parts;
        assert_eq!(label.attributes[0].1.len(), width);
        assert_eq!(label.results, ["f32"]);
    }
}

#[test]
fn labels_with_one_digest_stay_apart() {
    let (a, mut b) = (chain(0..100, 1), chain(100..200, 1));
    for (own, other) in zip(
        &mut Arc::get_mut(&mut b.0).unwrap().labels,
        &a.body().labels,
    ) {
        Arc::get_mut(own).unwrap().digest = other.digest;
    }
    assert_eq!(a.fingerprint(), b.fingerprint());
    assert_ne!(a, b);
    assert!(a.explain(&b).is_some());
}

#[test]
fn a_fingerprint_collision_is_not_equality() {
    let constant = |bytes: &[u8]| -> Graph {
        let mut builder = Builder::new();
        let value = builder.add_constant("u8[]", bytes).unwrap();
        builder.finish(&[value]).unwrap()
    };
    let (a, b) = (constant(&[1]), constant(&[2]));
    b.0.fingerprint.set(Box::new(a.fingerprint().0)).unwrap();
    assert_ne!(a, b);
    assert_eq!(a, constant(&[1]));
}
