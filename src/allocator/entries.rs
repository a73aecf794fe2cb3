//! Hooks that are given their own keys, with their values.

use std::fmt::Display;

use crossbeam_utils::atomic::AtomicCell;

use super::hooks::Hook;
use super::numbers;
use super::tokens::{A_BOOLEAN, A_FLOAT, AN_INTEGER, Token, Tokens};
use crate::error::{Error, Result};
use crate::sys::memory;
use crate::text::parse_bool;

/// One use of a back end's key, or an item of its value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry<'a> {
    /// The key as it was registered. An item has the key of its list.
    pub key: &'a str,
    /// The value without padding, such as `64`, `[a,b:1]`, or `b:1` for an item.
    pub value: String,
    /// The byte of the applied string where the value starts.
    pub offset: usize,
    /// Whether the value is a list, which may be empty.
    pub is_list: bool,
    /// A list's items, or the parts of an item such as `b:1`. A single word has none.
    pub items: Vec<Entry<'a>>,
}

impl<'a> Entry<'a> {
    fn new(key: &'a str, value: &[Token<'_>]) -> Self {
        let (inner, mark) = match value {
            [open, inner @ .., _close] if open.text == "[" => (inner, ","),
            [_word] => (&[][..], ""),
            parts => (parts, ":"),
        };
        let items = inner.split(|token| token.text == mark);
        let items = items.filter(|item| !item.is_empty());
        Self {
            key,
            value: value.iter().map(|token| token.text).collect(),
            offset: value[0].at as usize,
            is_list: value[0].text == "[",
            items: items.map(|item| Self::new(key, item)).collect(),
        }
    }

    /// The value as a whole number.
    pub fn integer(&self) -> Result<u64> {
        numbers::integer(&self.value).ok_or_else(|| self.refuse(AN_INTEGER))
    }

    /// The value as a finite number.
    pub fn float(&self) -> Result<f64> {
        numbers::float(&self.value).ok_or_else(|| self.refuse(A_FLOAT))
    }

    /// The value as a boolean.
    pub fn boolean(&self) -> Result<bool> {
        parse_bool(&self.value).ok_or_else(|| self.refuse(A_BOOLEAN))
    }

    /// An error that gives the key, the value, its place and what was `expected` there.
    pub fn refuse(&self, expected: impl Display) -> Error {
        Token::new(&self.value, self.offset as u32).refuse(self.key, expected)
    }
}

/// The entries that have one of `keys`, in the order typed.
pub(crate) fn own_entries<'a>(tokens: &Tokens<'a>, keys: &[String]) -> Result<Vec<Entry<'a>>> {
    let own = || (tokens.entries()).filter(|entry| keys.iter().any(|key| key == entry[0].text));
    // The estimate includes the copy of the entries that a C hook is given.
    let bytes = own().flatten().map(|token| 512 + 8 * token.text.len());
    memory::check_room_for(bytes.sum())?;
    let entries = own().map(|entry| Entry::new(entry[0].text, &entry[2..]));
    Ok(entries.collect())
}

pub(super) struct KeyHook<T, P, C> {
    pub(super) keys: Vec<String>,
    pub(super) parse: P,
    pub(super) commit: C,
    /// The value is boxed so that the cell needs no lock, which a fork could leave held.
    pub(super) pending: AtomicCell<Option<Box<T>>>,
}

impl<T: Send, P, C> Hook for KeyHook<T, P, C>
where
    P: Fn(&[Entry<'_>]) -> Result<T> + Send + Sync,
    C: Fn(T) + Send + Sync,
{
    fn parse(&self, tokens: &Tokens<'_>) -> Result<()> {
        let parsed = (self.parse)(&own_entries(tokens, &self.keys)?)?;
        self.pending.store(Some(Box::new(parsed)));
        Ok(())
    }

    fn finish(&self, applied: bool) {
        if let Some(parsed) = self.pending.take().filter(|_| applied) {
            (self.commit)(*parsed);
        }
    }
}
