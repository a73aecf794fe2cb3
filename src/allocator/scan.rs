//! The grammar. It reads `=` after a key as `:` and `;` after a value as `,`, and drops padding,
//! empty entries and quotes around the whole.

use std::ops::Range;

use smallvec::SmallVec;

use super::tokens::{Token, Tokens};
use crate::error::Result;
use crate::text::unquote;

/// Where each entry lies among the tokens, from its key to the end of its value.
pub(super) type Entries = SmallVec<[Range<usize>; 16]>;

/// Where a word stands, which decides what ends it.
#[derive(Clone, Copy)]
enum Place {
    Key = 1,
    Value = 2,
    List = 4,
}

/// For each byte, the places where it ends a word.
static ENDS_WORD: [u8; 256] = {
    let everywhere = Place::Key as u8 | Place::Value as u8 | Place::List as u8;
    let mut table = [0; 256];
    table[b',' as usize] = everywhere;
    table[b':' as usize] = everywhere;
    table[b'[' as usize] = everywhere;
    table[b']' as usize] = everywhere;
    table[b';' as usize] = Place::Key as u8 | Place::Value as u8;
    table[b'=' as usize] = Place::Key as u8;
    table
};

/// Fills `tokens` from `text`, and `entries` with where each entry went.
pub(super) fn scan<'a>(
    text: &'a str,
    tokens: &mut Tokens<'a>,
    entries: &mut Entries,
) -> Result<()> {
    let inner = unquote(text);
    let at = inner.as_ptr().addr() - text.as_ptr().addr();
    let mut scanner = Scanner {
        text: &text[..at + inner.len()],
        at,
        tokens,
    };
    loop {
        while matches!(scanner.peek(), Some(b',' | b';')) {
            scanner.at += 1;
        }
        if scanner.peek().is_none() {
            return Ok(());
        }
        if !entries.is_empty() {
            scanner.push(",");
        }
        let first = scanner.tokens.count();
        scanner.entry()?;
        scanner.tokens.0[first].is_key = true;
        entries.push(first..scanner.tokens.count());
    }
}

struct Scanner<'a, 't> {
    text: &'a str,
    at: usize,
    tokens: &'t mut Tokens<'a>,
}

impl<'a> Scanner<'a, '_> {
    fn entry(&mut self) -> Result<()> {
        let key = self.word(Place::Key, "allocator settings", "a key")?;
        match self.peek() {
            Some(b':' | b'=') => self.take(":"),
            _ => return self.refuse(key, "':' and a value"),
        }
        if self.peek() == Some(b'[') {
            self.list(key)?;
        } else {
            self.word(Place::Value, key, "a value")?;
        }
        match self.peek() {
            None | Some(b',' | b';') => Ok(()),
            _ => self.refuse(key, "',' after the value"),
        }
    }

    fn list(&mut self, key: &str) -> Result<()> {
        self.take("[");
        while self.peek() != Some(b']') {
            if self.tokens.0.last().is_some_and(|last| last.text != "[") {
                self.push(",");
            }
            self.word(Place::List, key, "an item or ']'")?;
            while self.peek() == Some(b':') {
                self.take(":");
                self.word(Place::List, key, "a value")?;
            }
            match self.peek() {
                Some(b',') => self.at += 1,
                Some(b']') => {}
                _ => return self.refuse(key, "',' or ']'"),
            }
        }
        self.take("]");
        Ok(())
    }

    /// Spaces inside a word stay, so that `64 128` is no number.
    #[inline(always)]
    fn word(&mut self, place: Place, key: &str, expected: &str) -> Result<&'a str> {
        self.peek();
        let rest = &self.text[self.at..];
        let ends = |byte: u8| ENDS_WORD[usize::from(byte)] & place as u8 != 0;
        let length = rest.bytes().position(ends).unwrap_or(rest.len());
        let word = rest[..length].trim_end();
        if word.is_empty() {
            return self.refuse(key, expected);
        }
        self.push(word);
        self.at += length;
        Ok(word)
    }

    /// Moves to the next byte that is not padding.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        if !self.text.as_bytes().get(self.at)?.is_ascii_graphic() {
            self.at = self.text.len() - self.text[self.at..].trim_start().len();
        }
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline(always)]
    fn push(&mut self, text: &'a str) {
        self.tokens.0.push(Token::new(text, self.at));
    }

    #[inline(always)]
    fn take(&mut self, mark: &'static str) {
        self.push(mark);
        self.at += 1;
    }

    #[cold]
    fn refuse<T>(&self, key: &str, expected: &str) -> Result<T> {
        Err(Token::new(&self.text[self.at..], self.at).refuse(key, expected))
    }
}
