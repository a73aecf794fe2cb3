//! The tokens of a settings string, as hooks see them.

use std::fmt::Display;

use super::numbers;
use crate::error::{Error, Result, error};
use crate::text::parse_bool;

pub(super) const AN_INTEGER: &str = "a whole number from 0 to 2^64 - 1";
pub(super) const A_FLOAT: &str = "a number";
pub(super) const A_BOOLEAN: &str = "True or False";

/// A word or one of `,` `:` `[` `]`.
#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    /// The byte of the applied string where it starts. A string is at most 64 KiB long.
    pub(super) at: u32,
    pub(super) is_between_entries: bool,
}

impl<'a> Token<'a> {
    pub(super) fn new(text: &'a str, at: u32) -> Self {
        Self {
            text,
            at,
            is_between_entries: false,
        }
    }

    /// The token for `part`, which must be a slice of this token's text.
    pub(super) fn part(self, part: &'a str) -> Self {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        Self::new(part, self.at + offset as u32)
    }

    /// What follows the last white space inside this token, if it has any.
    pub(super) fn last_word(self) -> Option<Self> {
        Some(self.part(self.text.rsplit_once(char::is_whitespace)?.1))
    }

    /// The error for this token in the value of `key`.
    pub(super) fn refuse(self, key: &str, expected: impl Display) -> Error {
        let (key, at) = (shorten(key), self.at);
        let found = match self.text {
            "" => "where the string ends".to_owned(),
            text => format!("not {:?}", shorten(text)),
        };
        error!(Argument, "{key}: expected {expected} at byte {at}, {found}")
    }
}

/// As much of a word as belongs in a message.
pub(super) fn shorten(word: &str) -> String {
    match word.char_indices().nth(64) {
        Some((end, _)) => format!("{}...", &word[..end]),
        None => word.to_owned(),
    }
}

/// A well-formed settings string in canonical spelling. Each entry is a key, `:`, and then one word
/// or a flat list from `[` to `]`. A `,` stands between entries, and between the items of a list.
pub struct Tokens<'a>(Vec<Token<'a>>);

impl<'a> Tokens<'a> {
    /// How many tokens there are.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The token at `index`.
    pub fn text(&self, index: usize) -> Result<&'a str> {
        let count = self.count();
        let missing = || error!(Argument, "there is no token {index}; there are {count}");
        Ok(self.0.get(index).ok_or_else(missing)?.text)
    }

    /// The token at `index` as a whole number.
    pub fn integer(&self, index: usize) -> Result<u64> {
        numbers::integer(self.text(index)?).ok_or_else(|| self.refuse(index, AN_INTEGER))
    }

    /// The token at `index` as a finite number.
    pub fn float(&self, index: usize) -> Result<f64> {
        numbers::float(self.text(index)?).ok_or_else(|| self.refuse(index, A_FLOAT))
    }

    /// The token at `index` as a boolean.
    pub fn boolean(&self, index: usize) -> Result<bool> {
        parse_bool(self.text(index)?).ok_or_else(|| self.refuse(index, A_BOOLEAN))
    }

    /// Maps the index of a key to that of its entry's last token. The next key is two tokens later.
    pub fn skip_key(&self, index: usize) -> Result<usize> {
        let text = self.text(index)?;
        if !self.is_key(index) {
            let text = shorten(text);
            return Err(error!(Argument, "token {index}, {text:?}, is not a key"));
        }
        let comma = (index..self.count()).find(|&next| self.0[next].is_between_entries);
        Ok(comma.unwrap_or(self.count()) - 1)
    }

    fn is_key(&self, index: usize) -> bool {
        index == 0 || self.0[index - 1].is_between_entries
    }

    fn refuse(&self, index: usize, expected: &str) -> Error {
        let key = (0..=index).rfind(|&earlier| self.is_key(earlier));
        self.0[index].refuse(self.0[key.unwrap_or(0)].text, expected)
    }

    /// Puts a comma between each two of `entries`.
    pub(super) fn join(entries: impl Iterator<Item = Vec<Token<'a>>>) -> Self {
        let mut tokens = Vec::new();
        for entry in entries {
            if !tokens.is_empty() {
                tokens.push(Token {
                    is_between_entries: true,
                    ..Token::new(",", entry[0].at)
                });
            }
            tokens.extend(entry);
        }
        Self(tokens)
    }

    /// The tokens of each entry: its key, its colon, and then its value.
    pub(super) fn entries(&self) -> impl Iterator<Item = &[Token<'a>]> {
        let entries = self.0.split(|token| token.is_between_entries);
        entries.filter(|entry| !entry.is_empty())
    }
}
