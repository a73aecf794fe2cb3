//! Text as people type it into shells, `.env` files and job scripts.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Error, Result, error};

/// The longest name of anything, in bytes.
pub(crate) const MAX_NAME_BYTES: usize = 4 << 10;

/// The longest settings string, in bytes.
pub(crate) const MAX_SETTINGS_BYTES: usize = 64 << 10;

/// Refuses `text` if it is longer than `limit` bytes.
#[inline]
pub(crate) fn check_length(text: &[u8], what: &str, limit: usize) -> Result<()> {
    if text.len() > limit {
        return Err(too_long(what, limit));
    }
    Ok(())
}

#[cold]
#[inline(never)]
fn too_long(what: &str, limit: usize) -> Error {
    error!(Limit, "{what} is longer than the limit of {limit} bytes")
}

/// Strips padding and one pair of quotes, which Windows' `set` and Docker's env files both keep.
pub(crate) fn unquote(text: &str) -> &str {
    let text = text.trim();
    ['"', '\'']
        .into_iter()
        .find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .map_or(text, str::trim)
}

/// Reads a boolean in any of its usual spellings and in any letter case.
pub(crate) fn parse_bool(text: &str) -> Option<bool> {
    let among = |words: [&str; 6]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if among(["1", "true", "t", "yes", "y", "on"]) {
        Some(true)
    } else if among(["0", "false", "f", "no", "n", "off"]) {
        Some(false)
    } else {
        None
    }
}

/// An environment variable's value, unquoted; blank counts as unset.
pub(crate) fn env_value(name: &str) -> Option<String> {
    let raw = std::env::var_os(name)?;
    Some(unquote(&raw.to_string_lossy()).to_owned()).filter(|value| !value.is_empty())
}

/// Reads an environment variable with `parse`. A bad value has no caller to tell, so it gets one
/// line on stderr that says what is `accepted`, and counts as unset.
pub(crate) fn env_parsed<T>(
    name: &str,
    accepted: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Option<T> {
    let value = env_value(name)?;
    let parsed = parse(&value);
    if parsed.is_none() && is_first_complaint(name, &value) {
        crate::sys::log(format_args!(
            "ignoring {name}={value:?}: expected {accepted}"
        ));
    }
    parsed
}

/// Each new pool reads its variables again, and must not repeat the warning.
fn is_first_complaint(name: &str, value: &str) -> bool {
    static MADE: [AtomicU64; 32] = [const { AtomicU64::new(0) }; 32];
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((name, value)) | 1;
    let mut claims = MADE
        .iter()
        .map(|slot| slot.compare_exchange(0, key, Relaxed, Relaxed));
    claims.find(|&claim| claim.is_ok() || claim == Err(key)) != Some(Err(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unquote_strips_padding_and_one_matching_pair() {
        assert_eq!(unquote(" \" 4 \"\r\n"), "4");
        assert_eq!(unquote("'4'"), "4");
        assert_eq!(unquote("\"4'"), "\"4'");
        assert_eq!(unquote("\""), "\"");
        assert_eq!(unquote("''4''"), "'4'");
    }

    #[test]
    fn booleans_read_in_any_case() {
        assert_eq!(parse_bool("False"), Some(false));
        assert_eq!(parse_bool("ON"), Some(true));
        assert_eq!(parse_bool("2"), None);
    }
}
