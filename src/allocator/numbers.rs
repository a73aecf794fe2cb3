//! Numbers, read whole: anything left over makes the word no number at all.

use std::fmt;

pub(super) const MIB: u64 = 1 << 20;
const GIB: f64 = (1u64 << 30) as f64;

/// Reads `128`, `+0128` or `128.0`, and gives the plain digits too.
#[inline(always)]
pub(super) fn integer(word: &str) -> Option<(u64, &str)> {
    match plain_integer(word) {
        Some(value) => Some((value, word)),
        None => decorated_integer(word),
    }
}

/// Reads digits with no leading zero, and too few of them to overflow.
#[inline(always)]
fn plain_integer(word: &str) -> Option<u64> {
    if !(1..20).contains(&word.len()) || word.starts_with('0') {
        return None;
    }
    word.bytes().try_fold(0, |value, digit| {
        let next = || value * 10 + u64::from(digit - b'0');
        digit.is_ascii_digit().then(next)
    })
}

#[cold]
fn decorated_integer(word: &str) -> Option<(u64, &str)> {
    let word = word.strip_prefix('+').unwrap_or(word);
    let (mut value, mut first, mut end) = (0u64, 0, 0);
    for digit in word.bytes().take_while(u8::is_ascii_digit) {
        if value == 0 {
            first = end;
        }
        value = value.checked_mul(10)?.checked_add((digit - b'0').into())?;
        end += 1;
    }
    let is_whole = match &word.as_bytes()[end..] {
        [] => true,
        [b'.', fraction @ ..] => fraction.iter().all(|&digit| digit == b'0'),
        _ => false,
    };
    (end > 0 && is_whole).then(|| (value, &word[first..end]))
}

/// Reads an [`integer`] count of MiB, with or without its unit.
#[inline(always)]
pub(super) fn mebibytes(word: &str) -> Option<(u64, &str)> {
    match plain_integer(word) {
        Some(value) => Some((value, word)),
        None => decorated_integer(strip_unit(word, ["m", "mb", "mib"]).unwrap_or(word)),
    }
}

/// Reads a finite decimal number. Subnormal ones are refused, as PyTorch refuses them.
pub(super) fn float(word: &str) -> Option<f64> {
    let value: f64 = word.parse().ok()?;
    // Adding zero turns -0 into 0.
    (value.is_normal() || value == 0.0).then_some(value + 0.0)
}

fn strip_unit<'a>(word: &'a str, units: [&str; 3]) -> Option<&'a str> {
    let number = word.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let typed = &word[number.len()..];
    let is_known = units.iter().any(|unit| typed.eq_ignore_ascii_case(unit));
    is_known.then(|| number.trim_end())
}

/// The address space of an expandable segment: GiB, or a share of the device's memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Reserve {
    pub(super) amount: f64,
    pub(super) is_gib: bool,
}

impl Reserve {
    pub(super) fn read(word: &str) -> Option<Self> {
        let gib = strip_unit(word, ["g", "gb", "gib"]);
        Some(Self {
            amount: float(gib.unwrap_or(word)).filter(|&amount| amount > 0.0)?,
            is_gib: gib.is_some(),
        })
    }

    /// At least 1, and at most `u64::MAX`.
    pub(super) fn bytes(self, device_bytes: u64) -> u64 {
        let unit = if self.is_gib {
            GIB
        } else {
            device_bytes as f64
        };
        ((self.amount * unit) as u64).max(1)
    }
}

impl fmt::Display for Reserve {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell_float(self.amount))?;
        f.write_str(if self.is_gib { "G" } else { "" })
    }
}

/// The shortest digits that read back as `value`, with an exponent if it is very large or small.
pub(super) fn spell_float(value: f64) -> String {
    let spelled = format!("{value:?}");
    spelled.strip_suffix(".0").unwrap_or(&spelled).to_owned()
}
