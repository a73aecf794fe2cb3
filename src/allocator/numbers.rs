//! Numbers as they are typed. A word that has anything left over is not a number.

use std::fmt;

pub(super) const MIB: u64 = 1 << 20;
const GIB: f64 = (1u64 << 30) as f64;

/// Reads `128`, `+0128` or `128.0`.
pub(super) fn integer(word: &str) -> Option<u64> {
    // Any fraction but zeros stays in the word, and so fails to parse.
    let before_point = word.trim_end_matches('0').strip_suffix('.');
    before_point.unwrap_or(word).parse().ok()
}

/// Reads an [`integer`] count of MiB, with or without its unit.
pub(super) fn mebibytes(word: &str) -> Option<u64> {
    integer(word).or_else(|| integer(strip_unit(word, ["m", "mb", "mib"])?))
}

/// The `128` in a word such as `+0128.0 MiB`.
pub(super) fn plain_digits(word: &str) -> Option<&str> {
    match mebibytes(word)?.checked_ilog10() {
        Some(log) => word.trim_start_matches(['+', '0']).get(..=log as usize),
        None => Some("0"),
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

    /// The result is at least 1, and saturates at `u64::MAX`.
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
