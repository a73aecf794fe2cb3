//! What each thread did and when, kept in bounded memory for the file that `KEEL_TRACE` names.

mod event;
mod json;
mod label;
mod output;
mod recorder;
mod ring;

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

use self::event::Event;
pub(crate) use self::event::Kind;
pub(crate) use self::label::Label;
pub use self::label::MAX_LABEL_BYTES;
use crate::error::Result;
use crate::sys::cancellation;
use crate::sys::clock::{self, Nanos};

const OFF: u8 = 0;
const ON: u8 = 1;
const UNREAD: u8 = 2;

/// Every task reads it, so it shares its cache line with nothing that is written.
static STATE: CachePadded<AtomicU8> = CachePadded::new(AtomicU8::new(UNREAD));

/// Writes all that has been traced so far, in place of what was written before. A process that
/// exits normally does this by itself. It does nothing unless `KEEL_TRACE` is set.
pub fn write() -> Result<()> {
    if is_on() { output::write() } else { Ok(()) }
}

/// Whether events are recorded. The first call reads the variable.
#[inline]
pub(crate) fn is_on() -> bool {
    let state = STATE.load(Relaxed);
    state != OFF && (state == ON || start())
}

/// Threads that race all do this, since waiting for a winner could hang a forked child.
#[cold]
fn start() -> bool {
    let _deferral = cancellation::defer();
    let state = if output::prepare() { ON } else { OFF };
    let first = STATE.compare_exchange(UNREAD, state, Relaxed, Relaxed);
    first.err().unwrap_or(state) == ON
}

impl Label {
    /// A label that outlives `text`. It is `NONE` if the text is empty or tracing is off.
    #[inline]
    pub(crate) fn new(text: &[u8]) -> Self {
        if !text.is_empty() && is_on() {
            Self::intern(text)
        } else {
            Self::NONE
        }
    }
}

/// Records an event of the calling thread, from now until the result is dropped.
#[inline]
pub(crate) fn span(kind: Kind, label: Label) -> Span {
    Span(is_on().then(|| (kind, label, clock::now())))
}

/// An event that has not ended yet.
#[must_use]
pub(crate) struct Span(Option<(Kind, Label, Nanos)>);

impl Drop for Span {
    #[inline]
    fn drop(&mut self) {
        if let Some((kind, label, start)) = self.0 {
            end(kind, label, start);
        }
    }
}

#[inline(never)]
fn end(kind: Kind, label: Label, start: Nanos) {
    recorder::record(Event {
        kind,
        label,
        start,
        end: clock::now(),
    });
}
