//! What cells hold, and its text form.

use std::any::Any;
use std::collections::HashSet;
use std::ffi::{CStr, CString};
use std::fmt;
use std::sync::Arc;

use crate::error::{Result, error};
use crate::text::{MAX_NAME_BYTES, MAX_SETTINGS_BYTES, check_length, parse_bool, unquote};

/// The most choices that an enum may have.
pub const MAX_CHOICES: usize = 4096;

/// A cell's value. Clones share a string or an object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Value {
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Double(f64),
    /// Text, kept in the form that C reads.
    String(Arc<CStr>),
    /// An index into the cell's choices.
    Enum(i64),
    /// Anything else. It is dropped by whichever thread lets go of it last.
    Object(Arc<dyn Any + Send + Sync>),
}

/// Which variant of [`Value`] a cell holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named after its variant of Value")]
#[non_exhaustive]
pub enum Kind {
    Bool,
    Int,
    Enum,
    Double,
    String,
    Object,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bool => "a bool",
            Self::Int => "an int",
            Self::Double => "a double",
            Self::String => "a string",
            Self::Enum => "an enum",
            Self::Object => "an object",
        })
    }
}

impl Value {
    /// A string value. It may not contain NUL.
    pub fn string(text: &str) -> Result<Self> {
        c_string(text, "the string", MAX_SETTINGS_BYTES).map(|text| Self::String(text.into()))
    }

    /// Which variant this is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::Double(_) => Kind::Double,
            Self::String(_) => Kind::String,
            Self::Enum(_) => Kind::Enum,
            Self::Object(_) => Kind::Object,
        }
    }

    /// A scalar as one word.
    pub(super) fn to_bits(&self) -> Option<u64> {
        match *self {
            Self::Bool(value) => Some(value.into()),
            Self::Int(value) | Self::Enum(value) => Some(value.cast_unsigned()),
            Self::Double(value) => Some(value.to_bits()),
            Self::String(_) | Self::Object(_) => None,
        }
    }

    pub(super) fn from_bits(kind: Kind, bits: u64) -> Self {
        match kind {
            Kind::Bool => Self::Bool(bits != 0),
            Kind::Int => Self::Int(bits.cast_signed()),
            Kind::Enum => Self::Enum(bits.cast_signed()),
            Kind::Double => Self::Double(f64::from_bits(bits)),
            Kind::String | Kind::Object => unreachable!("{kind} is not a scalar"),
        }
    }
}

/// The values that a cell can hold. Its errors do not name the cell.
pub(super) struct Domain {
    pub(super) kind: Kind,
    pub(super) choices: Box<[CString]>,
}

impl Domain {
    pub(super) fn new(kind: Kind, choices: &[&str]) -> Result<Self> {
        if (kind == Kind::Enum) == choices.is_empty() {
            return Err(error!(
                Argument,
                "an enum needs choices, and no other type takes them"
            ));
        }
        if choices.len() > MAX_CHOICES {
            return Err(error!(Limit, "the limit is {MAX_CHOICES} choices"));
        }
        let mut seen = HashSet::new();
        let choices = choices.iter().map(|&choice| {
            let stored = c_string(choice, "a choice", MAX_NAME_BYTES)?;
            if choice.is_empty() || unquote(choice) != choice {
                Err(error!(
                    Argument,
                    "the choice {choice:?} is empty, padded or quoted"
                ))
            } else if !seen.insert(choice.to_lowercase()) {
                Err(error!(
                    Conflict,
                    "the choice {choice:?} is given twice; letter case does not count"
                ))
            } else {
                Ok(stored)
            }
        });
        let choices = choices.collect::<Result<_>>()?;
        Ok(Self { kind, choices })
    }

    pub(super) fn check(&self, value: &Value) -> Result<()> {
        if value.kind() != self.kind {
            let (held, given) = (self.kind, value.kind());
            return Err(error!(Argument, "expected {held}, got {given}"));
        }
        match *value {
            Value::Enum(index) if !(0..self.choices.len() as i64).contains(&index) => {
                let last = self.choices.len() - 1;
                Err(error!(
                    Argument,
                    "expected a choice from 0 to {last}, got {index}"
                ))
            }
            _ => Ok(()),
        }
    }

