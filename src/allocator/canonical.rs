//! The canonical spelling of settings, which PyTorch accepts and hooks are given.

use super::hooks::Hooks;
use super::keys::{Backend, IntegerKey, KEYS, Key};
use super::numbers::{MIB, plain_digits, spell_float};
use super::scan::RawEntry;
use super::tokens::{Token, Tokens};
use super::values::Values;
use crate::text::parse_bool;

/// The tokens that hooks are given for `entries`, which must have been accepted.
pub(super) fn tokens<'a>(entries: Vec<RawEntry<'a>>, hooks: &'a Hooks) -> Tokens<'a> {
    Tokens::join(entries.into_iter().map(|entry| respell(entry, hooks)))
}

fn respell<'a>(entry: RawEntry<'a>, hooks: &'a Hooks) -> Vec<Token<'a>> {
    let mut tokens = entry.tokens;
    let name = hooks.find(tokens[0].text).unwrap_or(tokens[0].text);
    tokens[0].text = name;
    for token in &mut tokens[2..] {
        let word = token.text;
        let respelled = match entry.built_in {
            Some(Key::Size(_) | Key::Threads | Key::Divisions) => plain_digits(word),
            Some(Key::Bool(_)) => parse_bool(word).map(spell_bool),
            Some(Key::Backend) => Backend::from_name(word).map(Backend::name),
            Some(Key::Share(_) | Key::Reserve | Key::ClassReserves) => None,
            // Only a hook knows its key's type, so a word changes only if its meaning is clear.
            None if word.eq_ignore_ascii_case("True") => Some("True"),
            None if word.eq_ignore_ascii_case("False") => Some("False"),
            None => plain_digits(word).filter(|_| name.ends_with("_mb")),
        };
        token.text = respelled.unwrap_or(word);
    }
    tokens
}

/// The entries that turn the defaults into `values`, in a fixed order.
pub(super) fn spell(values: &Values) -> String {
    let mut if_omitted = Values::default();
    let mut entries = Vec::new();
    for &(name, key) in KEYS.iter().filter(|(name, key)| *name == key.name()) {
        let value = spell_value(key, values);
        if value != spell_value(key, &if_omitted) {
            entries.push(format!("{name}:{value}"));
        }
        if key == Key::LARGE_SEGMENT {
            let index = IntegerKey::LargeSegmentSize as usize;
            if_omitted.integers[index] = values.integers[index];
            if_omitted.reset_per_string_keys();
        }
    }
    entries.join(",")
}

/// "No limit" and "not set" are spelled as nothing. They are defaults, so they are never printed.
fn spell_value(key: Key, values: &Values) -> String {
    match key {
        Key::Size(key) if values.integers[key as usize] == u64::MAX => String::new(),
        Key::Size(key) => (values.integers[key as usize] / MIB).to_string(),
        Key::Threads => values.integers[IntegerKey::PinnedNumRegisterThreads as usize].to_string(),
        Key::Bool(key) => spell_bool(values.booleans[key as usize]).to_owned(),
        Key::Share(key) => spell_float(values.floats[key as usize]),
        Key::Divisions => spell_divisions(&values.divisions),
        Key::Backend => values.backend.name().to_owned(),
        Key::Reserve => values.reserve.map_or(String::new(), |it| it.to_string()),
        Key::ClassReserves => format!("[{}]", values.class_reserves),
    }
}

fn spell_bool(is_on: bool) -> &'static str {
    if is_on { "True" } else { "False" }
}

fn spell_divisions(table: &[u64]) -> String {
    let (low, high) = (table[0], table[table.len() - 1]);
    let Some(after_low) = table.iter().position(|&divisions| divisions != low) else {
        return low.to_string();
    };
    let before_high = table.iter().rposition(|&divisions| divisions != high);
    let (first, last) = (after_low - 1, before_high.unwrap_or_default());
    // The first bound covers the slots below it, `>` covers those above the last, and gaps are 0.
    let mut items: Vec<_> = (first..=last)
        .filter(|&slot| slot == first || table[slot] != 0 || (slot == last && high != 0))
        .map(|slot| format!("{}:{}", 1 << slot, table[slot]))
        .collect();
    if high != 0 {
        items.push(format!(">:{high}"));
    }
    format!("[{}]", items.join(","))
}
