//! Reads device names: TensorFlow's grammar, and the other spellings that people type.

use std::fmt;
use std::str::FromStr;

use super::name::{DeviceName, Word};
use crate::error::{Error, Result, error};
use crate::text::{MAX_NAME_BYTES, check_length};

const KEYWORDS: [&str; 5] = ["job", "replica", "task", "device", "physical_device"];
const PART_FORMS: &str = "a part: /job:NAME, /replica:N, /task:N, /device:TYPE:N or /TYPE:N";

impl FromStr for DeviceName {
    type Err = Error;

    #[inline]
    fn from_str(text: &str) -> Result<Self> {
        check_length(text.as_bytes(), "the device name", MAX_NAME_BYTES)?;
        let unpadded = text.trim_end();
        let mut parser = Parser {
            text,
            rest: unpadded.trim_start().as_bytes(),
            trailing_space_start: unpadded.len(),
        };
        let mut name = Self::default();
        parser.eat(b"/");
        while !parser.rest.is_empty() {
            parser.part(&mut name)?;
            if !parser.eat(b"/") && !parser.rest.is_empty() {
                return Err(parser.expected("\"/\" or the end of the name"));
            }
        }
        Ok(name)
    }
}

struct Parser<'a> {
    text: &'a str,
    /// The unread bytes start at a character boundary, and stop at `trailing_space_start`.
    rest: &'a [u8],
    trailing_space_start: usize,
}

impl<'a> Parser<'a> {
    #[inline]
    fn part(&mut self, name: &mut DeviceName) -> Result<()> {
        let start = self.position();
        if self.eat(b"job:") {
            let job = self.word_or_star("a job name or *")?.map(Word::new);
            return self.assign(start, "job", &mut name.job, job);
        }
        if self.eat(b"replica:") {
            let replica = self.number_or_star()?;
            return self.assign(start, "replica", &mut name.replica, replica);
        }
        if self.eat(b"task:") {
            let task = self.number_or_star()?;
            return self.assign(start, "task", &mut name.task, task);
        }
        let has_keyword =
            self.eat(b"device:") || self.eat(b"device/") || self.eat(b"physical_device:");
        let device_type = if has_keyword {
            self.word_or_star("a device type or *")?
                .map(|word| Word::new(cpu_or_gpu(word).unwrap_or(word)))
        } else {
            Some(self.type_without_keyword()?)
        };
        let index = self.index()?;
        self.assign(start, "type", &mut name.device_type, device_type)?;
        self.assign(start, "index", &mut name.index, index)
    }

    /// Reads the type in a part such as `/gpu`, `cuda:0` or `/xla_cpu:0`.
    fn type_without_keyword(&mut self) -> Result<Word> {
        let start = self.position();
        let word = self.word(PART_FORMS)?;
        let cuda = word.eq_ignore_ascii_case(b"cuda").then_some(&b"GPU"[..]);
        if let Some(known) = cpu_or_gpu(word).or(cuda) {
            return Ok(Word::new(known));
        }
        // Any other word can be a type, with two exceptions. `/tsak:0` is probably a mistyped
        // keyword, and a word with no index, such as `/worker`, may not mean a device at all.
        if let Some(keyword) = resembled_keyword(word) {
            return Err(self.error_at(start, format_args!("did you mean \"{keyword}:\"?")));
        }
        if !self.rest.starts_with(b":") {
            return Err(self.error_at(start, format_args!("expected {PART_FORMS}")));
        }
        Ok(Word::new(word).into_uppercase())
    }

    #[inline]
    fn index(&mut self) -> Result<Option<i32>> {
        if !self.eat(b":") {
            return Ok(None);
        }
        self.rest = self.text[self.position()..self.trailing_space_start]
            .trim_start()
            .as_bytes();
        self.number_or_star()
    }

    /// A later part may repeat a field or fill it in, but not change or unset it.
    #[inline]
    fn assign<T: PartialEq + fmt::Display>(
        &self,
        start: usize,
        what: &str,
        field: &mut Option<T>,
        value: Option<T>,
    ) -> Result<()> {
        match field {
            None => *field = value,
            Some(earlier) if value.as_ref() == Some(earlier) => {}
            Some(earlier) => {
                let why = format_args!("this part contradicts the earlier {what}, {earlier}");
                return Err(self.error_at(start, why));
            }
        }
        Ok(())
    }

    #[inline]
    fn word_or_star(&mut self, what: &str) -> Result<Option<&'a [u8]>> {
        if self.eat(b"*") {
            return Ok(None);
        }
        self.word(what).map(Some)
    }

    #[inline]
    fn word(&mut self, what: &str) -> Result<&'a [u8]> {
        if !self.rest.first().is_some_and(u8::is_ascii_alphabetic) {
            return Err(self.expected(what));
        }
        Ok(self.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
    }

    #[inline]
    fn number_or_star(&mut self) -> Result<Option<i32>> {
        let start = self.position();
        let digits = self.take_while(|byte| byte.is_ascii_digit());
        if digits.is_empty() {
            return match self.eat(b"*") {
                true => Ok(None),
                false => Err(self.expected("digits or *")),
            };
        }
        let number = digits.iter().try_fold(0_i32, |number, digit| {
            number.checked_mul(10)?.checked_add((digit - b'0').into())
        });
        number
            .map(Some)
            .ok_or_else(|| self.error_at(start, format_args!("the number is above {}", i32::MAX)))
    }

    #[inline]
    fn eat<const N: usize>(&mut self, prefix: &[u8; N]) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    #[inline]
    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let count = self.rest.iter().take_while(|&&byte| wanted(byte)).count();
        let taken;
        (taken, self.rest) = self.rest.split_at(count);
        taken
    }

    fn position(&self) -> usize {
        self.trailing_space_start - self.rest.len()
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        let at = self.position();
        match self.text[at..self.trailing_space_start].chars().next() {
            Some(found) => self.error_at(at, format_args!("found {found:?}, expected {what}")),
            None => self.error_at(at, format_args!("the name ends, expected {what}")),
        }
    }

    #[cold]
    fn error_at(&self, position: usize, why: fmt::Arguments<'_>) -> Error {
        let text = self.text;
        error!(Argument, "device name {text:?}, byte {position}: {why}")
    }
}

/// `CPU` or `GPU`, if `word` is one of them in any letter case.
#[inline]
fn cpu_or_gpu(word: &[u8]) -> Option<&'static [u8]> {
    match word {
        [b'C' | b'c', b'P' | b'p', b'U' | b'u'] => Some(b"CPU"),
        [b'G' | b'g', b'P' | b'p', b'U' | b'u'] => Some(b"GPU"),
        _ => None,
    }
}

/// The keyword that is at most one typing mistake away from `word`, in any letter case.
fn resembled_keyword(word: &[u8]) -> Option<&'static str> {
    let word = String::from_utf8_lossy(word).to_ascii_lowercase();
    KEYWORDS.into_iter().find(|keyword| {
        keyword.len().abs_diff(word.len()) <= 1 && strsim::osa_distance(keyword, &word) <= 1
    })
}
