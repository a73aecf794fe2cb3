//! The settings that a process starts with.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, iter};

use super::hooks::{self, Hooks, Registered};
use super::parse::{Tolerate, parse};
use super::tokens::{Token, TokenList, Tokens};
use super::values::Values;
use crate::error::{Error, Result};
use crate::sys::log;
use crate::text::{MAX_SETTINGS_BYTES, check_length};

/// The first that is set wins, even if it is empty.
const VARIABLES: [&str; 3] = [
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_HIP_ALLOC_CONF",
    "PYTORCH_ALLOC_CONF",
];

const MAX_WARNINGS: usize = 8;

pub(super) struct Environment {
    variable: &'static str,
    /// The variable's value, or why all of it is ignored.
    text: Result<String>,
    has_warned: AtomicBool,
}

impl Environment {
    /// Reads the environment, and gives the values of its built-in keys.
    pub(super) fn read() -> (Self, Values) {
        let (variable, text) = VARIABLES
            .into_iter()
            .find_map(|name| Some((name, env::var_os(name)?)))
            .unwrap_or_default();
        let text = text.to_string_lossy().into_owned();
        let parsed = parse_afresh(&text, &Hooks::default(), &mut |_| Ok(())).map(|both| both.0);
        let environment = Self {
            variable,
            text: parsed.clone().map(|_| text),
            has_warned: AtomicBool::new(false),
        };
        (environment, parsed.unwrap_or_default())
    }

    pub(super) fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    /// Warns about what was ignored. This waits for the first read or apply, so that the keys of
    /// back ends that register before then are not called unknown.
    #[inline]
    pub(super) fn warn_once(&self, hooks: &Hooks) {
        if !self.has_warned.load(Ordering::Relaxed) {
            self.warn(hooks);
        }
    }

    #[cold]
    fn warn(&self, hooks: &Hooks) {
        if self.has_warned.swap(true, Ordering::Relaxed) {
            return;
        }
        let text = match &self.text {
            Ok(text) => text,
            Err(error) => return log(format_args!("ignoring {}: {error}", self.variable)),
        };
        let mut warnings = 0;
        // It parsed before, so only the cap on warnings can stop it now.
        let _ = parse_afresh(text, hooks, &mut |error| {
            self.warn_about_part(&error);
            warnings += 1;
            (warnings < MAX_WARNINGS).then_some(()).ok_or(error)
        });
    }

    /// Gives a new hook its own entries, if there are any. The others may be out of date by now.
    pub(super) fn hand_over(&self, added: &Registered, hooks: &Hooks) {
        let outcome = parse_afresh(self.text(), hooks, &mut |_| Ok(())).and_then(|(_, all)| {
            let mut own = Vec::new();
            for entry in Tokens(&all)
                .entries()
                .filter(|entry| added.owns(entry[0].text))
            {
                if !own.is_empty() {
                    own.push(Token::new(",", entry[0].at as usize));
                }
                own.extend_from_slice(entry);
            }
            match own.len() {
                0 => Ok(()),
                _ => hooks::run(iter::once(added), &Tokens(&own), || ()),
            }
        });
        if let Err(error) = outcome {
            self.warn_about_part(&error);
        }
    }

    fn warn_about_part(&self, error: &Error) {
        log(format_args!("ignoring part of {}: {error}", self.variable));
    }
}

fn parse_afresh<'a>(
    text: &'a str,
    hooks: &'a Hooks,
    tolerate: &mut Tolerate<'_>,
) -> Result<(Values, TokenList<'a>)> {
    check_length(text.as_bytes(), "it", MAX_SETTINGS_BYTES)?;
    let (mut values, mut tokens) = (Values::default(), TokenList::new());
    parse(text, hooks, &mut values, &mut tokens, tolerate)?;
    Ok((values, tokens))
}
