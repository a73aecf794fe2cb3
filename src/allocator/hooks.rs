//! Back ends that add keys of their own.

use std::array;
use std::cell::Cell;
use std::collections::HashSet;

use once_cell::race::OnceBox;

use super::keys::KEYS;
use super::tokens::{Tokens, shorten};
use crate::error::{Result, error};
use crate::text::{MAX_NAME_BYTES, check_length};

const MAX_HOOKS: usize = 256;
pub(crate) const MAX_HOOK_KEYS: usize = 256;

/// A back end's part in an apply. Calls for one [`Settings`](super::Settings) never overlap. A
/// hook may read settings, but it may not apply any or register a hook.
pub trait Hook: Send + Sync {
    /// Checks the back end's keys among `tokens`, and keeps their values for [`Self::finish`]. They
    /// replace any values that an earlier call kept. An error refuses the whole apply.
    fn parse(&self, tokens: &Tokens<'_>) -> Result<()>;

    /// Is called after each `parse`. If `applied`, the values that were kept should take effect.
    fn finish(&self, applied: bool);
}

pub(super) struct Registered {
    pub(super) keys: Vec<String>,
    hook: Box<dyn Hook>,
}

/// A list that only grows. Adding a hook is one atomic store, so a fork cannot see half of it.
pub(super) struct Hooks([OnceBox<Registered>; MAX_HOOKS]);

impl Default for Hooks {
    fn default() -> Self {
        Self(array::from_fn(|_| OnceBox::new()))
    }
}

impl Hooks {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Registered> + Clone {
        self.0.iter().map_while(OnceBox::get)
    }

    /// The built-in keys and the registered ones.
    pub(super) fn known_keys(&self) -> impl Iterator<Item = &str> {
        let built_in = KEYS.iter().map(|&(name, _)| name);
        let registered = self.iter().flat_map(|added| &added.keys);
        built_in.chain(registered.map(String::as_str))
    }

    /// The known key that `typed` is, in any letter case.
    pub(super) fn find(&self, typed: &str) -> Option<&str> {
        self.known_keys().find(|it| it.eq_ignore_ascii_case(typed))
    }

    /// Writers must take turns.
    pub(super) fn add(
        &self,
        keys: &[&str],
        make_hook: impl FnOnce() -> Box<dyn Hook>,
    ) -> Result<&Registered> {
        let free = self
            .0
            .get(self.iter().count())
            .ok_or_else(|| error!(Limit, "the limit of {MAX_HOOKS} allocator hooks is reached"))?;
        self.check_new_keys(keys)?;
        Ok(free.get_or_init(|| {
            Box::new(Registered {
                keys: keys.iter().map(|&key| key.to_owned()).collect(),
                hook: make_hook(),
            })
        }))
    }

    fn check_new_keys(&self, keys: &[&str]) -> Result<()> {
        if keys.len() > MAX_HOOK_KEYS {
            let count = keys.len();
            return Err(error!(
                Limit,
                "the hook has {count} keys; the limit is {MAX_HOOK_KEYS}"
            ));
        }
        let mut known: HashSet<_> = self.known_keys().map(str::to_ascii_lowercase).collect();
        for key in keys {
            check_length(key.as_bytes(), "a key", MAX_NAME_BYTES)?;
            let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
            if key.is_empty() || !key.bytes().all(is_allowed) {
                return Err(error!(
                    Argument,
                    "{:?} cannot be a key; use ASCII letters, digits, '_', '-' and '.'",
                    shorten(key)
                ));
            }
            if !known.insert(key.to_ascii_lowercase()) {
                return Err(error!(Conflict, "{} is already a key", shorten(key)));
            }
        }
        Ok(())
    }
}

thread_local! {
    static IS_INSIDE_A_HOOK: Cell<bool> = const { Cell::new(false) };
}

/// A hook runs under its settings' writer lock. Taking that lock again would deadlock, and so could
/// taking the lock of other settings.
pub(super) fn refuse_inside_a_hook(action: &str) -> Result<()> {
    if IS_INSIDE_A_HOOK.get() {
        return Err(error!(State, "cannot {action} from an allocator hook"));
    }
    Ok(())
}

/// Calls each hook's `parse` until one refuses, and `publish` if none does. Then it calls `finish`
/// on each hook whose `parse` it called.
pub(super) fn run<'a>(
    hooks: impl Iterator<Item = &'a Registered> + Clone,
    tokens: &Tokens<'_>,
    publish: impl FnOnce(),
) -> Result<()> {
    struct Leave;
    impl Drop for Leave {
        fn drop(&mut self) {
            IS_INSIDE_A_HOOK.set(false);
        }
    }
    IS_INSIDE_A_HOOK.set(true);
    let _leave = Leave;

    let mut asked = 0;
    let outcome = hooks.clone().try_for_each(|added| {
        asked += 1;
        added.hook.parse(tokens)
    });
    if outcome.is_ok() {
        publish();
    }
    for added in hooks.take(asked) {
        added.hook.finish(outcome.is_ok());
    }
    outcome
}
