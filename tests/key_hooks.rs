//! Allocator hooks that are given their own keys, through the public API.

use std::sync::{Arc, mpsc};

use keel::allocator::Settings;

#[test]
fn a_hook_commits_its_own_entries_in_order() {
    let settings = Settings::new();
    let (sender, committed) = mpsc::channel();
    let registered = settings.register_keys(
        &["a", "b"],
        |entries| {
            let spelled = entries.iter().map(|e| format!("{}={}", e.key, e.value));
            Ok(spelled.collect::<Vec<_>>().join(" "))
        },
        move |seen| sender.send(seen).unwrap(),
    );
    registered.unwrap();
    for text in ["B = [x, y : 1]; backend:native, a:1, b:2", "backend:native"] {
        settings.apply(text).unwrap();
    }
    let committed: Vec<_> = committed.try_iter().collect();
    assert_eq!(committed, ["b=[x,y:1] a=1 b=2", ""]);
}

#[test]
fn a_later_refusal_drops_what_was_parsed() {
    let settings = Settings::new();
    let value = Arc::new(());
    let watched = Arc::downgrade(&value);
    let first = settings.register_keys(&["a"], move |_| Ok(value.clone()), |_| panic!());
    let second = settings.register_keys(&["b"], |own| own[0].boolean(), |_| panic!());
    first.and(second).unwrap();
    let error = settings.apply("a:1,b:2,expandable_segments:1").unwrap_err();
    assert_eq!(
        error.message(),
        "b: expected True or False at byte 6, not \"2\""
    );
    assert_eq!(watched.strong_count(), 1);
    assert_eq!(settings.to_string(), "");
}
