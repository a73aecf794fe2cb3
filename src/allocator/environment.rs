//! The settings that a process starts with.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, iter};

use super::canonical::tokens;
use super::hooks::{self, Hooks, Registered};
use super::parse::{Tolerate, parse};
use super::scan::scan;
use super::values::Values;
use crate::error::{Error, Result};
use crate::sys::log;
use crate::text::{MAX_SETTINGS_BYTES, check_length};

/// The first variable that is set is used, even if it is empty.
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
        let values = values_of(&text, &Hooks::default(), &mut |_| Ok(()));
        let environment = Self {
            variable,
            text: values.clone().map(|_| text),
            has_warned: AtomicBool::new(false),
        };
        (environment, values.unwrap_or_default())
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
        // The values are in effect already. This parse is only for its warnings.
        let _ = values_of(text, hooks, &mut |error| {
            self.warn_about_part(&error);
            warnings += 1;
            (warnings < MAX_WARNINGS).then_some(()).ok_or(error)
        });
    }

    /// Gives a new hook its own entries, if there are any. It does not get the other entries, since
    /// an apply may have replaced their values by now.
    pub(super) fn hand_over(&self, added: &Registered, hooks: &Hooks) {
        let text = self.text.as_deref().unwrap_or_default();
        let is_own = |typed| added.keys.iter().any(|key| key.eq_ignore_ascii_case(typed));
        let outcome = scan(text, hooks).and_then(|mut own| {
            own.retain(|entry| is_own(entry.tokens[0].text));
            if own.is_empty() {
                return Ok(());
            }
            hooks::run(iter::once(added), &tokens(own, hooks), || ())
        });
        if let Err(error) = outcome {
            self.warn_about_part(&error);
        }
    }

    fn warn_about_part(&self, error: &Error) {
        log(format_args!("ignoring part of {}: {error}", self.variable));
    }
}

fn values_of(text: &str, hooks: &Hooks, tolerate: &mut Tolerate) -> Result<Values> {
    check_length(text.as_bytes(), "it", MAX_SETTINGS_BYTES)?;
    let mut values = Values::default();
    parse(text, hooks, &mut values, tolerate)?;
    Ok(values)
}
