//! What each entry means. Tokens are respelled on the way, so that hooks see the canonical form.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::hooks::Hooks;
use super::keys::{Backend, Ends, IntegerKey, Key, Kind, Least};
use super::numbers::{self, MIB, Reserve};
use super::rounding::SLOTS;
use super::scan::{Entries, scan};
use super::tokens::{A_BOOLEAN, Token, TokenList, shorten};
use super::values::{Values, Word};
use crate::error::{Error, Result, error};
use crate::sys::cancellation;
use crate::text::parse_bool;

const MAX_MIB: u64 = u64::MAX / MIB;
const MAX_REGISTER_THREADS: u64 = 128;

/// Decides whether an unknown key or a bad reserve fails the parse; PyTorch can live with both.
pub(super) type Tolerate<'t> = dyn FnMut(Error) -> Result<()> + 't;

/// Lays `text` over `values` and fills `tokens`. After an error neither is of any use.
pub(super) fn parse<'a>(
    text: &'a str,
    hooks: &'a Hooks,
    values: &mut Values,
    tokens: &mut TokenList<'a>,
    tolerate: &mut Tolerate<'_>,
) -> Result<()> {
    let mut entries = Entries::new();
    scan(text, hooks, tokens, &mut entries)?;
    let tokens = tokens.as_mut_slice();
    for entry in &entries {
        match entry.key {
            Some(key) if key.goes_first => set(key, &mut tokens[entry.value()], values, tolerate)?,
            Some(_) => {}
            None => match hooks.find_key(tokens[entry.start].text) {
                Some(name) => {
                    tokens[entry.start].text = name;
                    respell_for_hook(name, &mut tokens[entry.value()]);
                }
                None => tolerate(unknown_key(tokens[entry.start], hooks))?,
            },
        }
    }
    values.reset_unkept();
    for entry in &entries {
        if let Some(key) = entry.key.filter(|key| !key.goes_first) {
            set(key, &mut tokens[entry.value()], values, tolerate)?;
        }
    }
    values.last_applied = text.to_owned();
    Ok(())
}

