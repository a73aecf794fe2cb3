//! The Chrome trace format. Entries are written one by one, since a whole trace can be large.

use std::io::{self, Write};
use std::{fmt, process};

use v_jsonescape::escape_fmt;

use super::event::{Entry, Event, Kind, Packed};
use super::recorder::Rings;
use super::ring::SLOTS;
use crate::sys::affinity::ThreadId;
use crate::sys::clock::{self, Nanos};
use crate::sys::thread::ThreadName;
use crate::sys::{memory, processes};

pub(super) const EMPTY: &[u8] = b"{\"traceEvents\":[]}\n";

/// Writes all that `rings` hold, and returns how many events they have dropped.
pub(super) fn write(out: &mut impl Write, rings: &Rings) -> io::Result<u64> {
    let mut copy = memory::with_capacity(SLOTS).map_err(|_| io::ErrorKind::OutOfMemory)?;
    let process = process::id();
    let mut trace = Trace { out, process };
    write!(trace.out, r#"{{"traceEvents":["#)?;
    let program = processes::name_of(process as ThreadId).unwrap_or_default();
    trace.name("process_name", process as ThreadId, &program)?;
    let mut dropped = rings.unrecorded();
    for ring in rings.iter() {
        dropped += ring.copy_to(&mut copy);
        copy.reverse();
        let thread_of = |words: &Packed| Entry::unpack(*words).1;
        for entries in copy.chunk_by(|a, b| thread_of(a) == thread_of(b)) {
            trace.thread(thread_of(&entries[0]), entries)?;
        }
    }
    if dropped != 0 {
        trace.warning(dropped)?;
    }
    write!(trace.out, "\n],\"displayTimeUnit\":\"ns\",")?;
    writeln!(trace.out, r#""otherData":{{"dropped_events":{dropped}}}}}"#)?;
    Ok(dropped)
}

struct Trace<W> {
    out: W,
    process: u32,
}

impl<W: Write> Trace<W> {
    fn thread(&mut self, thread: ThreadId, entries: &[Packed]) -> io::Result<()> {
        let (mut name, mut has_exited) = (ThreadName::default(), false);
        for &words in entries {
            match Entry::unpack(words).0 {
                Entry::Event(event) => {
                    has_exited = false;
                    self.event(thread, event)?;
                }
                Entry::Name(given) => (name, has_exited) = (given, true),
            }
        }
        // A live thread may have been renamed, or have overwritten its name.
        let latest = (!has_exited).then(|| processes::name_of(thread)).flatten();
        self.out.write_all(b",")?;
        self.name("thread_name", thread, &latest.unwrap_or(name))
    }

    fn event(&mut self, thread: ThreadId, event: Event) -> io::Result<()> {
        let category = match event.kind {
            Kind::Launch { .. } => "launch",
            Kind::Task { .. } => "task",
            Kind::Job => "job",
            Kind::Wait => "wait",
            Kind::Barrier => "barrier",
            Kind::Sleep => "sleep",
            Kind::StandBack => "stand-back",
        };
        self.out.write_all(b",")?;
        self.begin(event.label.text().unwrap_or(category), "X", thread)?;
        let (start, length) = (
            Micros(event.start),
            Micros(event.end.saturating_sub(event.start)),
        );
        write!(
            self.out,
            r#""cat":"{category}","ts":{start},"dur":{length}"#
        )?;
        match event.kind {
            Kind::Launch { tasks, threads } => {
                write!(
                    self.out,
                    r#","args":{{"tasks":{tasks},"threads":{threads}}}"#
                )?;
            }
            Kind::Task { id } => write!(self.out, r#","args":{{"id":{id}}}"#)?,
            _ => {}
        }
        self.out.write_all(b"}")
    }

    fn name(&mut self, of: &str, thread: ThreadId, name: &ThreadName) -> io::Result<()> {
        self.begin(of, "M", thread)?;
        write!(self.out, r#""args":{{"name":{}}}}}"#, Quoted(&name.text()))
    }

    /// A viewer shows this on the timeline, where `otherData` would be missed.
    fn warning(&mut self, dropped: u64) -> io::Result<()> {
        self.out.write_all(b",")?;
        let message = format!("{dropped} events were dropped");
        self.begin(&message, "i", self.process as ThreadId)?;
        let now = Micros(clock::now());
        write!(self.out, r#""cat":"dropped","s":"p","ts":{now}}}"#)
    }

    fn begin(&mut self, name: &str, phase: &str, thread: ThreadId) -> io::Result<()> {
        write!(self.out, "\n{{\"name\":{}", Quoted(name))?;
        let process = self.process;
        write!(
            self.out,
            r#","ph":"{phase}","pid":{process},"tid":{thread},"#
        )
    }
}

/// A JSON string, written without allocating.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", escape_fmt(self.0))
    }
}

/// The format's unit, with every nanosecond kept.
struct Micros(Nanos);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Quoted;

    proptest! {
        #[test]
        fn any_text_is_read_back_unchanged(text in r#"[\x00-\x7f"\\é\u{2028}😀]{0,300}"#) {
            let read: String = serde_json::from_str(&Quoted(&text).to_string()).unwrap();
            prop_assert_eq!(read, text);
        }
    }
}
