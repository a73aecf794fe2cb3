//! The grammar. It reads `=` after a key as `:` and `;` after a value as `,`, and drops padding,
//! empty entries and quotes around the whole.

use std::ops::Range;

use smallvec::SmallVec;

use super::keys::Key;
use super::tokens::{Token, Tokens};
use crate::error::Result;
use crate::text::unquote;

pub(super) struct Entry {
    /// The key, if it is a built-in one.
    pub(super) key: Option<&'static Key>,
    /// Where it lies among the tokens, from its key to the end of its value.
    pub(super) tokens: Range<usize>,
}

pub(super) type Entries = SmallVec<[Entry; 16]>;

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
        if scanner.tokens.count() > 0 {
            scanner.push(",");
        }
        entries.push(scanner.entry()?);
    }
}

struct Scanner<'a, 't> {
    text: &'a str,
    at: usize,
    tokens: &'t mut Tokens<'a>,
}

impl<'a> Scanner<'a, '_> {
    fn entry(&mut self) -> Result<Entry> {
        let first = self.tokens.count();
        let built_in = self.key()?;
        self.tokens.0[first].is_key = true;
        let key = self.tokens.0[first].text;
        if self.peek() == Some(b'[') {
            self.list(key)?;
        } else {
            self.word(Place::Value, key, "a value")?;
        }
        match self.peek() {
            None | Some(b',' | b';') => Ok(Entry {
                key: built_in,
                tokens: first..self.tokens.count(),
            }),
            _ => self.refuse(key, "',' after the value"),
        }
    }

    /// Takes a key and its colon.
    #[inline(always)]
    fn key(&mut self) -> Result<Option<&'static Key>> {
        // Keys are most of a string, and matching a clean one is quicker than finding its end.
        if let Some(key) = Key::at_start_of(&self.text.as_bytes()[self.at..]) {
            let colon = self.at + key.name.len();
            let both = [Token::new(key.name, self.at), Token::new(":", colon)];
            self.tokens.0.extend(both);
            self.at = colon + 1;
            return Ok(Some(key));
        }
        let index = self.tokens.count();
        let typed = self.word(Place::Key, "allocator settings", "a key")?;
        let key = Key::find(typed);
        self.tokens.0[index].text = key.map_or(typed, |key| key.name);
        match self.peek() {
            Some(b':' | b'=') => self.take(":"),
            _ => return self.refuse(typed, "':' and a value"),
        }
        Ok(key)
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
        let mut word = &rest[..length];
        if !word.as_bytes().last().is_some_and(u8::is_ascii_graphic) {
            word = word.trim_end();
        }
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
            self.skip_padding();
        }
        self.text.as_bytes().get(self.at).copied()
    }

    #[cold]
    fn skip_padding(&mut self) {
        self.at = self.text.len() - self.text[self.at..].trim_start().len();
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
