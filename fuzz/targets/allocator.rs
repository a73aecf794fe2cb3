//! The input is settings strings to apply in turn, with a NUL between each two.

#![no_main]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use keel::allocator::{Backend, BoolKey, FloatKey, Hook, IntegerKey, Settings, Tokens};
use libfuzzer_sys::fuzz_target;

/// The back end's key in the recorded cases.
const OWN_KEY: &str = "device_specific_option_mb";

fuzz_target!(|input: &[u8]| {
    let (settings, own) = (Settings::new(), Arc::new(OwnValue::default()));
    settings.register(&[OWN_KEY], BackEnd(own.clone())).unwrap();
    let state = || {
        (
            Seen::of(&settings),
            settings.last_applied(),
            own.applied.load(Relaxed),
        )
    };
    for text in String::from_utf8_lossy(input).split('\0').take(4) {
        let before = state();
        let outcome = settings.apply(text);
        let after = state();
        if let Err(error) = outcome {
            assert_eq!(after, before, "a refused string changed something: {error}");
            continue;
        }
        let (seen, last_applied, _) = after;
        assert_eq!(last_applied, text);
        let fresh = Settings::new();
        fresh
            .apply(&seen.canonical)
            .expect("the canonical string is accepted");
        assert_eq!(
            Seen::of(&fresh),
            seen,
            "the canonical string lost something"
        );
        assert_eq!(Seen::of(&settings.copy()), seen);
        for size in [1, 513, 3 << 20, (1 << 40) + 1, u64::MAX] {
            assert!(
                settings
                    .round_size(size)
                    .is_none_or(|rounded| rounded >= size)
            );
        }
    }
});

/// What the getters give, so that a fault in the canonical string cannot hide itself.
#[derive(Debug, PartialEq)]
struct Seen {
    canonical: String,
    integers: [u64; 7],
    booleans: [bool; 7],
    floats: [f64; 2],
    backend: Backend,
    divisions: [u64; 16],
    reserves: [Option<u64>; 2],
}

impl Seen {
    fn of(settings: &Settings) -> Self {
        let integers = [
            IntegerKey::LargeSegmentSize,
            IntegerKey::MaxSplitSize,
            IntegerKey::MaxNonSplitRoundingSize,
            IntegerKey::PinnedMaxRoundThreshold,
            IntegerKey::PinnedMaxCachedSize,
            IntegerKey::PinnedReserveSegmentSize,
            IntegerKey::PinnedNumRegisterThreads,
        ];
        let booleans = [
            BoolKey::ExpandableSegments,
            BoolKey::PinnedUseBackgroundThreads,
            BoolKey::ReleaseLockOnMalloc,
            BoolKey::PinnedUseHostRegister,
            BoolKey::GraphCaptureRecordStreamReuse,
            BoolKey::PinnedFreeCatchAll,
            BoolKey::ThrowOnMallocOom,
        ];
        let floats = [
            FloatKey::GarbageCollectionThreshold,
            FloatKey::PerProcessMemoryFraction,
        ];
        Self {
            canonical: settings.to_string(),
            integers: integers.map(|key| settings.integer(key)),
            booleans: booleans.map(|key| settings.boolean(key)),
            floats: floats.map(|key| settings.float(key)),
            backend: settings.backend(),
            divisions: std::array::from_fn(|slot| settings.divisions(1 << (20 + slot))),
            reserves: [None, Some("a")].map(|class| settings.reserve(class, 80 << 30)),
        }
    }
}

#[derive(Default)]
struct OwnValue {
    set_aside: AtomicU64,
    applied: AtomicU64,
}

/// Owns [`OWN_KEY`], and refuses any value but an integer.
struct BackEnd(Arc<OwnValue>);

impl Hook for BackEnd {
    fn parse(&self, tokens: &Tokens<'_>) -> keel::Result<()> {
        self.0
            .set_aside
            .store(self.0.applied.load(Relaxed), Relaxed);
        let mut key = 0;
        while key < tokens.count() {
            if tokens.text(key).unwrap() == OWN_KEY {
                self.0.set_aside.store(tokens.integer(key + 2)?, Relaxed);
            }
            key = tokens.skip_key(key).expect("a hook sees whole entries") + 2;
        }
        Ok(())
    }

    fn finish(&self, applied: bool) {
        if applied {
            self.0
                .applied
                .store(self.0.set_aside.load(Relaxed), Relaxed);
        }
    }
}