    /// Reads text that has been unquoted.
    pub(super) fn parse(&self, text: &str) -> Result<Value> {
        check_length(text.as_bytes(), "the text", MAX_SETTINGS_BYTES)?;
        let refuse = |accepted: &str| error!(Argument, "expected {accepted}, got {text:?}");
        match self.kind {
            Kind::Bool => parse_bool(text)
                .map(Value::Bool)
                .ok_or_else(|| refuse("true or false (or 1/0, yes/no, on/off)")),
            Kind::Int => ungrouped(text)
                .parse()
                .map(Value::Int)
                .map_err(|_| refuse("a decimal integer that fits in 64 bits")),
            Kind::Double => parse_double(text)
                .map(Value::Double)
                .ok_or_else(|| refuse("a number that fits in a double, such as 0.5 or 1e-3")),
            Kind::String => Value::string(text),
            Kind::Enum => {
                let wanted = text.to_lowercase();
                let names = || self.choices.iter().map(|choice| choice.to_string_lossy());
                let listed = || names().collect::<Vec<_>>().join(", ");
                names()
                    .position(|name| name.to_lowercase() == wanted)
                    .map(|index| Value::Enum(index as i64))
                    .ok_or_else(|| refuse(&format!("one of {}", listed())))
            }
            Kind::Object => Err(error!(Argument, "an object has no text form")),
        }
    }

    pub(super) fn format(&self, value: &Value) -> Result<String> {
        self.check(value)?;
        Ok(match value {
            Value::Bool(value) => value.to_string(),
            Value::Int(value) => value.to_string(),
            Value::Double(value) => format!("{value:?}"),
            Value::String(text) => text.to_string_lossy().into_owned(),
            Value::Enum(index) => self.choices[*index as usize].to_string_lossy().into_owned(),
            Value::Object(_) => return Err(error!(Argument, "an object has no text form")),
        })
    }
}

pub(super) fn c_string(text: &str, what: &str, limit: usize) -> Result<CString> {
    check_length(text.as_bytes(), what, limit)?;
    CString::new(text).map_err(|_| error!(Argument, "{what} contains NUL"))
}

/// Drops each underscore that stands between two digits, as in `1_000`.
fn ungrouped(text: &str) -> String {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    text.char_indices()
        .filter(|&(at, c)| !(c == '_' && is_digit(at.wrapping_sub(1)) && is_digit(at + 1)))
        .map(|(_, c)| c)
        .collect()
}

fn parse_double(text: &str) -> Option<f64> {
    let value: f64 = ungrouped(text).parse().ok()?;
    let overflowed = value.is_infinite() && text.contains(|c: char| c.is_ascii_digit());
    (!overflowed).then_some(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn domain(kind: Kind) -> Domain {
        let choices: &[&str] = if kind == Kind::Enum {
            &["a", "É"]
        } else {
            &[]
        };
        Domain::new(kind, choices).unwrap()
    }

    fn scalars() -> impl Strategy<Value = Value> {
        prop_oneof![
            any::<bool>().prop_map(Value::Bool),
            any::<i64>().prop_map(Value::Int),
            (any::<f64>() | prop::num::f64::INFINITE).prop_map(Value::Double),
            (0..2i64).prop_map(Value::Enum),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(4),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        })]

        #[test]
        fn a_scalars_text_reads_back_in_either_letter_case(value in scalars()) {
            let domain = domain(value.kind());
            let text = domain.format(&value).unwrap();
            for text in [text.to_uppercase(), text.to_lowercase()] {
                prop_assert_eq!(domain.parse(&text).unwrap().to_bits(), value.to_bits());
            }
        }

        #[test]
        fn any_text_gives_a_value_of_the_domain_or_an_error(text in "[-+_.e0-9aé\\x00]{0,6}|.*") {
            for kind in [Kind::Bool, Kind::Int, Kind::Double, Kind::String, Kind::Enum] {
                match domain(kind).parse(&text) {
                    Ok(value) => prop_assert_eq!(domain(kind).check(&value), Ok(())),
                    Err(error) => prop_assert_eq!(error.kind(), crate::ErrorKind::Argument),
                }
            }
        }
    }
}
