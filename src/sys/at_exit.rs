//! One function to run as the process exits.
//!
//! `atexit` will not do: it takes a lock that a fork can copy while it is held, and its handler
//! would run before those that the host registered earlier, which may still use Keel.

use once_cell::race::OnceBox;

static HOOK: OnceBox<fn()> = OnceBox::new();

#[used]
#[unsafe(link_section = ".fini_array")]
static RUN_AT_EXIT: extern "C" fn() = run;

/// Has `hook` run at exit, in this process and in those that it forks. Only the first call counts.
pub(crate) fn set(hook: fn()) {
    HOOK.get_or_init(|| Box::new(hook));
}

extern "C" fn run() {
    if let Some(&hook) = HOOK.get() {
        drop(std::panic::catch_unwind(hook));
    }
}
