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

#[inline(always)]
fn word_length(bytes: &[u8], place: Place) -> usize {
    const EACH_BYTE: u64 = u64::from_ne_bytes([1; 8]);
    let mut length = 0;
    loop {
        // Keys are most of a string. Their letters and `_` all come after `]`, the last of the
        // marks, so they can be passed eight at a time.
        while let (Place::Key, Some(&chunk)) = (place, bytes[length..].first_chunk()) {
            let chunk = u64::from_le_bytes(chunk);
            let borrows = chunk.wrapping_sub(EACH_BYTE * u64::from(b']' + 1));
            let up_to_marks = borrows & !chunk & (EACH_BYTE << 7);
            if up_to_marks != 0 {
                length += up_to_marks.trailing_zeros() as usize / 8;
                break;
            }
            length += 8;
        }
        match bytes.get(length) {
            Some(&byte) if ENDS_WORD[usize::from(byte)] & place as u8 == 0 => length += 1,
            _ => return length,
        }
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
        let length = word_length(rest.as_bytes(), place);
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
