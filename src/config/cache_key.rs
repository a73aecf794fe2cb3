//! The marked options' values, as text that a cache can store.

use std::fmt;

use super::cell::Config;
use super::registry::for_each_option;
use super::value::Value;

/// The calling thread's effective value of each option that is
/// [`in_cache_key`](super::Definition::in_cache_key), one to a line in alphabetical order. Two keys
/// are the same text exactly when they have the same names, kinds and bits, in every release.
pub fn cache_key() -> String {
    cache_key_lines().to_string()
}

/// [`cache_key`], for a writer that can run out of memory.
pub(crate) fn cache_key_lines() -> impl fmt::Display {
    for_each_option(write_line)
}

/// A name has no white space and an escaped value no newline, so lines cannot run together.
fn write_line(f: &mut fmt::Formatter<'_>, option: &Config) -> fmt::Result {
    if !option.0.in_cache_key {
        return Ok(());
    }
    write!(f, "{} ", option.name().to_string_lossy())?;
    match option.get() {
        Value::Bool(value) => writeln!(f, "bool {value}"),
        Value::Int(value) => writeln!(f, "int {value}"),
        Value::Double(value) => writeln!(f, "double {:016x}", value.to_bits()),
        Value::String(text) => writeln!(f, "string \"{}\"", text.to_bytes().escape_ascii()),
        Value::Enum(index) => {
            let choice = option.choices()[index as usize].to_bytes();
            writeln!(f, "enum \"{}\"", choice.escape_ascii())
        }
        Value::Object(_) => unreachable!("an object cannot be marked"),
    }
}
