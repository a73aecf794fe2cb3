//! The cells that are options, by name.

use std::sync::{Arc, Weak};

use once_cell::race::OnceBox;

use super::cell::{Cell, Config};
use super::published::Published;
use crate::error::{Result, error};
use crate::sys::WriterLock;
use crate::text::unquote;

/// Comparing names takes quadratic time, so longer ones get no suggestion.
const MAX_SUGGESTED_BYTES: usize = 128;

struct Registered {
    folded: String,
    name: String,
    /// Weak, so that an option goes with its last handle and no callback runs under `WRITERS`.
    cell: Weak<Cell>,
}

impl Registered {
    fn is_live(&self) -> bool {
        self.cell.strong_count() > 0
    }
}

/// Sorted by folded name.
type Options = Vec<Arc<Registered>>;

static WRITERS: WriterLock = WriterLock::new();

fn options() -> &'static Published<Options> {
    static OPTIONS: OnceBox<Published<Options>> = OnceBox::new();
    OPTIONS.get_or_init(|| Box::new(Published::new(Vec::new())))
}

/// The form in which names are compared.
fn fold(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

fn search(options: &Options, folded: &str) -> Result<usize, usize> {
    options.binary_search_by(|option| option.folded.as_str().cmp(folded))
}

pub(super) fn register(name: &str, config: &Config) -> Result<()> {
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c == '"' || c == '\'') {
        return Err(error!(
            Argument,
            "an option's name must be one word without quotes, got {name:?}"
        ));
    }
    let new = Arc::new(Registered {
        folded: fold(name),
        name: name.to_owned(),
        cell: Arc::downgrade(&config.0),
    });
    let _turn = WRITERS.lock();
    let mut live = options().read(Options::clone);
    live.retain(|option| option.is_live());
    match search(&live, &new.folded) {
        Ok(taken) => {
            let taken = &live[taken].name;
            return Err(error!(Conflict, "there is already an option {taken:?}"));
        }
        Err(place) => live.insert(place, new),
    }
    options().replace(live);
    Ok(())
}

/// The option of that name. Padding, quotes, letter case and `-` for `_` make no difference.
pub fn find_option(name: &str) -> Result<Config> {
    let name = unquote(name);
    let folded = fold(name);
    options().read(|options| {
        let found = search(options, &folded).ok();
        let cell = found.and_then(|index| options[index].cell.upgrade());
        cell.map(Config).ok_or_else(|| {
            let hint = nearest(options, &folded).map(|near| format!("; did you mean {near:?}?"));
            let hint = hint.unwrap_or_default();
            error!(NotFound, "there is no option {name:?}{hint}")
        })
    })
}

/// The names of all options, in alphabetical order.
pub fn option_names() -> Vec<String> {
    options().read(|options| {
        let live = options.iter().filter(|option| option.is_live());
        live.map(|option| option.name.clone()).collect()
    })
}

fn nearest<'a>(options: &'a Options, folded: &str) -> Option<&'a str> {
    options
        .iter()
        .filter(|option| option.folded.len().max(folded.len()) <= MAX_SUGGESTED_BYTES)
        .filter(|option| option.is_live())
        .map(|option| (strsim::osa_distance(&option.folded, folded), &*option.name))
        .filter(|&(distance, _)| distance <= folded.len().div_ceil(4))
        .min()
        .map(|(_, name)| name)
}
