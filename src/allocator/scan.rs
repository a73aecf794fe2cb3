//! The grammar of a settings string.
//!
//! An entry is a key, `:` or `=`, and then a word or a list. Entries are separated by `,` or `;`.
//! Padding, empty entries and quotes around the whole string are dropped.

use super::hooks::Hooks;
use super::keys::Key;
use super::tokens::Token;
use crate::error::Result;
use crate::text::unquote;

const ENDS_OF_KEY: [char; 6] = [',', ':', '[', ']', ';', '='];
const ENDS_OF_VALUE: [char; 5] = [',', ':', '[', ']', ';'];
const ENDS_OF_ITEM: [char; 4] = [',', ':', '[', ']'];

const A_COMMA: &str = "',' after the value";

/// An entry whose form is right, but whose value has not been checked.
pub(super) struct RawEntry<'a> {
    pub(super) built_in: Option<Key>,
    /// The key, its colon, and then the value. A built-in key has its canonical name.
    pub(super) tokens: Vec<Token<'a>>,
}

pub(super) fn scan<'a>(text: &'a str, hooks: &Hooks) -> Result<Vec<RawEntry<'a>>> {
    let rest = Token::new(text, 0).part(unquote(text));
    let (mut scanner, mut entries) = (Scanner { rest }, Vec::new());
    while !scanner.rest.text.is_empty() {
        if scanner.take([',', ';']).is_none() {
            entries.push(scanner.entry(hooks)?);
        }
    }
    Ok(entries)
}

struct Scanner<'a> {
    /// The text that has not been read yet. It never starts with padding.
    rest: Token<'a>,
}

impl<'a> Scanner<'a> {
    fn entry(&mut self, hooks: &Hooks) -> Result<RawEntry<'a>> {
        let mut key = self.word(ENDS_OF_KEY, "allocator settings", "a key")?;
        let Some(mut colon) = self.take([':', '=']) else {
            return Err(self.rest.refuse(key.text, "':' and a value"));
        };
        let built_in = Key::find(key.text);
        key.text = built_in.map_or(key.text, |known| known.name());
        colon.text = ":";
        let tokens = if let Some(open) = self.take(['[']) {
            self.rest_of_list(key.text, vec![key, colon, open])?
        } else {
            let value = self.word(ENDS_OF_VALUE, key.text, "a value")?;
            // A hook's value may be any text, such as `-O2 -DN=1`, so only known keys count there.
            let is_key = |word: &str| built_in.is_some() || hooks.find(word).is_some();
            if let Some(next_key) = self.key_inside(value, is_key) {
                return Err(next_key.refuse(key.text, A_COMMA));
            }
            vec![key, colon, value]
        };
        if !self.rest.text.is_empty() && self.take([',', ';']).is_none() {
            return Err(self.rest.refuse(key.text, A_COMMA));
        }
        Ok(RawEntry { built_in, tokens })
    }

    /// Adds a list's items and its `]` to `entry`. An item is one or more words joined by `:`.
    fn rest_of_list(&mut self, key: &str, mut entry: Vec<Token<'a>>) -> Result<Vec<Token<'a>>> {
        let is_at_close = |scanner: &Self| scanner.rest.text.starts_with(']');
        while !is_at_close(self) {
            entry.push(self.word(ENDS_OF_ITEM, key, "an item or ']'")?);
            while let Some(colon) = self.take([':']) {
                entry.extend([colon, self.word(ENDS_OF_ITEM, key, "a value")?]);
            }
            let has_comma = self.take([',']).is_some();
            if is_at_close(self) {
                break;
            } else if !has_comma {
                return Err(self.rest.refuse(key, "',' or ']'"));
            }
            entry.push(Token::new(",", self.rest.at));
        }
        entry.extend(self.take([']']));
        Ok(entry)
    }

    /// Finds the next entry's key in a `value` that lacks its comma, as in `a:1 b:2` or `a=1 b=2`.
    fn key_inside(&self, value: Token<'a>, is_key: impl Fn(&str) -> bool) -> Option<Token<'a>> {
        let before_equals = (value.text.split_inclusive('='))
            .filter_map(|part| value.part(part.strip_suffix('=')?.trim_end()).last_word())
            .find(|word| is_key(word.text));
        let is_before_colon = self.rest.text.starts_with(':');
        before_equals.or_else(|| is_before_colon.then(|| value.last_word())?)
    }

    /// Reads up to the first of `ends`. Spaces inside a word stay, so `64 128` is not a number.
    fn word<const N: usize>(
        &mut self,
        ends: [char; N],
        key: &str,
        expected: &str,
    ) -> Result<Token<'a>> {
        let text = self.rest.text;
        match text.find(ends).unwrap_or(text.len()) {
            0 => Err(self.rest.refuse(key, expected)),
            length => Ok(self.advance(length)),
        }
    }

    /// Reads the next character if it is one of `marks`.
    fn take<const N: usize>(&mut self, marks: [char; N]) -> Option<Token<'a>> {
        self.rest.text.starts_with(marks).then(|| self.advance(1))
    }

    /// Reads `length` bytes as one token, and skips the padding after it.
    fn advance(&mut self, length: usize) -> Token<'a> {
        let (head, tail) = self.rest.text.split_at(length);
        let token = self.rest.part(head.trim_end());
        self.rest = self.rest.part(tail.trim_start());
        token
    }
}
