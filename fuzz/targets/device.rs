//! The input is device names, with a NUL between each two.

#![no_main]

use keel::ErrorKind;
use keel::device::{DeviceCache, DeviceName, DeviceSet};
use libfuzzer_sys::fuzz_target;

const MAX_NAME_BYTES: usize = 4096;

fuzz_target!(|input: &[u8]| {
    let input = String::from_utf8_lossy(input);
    let texts: Vec<_> = input.split('\0').take(8).collect();
    let names: Vec<_> = texts.iter().filter_map(|text| parse(text)).collect();
    for (a, b) in names.iter().zip(names.iter().skip(1)) {
        check_merge(a, b);
    }
    for allow_mixing in [false, true] {
        assert_eq!(
            pick(texts.iter().copied(), allow_mixing),
            pick(texts.iter().copied().rev(), allow_mixing),
            "the order of the names changed the pick"
        );
    }
});

fn parse(text: &str) -> Option<DeviceName> {
    let parsed = text.parse::<DeviceName>();
    match &parsed {
        Ok(name) => check_round_trip(name),
        Err(error) if text.len() > MAX_NAME_BYTES => assert_eq!(error.kind(), ErrorKind::Limit),
        Err(error) => {
            let rest = error
                .message()
                .strip_prefix(&format!("device name {text:?}, byte "));
            let position = rest.and_then(|rest| rest.split_once(':')?.0.parse().ok());
            assert!(
                position.is_some_and(|at| text.is_char_boundary(at)),
                "{error}"
            );
        }
    }
    if text.len() + 2 <= MAX_NAME_BYTES {
        assert_eq!(
            format!(" {text}\n").parse().ok().as_ref(),
            parsed.as_ref().ok()
        );
    }
    parsed.ok()
}

fn check_round_trip(name: &DeviceName) {
    let mut text = name.to_string();
    if let (None, Some(index)) = (name.device_type(), name.index()) {
        text += &format!("/device:*:{index}");
    }
    // The canonical string can be longer than what was typed.
    if text.len() <= MAX_NAME_BYTES {
        assert_eq!(text.parse().as_ref(), Ok(name));
    }
}

fn check_merge(a: &DeviceName, b: &DeviceName) {
    let merged = a.merge(b, false).ok();
    assert_eq!(merged, b.merge(a, false).ok());
    assert_eq!(merged.is_some(), a.is_compatible(b));
    assert_eq!(merged.as_ref() == Some(b), a.is_specification(b));
    if let Some(merged) = merged {
        assert!(a.is_specification(&merged) && b.is_specification(&merged));
        assert_eq!(a.merge(b, true), Ok(merged));
    }
}

/// The picked text or the failure, among the names that a new cache accepts.
fn pick<'a>(texts: impl Iterator<Item = &'a str>, allow_mixing: bool) -> keel::Result<String> {
    let cache = DeviceCache::new();
    let mut set = DeviceSet::new(&cache);
    for text in texts {
        let parsed = text.parse().ok().filter(|_| !text.trim().is_empty());
        let id = cache.intern(text).ok();
        let device = id.map(|id| cache.get(id).unwrap());
        assert_eq!(device.map(|device| device.name()), parsed.as_ref());
        assert!(device.is_none_or(|device| device.text() == text));
        if let Some(id) = id {
            set.insert(id).unwrap();
        }
        assert_eq!(cache.len(), set.len(), "a refused name took an id");
    }
    Ok(cache.get(set.pick(allow_mixing)?)?.text().to_owned())
}
