//! The cells that are options, by name.

use std::fmt;
use std::sync::{Arc, Weak};

use once_cell::race::OnceBox;
use rpds::RedBlackTreeMapSync;

use super::cell::{Cell, Config, Definition};
use super::value::Value;
use crate::error::{Result, error};
use crate::published::Published;
use crate::sys::{WriterLock, memory};
use crate::text::unquote;

/// Comparing names takes quadratic time, so longer ones get no suggestion.
const MAX_SUGGESTED_BYTES: usize = 128;

#[derive(Clone)]
struct Registered {
    name: String,
    /// Weak, so that an option goes with its last handle and no callback runs under `WRITERS`.
    cell: Weak<Cell>,
}

impl Registered {
    fn is_live(&self) -> bool {
        self.cell.strong_count() > 0
    }
}

#[derive(Clone, Default)]
struct Options {
    /// By folded name. Versions share their nodes, so adding a name copies only a path.
    by_name: RedBlackTreeMapSync<String, Registered>,
    /// The size at which dead options are next dropped: twice what the last time left.
    prune_at: usize,
}

impl Options {
    fn live(&self) -> impl Iterator<Item = (&String, &Registered)> {
        self.by_name.iter().filter(|(_, option)| option.is_live())
    }

    fn insert(&mut self, folded: String, option: Registered) -> Result<()> {
        if self.by_name.size() >= self.prune_at {
            // Both forms of each name, and the tree's nodes.
            memory::check_room_for(self.live().map(|(key, _)| 2 * key.len() + 256).sum())?;
            let copy = |(key, option): (&String, &Registered)| (key.clone(), option.clone());
            self.by_name = self.live().map(copy).collect();
            self.prune_at = 2 * self.by_name.size();
        }
        self.by_name.insert_mut(folded, option);
        Ok(())
    }
}

static WRITERS: WriterLock = WriterLock::new();

fn options() -> &'static Published<Options> {
    static OPTIONS: OnceBox<Published<Options>> = OnceBox::new();
    OPTIONS.get_or_init(|| Box::new(Published::new(Options::default())))
}

/// The form in which names are compared.
fn fold(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

impl Config {
    /// Makes a cell with all that `definition` gives it. A bad value in the environment gets one
    /// line on stderr, and `initial` applies.
    pub fn define(name: &str, initial: Value, definition: Definition<'_>) -> Result<Self> {
        let is_option = definition.register;
        let config = Self::unregistered(name, initial, definition)?;
        if is_option {
            register(name, &config)?;
        }
        Ok(config)
    }
}

fn register(name: &str, config: &Config) -> Result<()> {
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c == '"' || c == '\'') {
        return Err(error!(
            Argument,
            "an option's name must be one word without quotes, got {name:?}"
        ));
    }
    let folded = fold(name);
    let new = Registered {
        name: name.to_owned(),
        cell: Arc::downgrade(&config.0),
    };
    let _turn = WRITERS.lock();
    let mut next = options().read(Options::clone);
    if let Some(taken) = next.by_name.get(&folded).filter(|taken| taken.is_live()) {
        let taken = &taken.name;
        return Err(error!(Conflict, "there is already an option {taken:?}"));
    }
    next.insert(folded, new)?;
    options().replace(next);
    Ok(())
}

/// The option of that name. Padding, quotes, letter case and `-` for `_` make no difference.
pub fn find_option(name: &str) -> Result<Config> {
    let name = unquote(name);
    let folded = fold(name);
    options().read(|options| {
        let found = options.by_name.get(&folded);
        let cell = found.and_then(|option| option.cell.upgrade());
        cell.map(Config).ok_or_else(|| {
            let hint = nearest(options, &folded).map(|near| format!("; did you mean {near:?}?"));
            let hint = hint.unwrap_or_default();
            error!(NotFound, "there is no option {name:?}{hint}")
        })
    })
}

/// The names of all options, in alphabetical order.
pub fn option_names() -> Vec<String> {
    let name = |(_, option): (&String, &Registered)| option.name.clone();
    options().read(|options| options.live().map(name).collect())
}

/// The text that `write` gives for each option in alphabetical order. It is made as it is written
/// out, so that the writer can run out of memory, and no lock is held meanwhile.
pub(crate) fn for_each_option(
    write: fn(&mut fmt::Formatter<'_>, &Config) -> fmt::Result,
) -> impl fmt::Display {
    let options = options().read(Options::clone);
    fmt::from_fn(move |f| {
        (options.by_name.values())
            .filter_map(|option| option.cell.upgrade())
            .try_for_each(|cell| write(f, &Config(cell)))
    })
}

fn nearest<'a>(options: &'a Options, folded: &str) -> Option<&'a str> {
    options
        .live()
        .filter(|(key, _)| key.len().max(folded.len()) <= MAX_SUGGESTED_BYTES)
        .map(|(key, option)| (strsim::osa_distance(key, folded), &*option.name))
        .filter(|&(distance, _)| distance <= folded.len().div_ceil(4))
        .min()
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dead_options_do_not_pile_up() {
        let mut options = Options::default();
        for name in (0..1000).map(|number| number.to_string()) {
            let cell = Weak::new();
            options
                .insert(name.clone(), Registered { name, cell })
                .unwrap();
        }
        assert_eq!(options.by_name.size(), 1);
    }
}
