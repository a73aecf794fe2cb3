//! Functions to run as the process exits.
//!
//! `atexit` will not do: it takes a lock that a fork can copy while it is held, and its handler
//! would run before those that the host registered earlier, which may still use Keel.

use once_cell::race::OnceBox;

/// The parts that have something to do at exit, in the order in which they do it.
pub(crate) enum Part {
    ThreadCount,
    Trace,
}

static HOOKS: [OnceBox<fn()>; Part::Trace as usize + 1] = [const { OnceBox::new() }; _];

#[used]
#[unsafe(link_section = ".fini_array")]
static RUN_AT_EXIT: extern "C" fn() = run;

/// Has `hook` run at exit, in this process and in those that it forks. Only a part's first call
/// counts.
pub(crate) fn set(part: Part, hook: fn()) {
    HOOKS[part as usize].get_or_init(|| Box::new(hook));
}

extern "C" fn run() {
    for &hook in HOOKS.iter().filter_map(OnceBox::get) {
        drop(std::panic::catch_unwind(hook));
    }
}
