//! The input is two bytes that choose a variation, then two graphs as [`read`] takes them.

#![no_main]

mod model;
mod read;

use libfuzzer_sys::fuzz_target;

use model::Terms;
use read::Reader;

fuzz_target!(|input: &[u8]| {
    let [spot, change, graphs @ ..] = input else {
        return;
    };
    let mut reader = Reader(graphs);
    let first = reader.program(0);
    let mut changed = graphs[..graphs.len() - reader.0.len()].to_vec();
    let spot = usize::from(*spot) * changed.len() / 256;
    if let Some(byte) = changed.get_mut(spot) {
        *byte ^= change;
    }
    // Unrelated graphs are nearly always unequal, so two of the three are near misses.
    let others = [
        reader.program(0),
        Reader(&changed).program(0),
        first.reordered(input),
    ];

    let mut terms = Terms::default();
    let (a, a_term) = (first.build(), terms.of(&first));
    for other in &others {
        let (b, equal) = (other.build(), terms.of(other) == a_term);
        for (a, b) in [(&a, &b), (&b, &a)] {
            let answers = [
                a == b,
                a.fingerprint() == b.fingerprint(),
                a.explain(b).is_none(),
            ];
            assert_eq!(answers, [equal; 3], "{first:?}\n{other:?}");
        }
    }
});
