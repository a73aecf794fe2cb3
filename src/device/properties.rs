//! Seeded property tests.

use std::collections::BTreeSet;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// Names over so few values that they often narrow, equal or contradict one another.
fn name_text() -> impl Strategy<Value = String> {
    let parts = (
        select(&["", "", "", "/job:a", "/job:a", "/job:b", "/job:*"][..]),
        select(&["", "", "/replica:0"][..]),
        select(&["", "", "", "/task:0", "/task:00", "/task:1"][..]),
        prop_oneof![
            6 => select(&["/gpu:0", "/device:GPU:0", "/cuda:0", "/gpu:*"][..]),
            4 => select(&["/cpu:0", "/CPU:0", "/cpu"][..]),
            2 => select(&["/gpu:1", "/cpu:1", "/TPU:0", "/device:*:0", "/device:*"][..]),
        ],
    );
    parts
        .prop_map(|(job, replica, task, device)| vec![job, replica, task, device])
        .prop_shuffle()
        .prop_map(|parts| parts.concat())
}

fn name() -> impl Strategy<Value = DeviceName> {
    name_text().prop_map(|text| text.parse().unwrap())
}

fn set_of(texts: &[String]) -> DeviceSet {
    let cache = DeviceCache::new();
    let mut set = DeviceSet::new(&cache);
    for text in texts {
        set.insert(cache.intern(text).unwrap()).unwrap();
    }
    set
}

/// The picked text, or the message, which has the reason and the names that clash.
fn pick(texts: &[String], allow_mixing: bool) -> crate::Result<String> {
    let set = set_of(texts);
    Ok(set.cache().get(set.pick(allow_mixing)?)?.text().to_owned())
}

/// The pick by its definition, comparing every pair.
fn defined_pick(texts: &[String], allow_mixing: bool) -> Option<DeviceName> {
    let distinct: BTreeSet<_> = texts.iter().collect();
    let of_class = |class| -> Vec<DeviceName> {
        let names = distinct.iter().map(|text| text.parse().unwrap());
        names
            .filter(|name: &DeviceName| name.class() == class)
            .collect()
    };
    let narrowest = |names: &[DeviceName]| {
        let narrows_all = |name: &&DeviceName| names.iter().all(|n| n.is_specification(name));
        names.iter().find(narrows_all).cloned()
    };
    let [cpus, gpus, unknown] =
        [DeviceClass::Cpu, DeviceClass::Gpu, DeviceClass::Unknown].map(of_class);
    if !cpus.is_empty() && narrowest(&cpus).is_none() {
        return None;
    }
    match (&unknown[..], gpus.is_empty()) {
        ([], false) => narrowest(&gpus),
        ([], true) => narrowest(&cpus),
        ([only], true) if allow_mixing || cpus.is_empty() => Some(only.clone()),
        _ => None,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0x6b65_656c),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_order_of_names_gives_the_same_pick_or_the_same_message(
        (texts, shuffled) in vec(name_text(), 0..7)
            .prop_flat_map(|texts| (Just(texts.clone()), Just(texts).prop_shuffle())),
        allow_mixing: bool,
    ) {
        prop_assert_eq!(pick(&texts, allow_mixing), pick(&shuffled, allow_mixing));
    }

    #[test]
    fn the_pick_follows_its_definition(texts in vec(name_text(), 0..6), allow_mixing: bool) {
        let picked = pick(&texts, allow_mixing).ok().map(|text| text.parse().unwrap());
        prop_assert_eq!(picked, defined_pick(&texts, allow_mixing));
    }

    #[test]
    fn the_names_blamed_for_a_clash_have_no_pick_by_themselves(texts in vec(name_text(), 2..7)) {
        use NoPick::*;
        let set = set_of(&texts);
        if let Err(
            MultipleCpu(a, b) | MultipleGpu(a, b) | MultipleUnknown(a, b) | UnknownAndGpu(a, b)
            | UnknownAndCpu(a, b),
        ) = set.maybe_pick(false) {
            let pair = [a, b].map(|id| set.cache().get(id).unwrap().text().to_owned());
            prop_assert_eq!(pick(&pair, false), pick(&texts, false));
        }
    }

    #[test]
    fn the_canonical_string_reads_back(mut name in name()) {
        name.index = name.index.filter(|_| name.device_type.is_some());
        prop_assert_eq!(name.to_string().parse(), Ok(name));
    }

    #[test]
    fn compatible_names_merge_into_one_that_narrows_both(a in name(), b in name()) {
        let merged = a.merge(&b, false).ok();
        prop_assert_eq!(merged.is_some(), a.is_compatible(&b));
        prop_assert_eq!(&merged, &b.merge(&a, false).ok());
        prop_assert_eq!(merged.as_ref() == Some(&b), a.is_specification(&b));
        if let Some(merged) = merged {
            prop_assert!(a.is_specification(&merged) && b.is_specification(&merged));
            prop_assert_eq!(a.merge(&b, true), Ok(merged));
        }
    }

    #[test]
    fn sets_act_like_ordered_sets(steps in vec((0..8, 0..2_usize, 0..300_u32), 0..40)) {
        let texts: Vec<_> = (0..300).map(|index| format!("gpu:{index}")).collect();
        let empty = DeviceSet::new(set_of(&texts).cache());
        let mut sets = [empty.clone(), empty];
        let mut models = [BTreeSet::new(), BTreeSet::new()];
        for (operation, side, id) in steps {
            let (other, other_model) = (sets[1 - side].clone(), models[1 - side].clone());
            let (set, model) = (&mut sets[side], &mut models[side]);
            match operation {
                0 => {
                    set.union_with(&other)?;
                    model.extend(&other_model);
                }
                1 => {
                    set.intersect_with(&other)?;
                    model.retain(|id| other_model.contains(id));
                }
                2 | 3 => {
                    let id = set.first_from(id).unwrap_or(id);
                    set.remove(id)?;
                    model.remove(&id);
                }
                _ => {
                    set.insert(id)?;
                    model.insert(id);
                }
            }
            prop_assert!(set.iter().eq(model.iter().copied()));
            prop_assert_eq!((set.len(), set.is_empty()), (model.len(), model.is_empty()));
            prop_assert_eq!(set.contains(id), model.contains(&id));
            prop_assert_eq!(set.first_from(id), model.range(id..).next().copied());
            prop_assert_eq!(*set == other, *model == other_model);
        }
    }
}