/// `value` is one word or a whole list. No reader takes `[`, so a misplaced list is refused too.
#[inline(always)]
fn set(
    key: &Key,
    value: &mut [Token<'_>],
    values: &mut Values,
    tolerate: &mut Tolerate<'_>,
) -> Result<()> {
    let token = value[0];
    let refuse = |expected: &dyn Display| token.refuse(key.name, expected);
    match key.kind {
        Kind::Size(place, least) => {
            let (least, why) = match least {
                Least::Mib(least) => (least, ""),
                Least::LargeSegment => (
                    values[IntegerKey::LargeSegmentSize] / MIB,
                    " (large_segment_size_mb)",
                ),
            };
            let size = respell(&mut value[0], numbers::mebibytes, |size| size >= least);
            let size = size.ok_or_else(|| {
                refuse(&format_args!(
                    "a whole number of MiB from {least}{why} to 2^64 - 1"
                ))
            })?;
            values[place] = size.min(MAX_MIB) * MIB;
        }
        Kind::Threads => {
            let is_valid = |n: u64| n.is_power_of_two() && n <= MAX_REGISTER_THREADS;
            values[IntegerKey::PinnedNumRegisterThreads] =
                respell(&mut value[0], numbers::integer, is_valid).ok_or_else(|| {
                    refuse(&format_args!(
                        "a power of two from 1 to {MAX_REGISTER_THREADS}"
                    ))
                })?;
        }
        Kind::Bool(place) => {
            let is_on = parse_bool(token.text).ok_or_else(|| refuse(&A_BOOLEAN))?;
            value[0].text = spell_bool(is_on);
            values[place] = is_on.into();
        }
        Kind::Share(place, ends) => {
            let share = numbers::float(token.text);
            let share = match ends {
                Ends::Excluded => share
                    .filter(|&share| share > 0.0 && share < 1.0)
                    .ok_or_else(|| refuse(&"a number above 0 and below 1")),
                Ends::Included => share
                    .filter(|share| (0.0..=1.0).contains(share))
                    .ok_or_else(|| refuse(&"a number from 0 to 1")),
            };
            values[place] = share?.to_bits();
        }
        Kind::Divisions if token.text == "[" => set_divisions(key, value, values.divisions_mut())?,
        Kind::Divisions => {
            let divisions = respell(&mut value[0], numbers::integer, u64::is_power_of_two)
                .ok_or_else(|| refuse(&"a power of two, or a list such as [256:1,512:2,>:4]"))?;
            values.divisions_mut().fill(divisions);
        }
        Kind::Backend => {
            let backend = Backend::from_name(token.text)
                .ok_or_else(|| refuse(&"native, cudaMallocAsync or hipMallocAsync"))?;
            value[0].text = backend.name();
            values[Word::BACKEND] = backend as u64;
        }
        Kind::Reserve => values.reserve = read_reserve(key, token, tolerate)?.or(values.reserve),
        Kind::ClassReserves if token.text == "[" => {
            values.class_reserves = read_class_reserves(key, value, tolerate)?;
        }
        Kind::ClassReserves => return Err(refuse(&"a list such as [decode:0.25,prefill:40G]")),
    }
    Ok(())
}

fn set_divisions(key: &Key, list: &mut [Token<'_>], table: &mut [u64]) -> Result<()> {
    let mut latest_slot = None;
    for_each_pair(key, list, "MiB:divisions", |bound, divisions| {
        let slots = if bound.text == ">" {
            latest_slot.unwrap_or(0) + 1..SLOTS
        } else {
            let bound = respell(bound, numbers::mebibytes, u64::is_power_of_two)
                .ok_or_else(|| bound.refuse(key.name, "'>' or a power of two of MiB"))?;
            let slot = (bound.ilog2() as usize).min(SLOTS - 1);
            // Only the first bound reaches down to the lower slots.
            latest_slot.replace(slot).map_or(0, |_| slot)..slot + 1
        };
        let divisions = respell(divisions, numbers::integer, |n| {
            n == 0 || n.is_power_of_two()
        })
        .ok_or_else(|| divisions.refuse(key.name, "0 or a power of two"))?;
        table[slots].fill(divisions);
        Ok(())
    })
}

fn read_class_reserves(
    key: &Key,
    list: &mut [Token<'_>],
    tolerate: &mut Tolerate<'_>,
) -> Result<String> {
    let mut by_name = BTreeMap::new();
    for_each_pair(key, list, "class:reserve", |class, reserve| {
        // PyTorch would close up a space, and so name another class.
        if class.text.contains(char::is_whitespace) {
            return Err(class.refuse(key.name, "a class name without spaces"));
        }
        by_name.extend(read_reserve(key, *reserve, tolerate)?.map(|read| (class.text, read)));
        Ok(())
    })?;
    let items = by_name.iter().map(|(name, size)| format!("{name}:{size}"));
    Ok(items.collect::<Vec<_>>().join(","))
}

fn read_reserve(
    key: &Key,
    token: Token<'_>,
    tolerate: &mut Tolerate<'_>,
) -> Result<Option<Reserve>> {
    let reserve = Reserve::read(token.text);
    if reserve.is_none() {
        let expected = "a share of the device's memory (0.5) or GiB (40G), above 0";
        tolerate(token.refuse(key.name, expected))?;
    }
    Ok(reserve)
}

/// Visits the items of `[a:b,c:d]`.
fn for_each_pair<'a>(
    key: &Key,
    list: &mut [Token<'a>],
    form: &str,
    mut visit: impl FnMut(&mut Token<'a>, &mut Token<'a>) -> Result<()>,
) -> Result<()> {
    // Each item is taken with the `,` or `]` after it.
    for item in list[1..].chunks_mut(4) {
        match item {
            [_close] => {}
            [left, colon, right, end] if colon.text == ":" && end.text != ":" => {
                visit(left, right)?
            }
            [_, colon, right, _]
                if colon.text == ":"
                    && let Some(next) = right.last_word() =>
            {
                return Err(next.refuse(key.name, "',' between items"));
            }
            _ => {
                let stray = if item[1].text == ":" {
                    item[3]
                } else {
                    item[1]
                };
                return Err(stray.refuse(key.name, format_args!("items of the form {form}")));
            }
        }
    }
    Ok(())
}

/// Only the hook knows its key's type, so only spellings that cannot mean anything else change.
fn respell_for_hook(key: &str, value: &mut [Token<'_>]) {
    for token in value {
        if let Some(boolean) = ["True", "False"]
            .into_iter()
            .find(|boolean| token.text.eq_ignore_ascii_case(boolean))
        {
            token.text = boolean;
        } else if key.ends_with("_mb") {
            respell(token, numbers::mebibytes, |_| true);
        }
    }
}

/// Reads a number and, if it is valid, leaves its plain digits in the token.
#[inline(always)]
fn respell<'a>(
    token: &mut Token<'a>,
    read: impl FnOnce(&'a str) -> Option<(u64, &'a str)>,
    is_valid: impl FnOnce(u64) -> bool,
) -> Option<u64> {
    let (value, digits) = read(token.text).filter(|&(value, _)| is_valid(value))?;
    token.text = digits;
    Some(value)
}

pub(super) fn spell_bool(is_on: bool) -> &'static str {
    if is_on { "True" } else { "False" }
}

#[cold]
fn unknown_key(key: Token<'_>, hooks: &Hooks) -> Error {
    // A getter can get here, and seeding the hash table below is a cancellation point.
    let _deferral = cancellation::defer();
    let typed = shorten(key.text);
    let lower = typed.to_ascii_lowercase();
    let nearest = hooks
        .known_keys()
        .into_iter()
        .map(|known| (strsim::sorensen_dice(&lower, known), known))
        .filter(|&(likeness, _)| likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = nearest.map_or(String::new(), |(_, key)| format!("; did you mean {key}?"));
    error!(NotFound, "unknown key {typed:?} at byte {}{hint}", key.at)
}
