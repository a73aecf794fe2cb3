//! What each entry of a settings string means.

use std::collections::BTreeMap;

use super::hooks::Hooks;
use super::keys::{Backend, FloatKey, IntegerKey, Key};
use super::numbers::{self, MIB, Reserve};
use super::rounding::SLOTS;
use super::scan::{RawEntry, scan};
use super::tokens::{A_BOOLEAN, Token, shorten};
use super::values::Values;
use crate::error::{Error, Result, error};
use crate::sys::cancellation;
use crate::text::parse_bool;

/// Is given the error for an unknown key or a bad reserve, both of which PyTorch only skips. It
/// returns the error to stop the parse, or `Ok` to skip that part of the string.
pub(super) type Tolerate<'t> = dyn FnMut(Error) -> Result<()> + 't;

/// Applies `text` to `values`, and gives its entries. An error may leave `values` half changed.
pub(super) fn parse<'a>(
    text: &'a str,
    hooks: &Hooks,
    values: &mut Values,
    tolerate: &mut Tolerate,
) -> Result<Vec<RawEntry<'a>>> {
    let entries = scan(text, hooks)?;
    for RawEntry { built_in, tokens } in &entries {
        match *built_in {
            Some(Key::LARGE_SEGMENT) => set(Key::LARGE_SEGMENT, tokens, values, tolerate)?,
            None if hooks.find(tokens[0].text).is_none() => {
                tolerate(unknown_key(tokens[0], hooks))?
            }
            _ => {}
        }
    }
    values.reset_per_string_keys();
    for RawEntry { built_in, tokens } in &entries {
        if let Some(key) = built_in.filter(|&key| key != Key::LARGE_SEGMENT) {
            set(key, tokens, values, tolerate)?;
        }
    }
    values.last_applied = text.to_owned();
    Ok(entries)
}

/// The value is one word or a whole list. A key that takes a word refuses a list at its `[`.
fn set(key: Key, entry: &[Token], values: &mut Values, tolerate: &mut Tolerate) -> Result<()> {
    let (name, value) = (entry[0].text, &entry[2..]);
    let word = value[0].text;
    let refuse = |expected: &str| value[0].refuse(name, expected);
    match key {
        Key::Size(key) => {
            let (least, why) = least_mebibytes(key, values);
            let expected = || format!("a whole number of MiB from {least}{why} to 2^64 - 1");
            let size = numbers::mebibytes(word).filter(|&size| size >= least);
            let size = size.ok_or_else(|| refuse(&expected()))?;
            values.integers[key as usize] = size.min(u64::MAX / MIB) * MIB;
        }
        Key::Threads => {
            values.integers[IntegerKey::PinnedNumRegisterThreads as usize] = numbers::integer(word)
                .filter(|&threads| threads.is_power_of_two() && threads <= 128)
                .ok_or_else(|| refuse("a power of two from 1 to 128"))?;
        }
        Key::Bool(key) => {
            values.booleans[key as usize] = parse_bool(word).ok_or_else(|| refuse(A_BOOLEAN))?;
        }
        Key::Share(key @ FloatKey::GarbageCollectionThreshold) => {
            values.floats[key as usize] = numbers::float(word)
                .filter(|&share| share > 0.0 && share < 1.0)
                .ok_or_else(|| refuse("a number above 0 and below 1"))?;
        }
        Key::Share(key @ FloatKey::PerProcessMemoryFraction) => {
            values.floats[key as usize] = numbers::float(word)
                .filter(|share| (0.0..=1.0).contains(share))
                .ok_or_else(|| refuse("a number from 0 to 1"))?;
        }
        Key::Divisions if word == "[" => set_divisions(name, value, &mut values.divisions)?,
        Key::Divisions => {
            let divisions = numbers::integer(word)
                .filter(|divisions| divisions.is_power_of_two())
                .ok_or_else(|| refuse("a power of two, or a list such as [256:1,512:2,>:4]"))?;
            values.divisions.fill(divisions);
        }
        Key::Backend => {
            values.backend = Backend::from_name(word)
                .ok_or_else(|| refuse("native, cudaMallocAsync or hipMallocAsync"))?;
        }
        Key::Reserve => values.reserve = reserve(name, value[0], tolerate)?.or(values.reserve),
        Key::ClassReserves if word == "[" => {
            values.class_reserves = class_reserves(name, value, tolerate)?;
        }
        Key::ClassReserves => return Err(refuse("a list such as [decode:0.25,prefill:40G]")),
    }
    Ok(())
}

