//! Collects the tests that suites write in Rust, since `#[test]` needs Rust's own harness.

use std::collections::BTreeMap;

pub use macro_rules_attribute::apply;

pub struct RustTest {
    pub path: &'static str,
    pub body: fn(),
}

inventory::collect!(RustTest);

/// `#[apply(register)]` makes a function a test.
macro_rules! register {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        $(#[$attribute])*
        fn $name() $body

        inventory::submit!($crate::registry::RustTest {
            path: concat!(module_path!(), "::", stringify!($name)),
            body: $name,
        });
    };
}
pub(crate) use register;

/// The tests of `suite`, by their paths within its module.
pub fn tests_of(suite: &str) -> BTreeMap<String, fn()> {
    let prefix = format!("c_tests::{suite}::");
    inventory::iter::<RustTest>()
        .filter_map(|test| Some((test.path.strip_prefix(&prefix)?.to_owned(), test.body)))
        .collect()
}
