//! Seeded property tests.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::keys::{KEYS, Key};
use super::*;

fn power_of_two(most: u32) -> impl Strategy<Value = u64> {
    (0..=most).prop_map(|log| 1 << log)
}

fn list(item: impl Strategy<Value = String> + 'static) -> BoxedStrategy<String> {
    let items = vec(item, 0..8);
    items
        .prop_map(|items| format!("[{}]", items.join(",")))
        .boxed()
}

fn reserve() -> impl Strategy<Value = String> {
    let amount = prop_oneof![
        0.001..100.0,
        prop::num::f64::POSITIVE | prop::num::f64::NORMAL
    ];
    (amount, select(&["", "G", "g"][..])).prop_map(|(amount, unit)| format!("{amount:e}{unit}"))
}

/// A valid value in PyTorch's spelling.
fn value(key: Key) -> BoxedStrategy<String> {
    fn spelled<T: ToString>(values: impl Strategy<Value = T> + 'static) -> BoxedStrategy<String> {
        values.prop_map(|value| value.to_string()).boxed()
    }
    match key {
        Key::LARGE_SEGMENT => spelled(11..=64u64),
        Key::Size(_) => spelled(prop_oneof![64..70u64, 64..=u64::MAX]),
        Key::Threads => spelled(power_of_two(7)),
        Key::Bool(_) => spelled(select(&["True", "False"][..])),
        Key::Share(FloatKey::GarbageCollectionThreshold) => spelled(1e-12..1.0),
        Key::Share(_) => spelled(prop_oneof![Just(0.0), Just(1.0), 0.0..1.0]),
        Key::Divisions => {
            let bound = prop_oneof![1 => Just(">".to_owned()), 4 => spelled(power_of_two(17))];
            let item = (bound, prop_oneof![Just(0), power_of_two(2)]);
            let items = list(item.prop_map(|(bound, count)| format!("{bound}:{count}")));
            prop_oneof![1 => spelled(power_of_two(63)), 4 => items].boxed()
        }
        Key::Backend => spelled(select(&["native", "cudaMallocAsync", "hipMallocAsync"][..])),
        Key::Reserve => reserve().boxed(),
        Key::ClassReserves => {
            list(("[a-cé]{1,2}", reserve()).prop_map(|(name, size)| format!("{name}:{size}")))
        }
    }
}

fn entries() -> impl Strategy<Value = Vec<(&'static str, String)>> {
    let entry = KEYS.iter().map(|&(name, key)| (Just(name), value(key)));
    vec(prop::strategy::Union::new(entry), 0..12)
}

fn clean(entries: &[(&str, String)]) -> String {
    let entries = entries.iter().map(|(key, value)| format!("{key}:{value}"));
    entries.collect::<Vec<_>>().join(",")
}

/// A valid string with a few pieces put in or cut out.
fn damaged() -> impl Strategy<Value = String> {
    let marks = &[
        "", ",", ":", "[", "]", ";", "=", ">", "\"", " ", "-", "\u{a0}", "own:",
    ][..];
    let piece = prop_oneof![4 => select(marks).prop_map(String::from), 1 => ".{0,3}"];
    (entries(), vec((any::<usize>(), 0..4usize, piece), 0..4)).prop_map(|(entries, edits)| {
        let mut text: Vec<char> = (clean(&entries) + ",own:[a:1,b]").chars().collect();
        for (at, cut, piece) in edits {
            let at = at % (text.len() + 1);
            text.splice(at..(at + cut).min(text.len()), piece.chars());
        }
        text.into_iter().collect()
    })
}

fn applied(text: &str) -> Values {
    let settings = Settings::new();
    settings.apply(text).unwrap();
    values_of(&settings)
}

/// The values without the string that gave them.
fn values_of(settings: &Settings) -> Values {
    let mut values = settings.current.read(Values::clone);
    values.last_applied.clear();
    values
}

/// Tries every tokenizer call at every index, and checks that skipping keys ends at the end.
struct Walker;

impl Hook for Walker {
    fn parse(&self, tokens: &Tokens<'_>) -> Result<()> {
        for index in 0..=tokens.count() {
            let _ = (tokens.integer(index), tokens.float(index));
            let _ = (tokens.boolean(index), tokens.skip_key(index));
        }
        let mut key = 0;
        while key < tokens.count() {
            key = tokens.skip_key(key).unwrap() + 2;
        }
        assert!(tokens.count() == 0 || key == tokens.count() + 1);
        Ok(())
    }

    fn finish(&self, _: bool) {}
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_canonical_string_round_trips(steps in vec(entries(), 1..4)) {
        let settings = Settings::new();
        for entries in &steps {
            settings.apply(&clean(entries)).unwrap();
            prop_assert_eq!(settings.last_applied(), clean(entries));
        }
        prop_assert_eq!(applied(&settings.to_string()), values_of(&settings));
    }

    #[test]
    fn typed_forms_read_as_the_clean_one(
        entries in entries(),
        colon in select(&[":", "=", " = ", "\t:\u{a0}"][..]),
        comma in select(&[",", ";", ", ", ",,", " ;\r\n"][..]),
        quote in select(&["", "\"", "'"][..]),
    ) {
        let typed = entries.iter().map(|(key, value)| {
            let unit = if key.ends_with("_mb") { ".0 MiB" } else { "" };
            format!("{}{colon}{}{unit}{comma}", key.to_uppercase(), value.to_lowercase())
        });
        let typed = format!(" {quote}{}{quote}\r", typed.collect::<String>());
        prop_assert_eq!(applied(&typed), applied(&clean(&entries)));
    }

    #[test]
    fn no_input_panics_or_half_applies(before in entries(), text in damaged()) {
        let settings = Settings::new();
        settings.register(&["own"], Walker).unwrap();
        settings.apply(&clean(&before)).unwrap();
        let before = settings.current.read(Values::clone);
        match settings.apply(&text) {
            Ok(()) => prop_assert_eq!(applied(&settings.to_string()), values_of(&settings)),
            Err(error) => {
                prop_assert!(error.message().contains(" at byte "), "{}", error);
                prop_assert_eq!(settings.current.read(Values::clone), before);
            }
        }
    }

    #[test]
    fn rounding_gives_the_next_multiple_of_the_step(
        size in any::<u64>(),
        shift in 0..64,
        divisions in power_of_two(12),
    ) {
        let size = size >> shift;
        let settings = Settings::new();
        settings.apply(&format!("roundup_power2_divisions:{divisions}")).unwrap();
        let (wide, divisions) = (u128::from(size), u128::from(divisions));
        let is_divided = divisions >= 2 && wide > 512 * divisions;
        let step = if is_divided { (wide + 1).next_power_of_two() / 2 / divisions } else { 512 };
        let expected = wide.next_multiple_of(step).max(512);
        prop_assert_eq!(settings.round_size(size), u64::try_from(expected).ok());
    }
}