/// The smallest size that `key` accepts, and what a message says about where that comes from.
fn least_mebibytes(key: IntegerKey, values: &Values) -> (u64, &'static str) {
    match key {
        IntegerKey::LargeSegmentSize => (11, ""),
        IntegerKey::MaxSplitSize | IntegerKey::MaxNonSplitRoundingSize => {
            let large_segment = values.integers[IntegerKey::LargeSegmentSize as usize];
            (large_segment / MIB, " (large_segment_size_mb)")
        }
        IntegerKey::PinnedReserveSegmentSize => (1, ""),
        _ => (0, ""),
    }
}

fn set_divisions(key: &str, list: &[Token], table: &mut [u64]) -> Result<()> {
    let mut latest_slot = None;
    for item in items(list) {
        let (bound, divisions) = pair(key, item, "MiB:divisions")?;
        let slots = if bound.text == ">" {
            latest_slot.unwrap_or(0) + 1..SLOTS
        } else {
            let mebibytes = numbers::mebibytes(bound.text)
                .filter(|mebibytes| mebibytes.is_power_of_two())
                .ok_or_else(|| bound.refuse(key, "'>' or a power of two of MiB"))?;
            let slot = (mebibytes.ilog2() as usize).min(SLOTS - 1);
            // The first bound also sets all the slots below its own.
            latest_slot.replace(slot).map_or(0, |_| slot)..slot + 1
        };
        let divisions = numbers::integer(divisions.text)
            .filter(|&divisions| divisions == 0 || divisions.is_power_of_two())
            .ok_or_else(|| divisions.refuse(key, "0 or a power of two"))?;
        table[slots].fill(divisions);
    }
    Ok(())
}

fn class_reserves(key: &str, list: &[Token], tolerate: &mut Tolerate) -> Result<String> {
    let mut by_name = BTreeMap::new();
    for item in items(list) {
        let (class, size) = pair(key, item, "class:reserve")?;
        // PyTorch would remove the space, and so name a different class.
        if class.text.contains(char::is_whitespace) {
            return Err(class.refuse(key, "a class name without spaces"));
        }
        by_name.extend(reserve(key, size, tolerate)?.map(|size| (class.text, size)));
    }
    let items = by_name.iter().map(|(name, size)| format!("{name}:{size}"));
    Ok(items.collect::<Vec<_>>().join(","))
}

fn reserve(key: &str, token: Token, tolerate: &mut Tolerate) -> Result<Option<Reserve>> {
    let reserve = Reserve::read(token.text);
    if reserve.is_none() {
        let expected = "a share of the device's memory (0.5) or GiB (40G), above 0";
        tolerate(token.refuse(key, expected))?;
    }
    Ok(reserve)
}

/// The items of a list, each with the `,` or `]` that ends it.
fn items<'t, 'a>(list: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    let items = list[1..].split_inclusive(|token| token.text == ",");
    items.filter(|item| item[0].text != "]")
}

/// The two sides of an item such as `a:b`.
fn pair<'a>(key: &str, item: &[Token<'a>], form: &str) -> Result<(Token<'a>, Token<'a>)> {
    let refuse = |stray: Token| stray.refuse(key, format_args!("items of the form {form}"));
    match *item {
        [left, _colon, right, _end] => Ok((left, right)),
        [_, _, right, second_colon, ..] => Err(match right.last_word() {
            Some(next_item) => next_item.refuse(key, "',' between items"),
            None => refuse(second_colon),
        }),
        _ => Err(refuse(item[1])),
    }
}

fn unknown_key(key: Token, hooks: &Hooks) -> Error {
    // A getter can get here, and `strsim` seeds a hash table, which is a cancellation point.
    let _deferral = cancellation::defer();
    let typed = shorten(key.text);
    let lower = typed.to_ascii_lowercase();
    let nearest = (hooks.known_keys())
        .map(|known| (strsim::sorensen_dice(&lower, known), known))
        .filter(|&(likeness, _)| likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = nearest.map_or(String::new(), |(_, key)| format!("; did you mean {key}?"));
    error!(NotFound, "unknown key {typed:?} at byte {}{hint}", key.at)
}
