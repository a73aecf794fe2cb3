//! What `/proc` tells of threads and of other processes. Whatever cannot be read counts as absent.

use std::fs;

use super::affinity::ThreadId;
use super::clock::{self, Nanos};
use super::thread::ThreadName;

/// One thread at one moment.
#[derive(Default)]
pub(crate) struct Status {
    /// Whether it is running, or waiting for a CPU.
    pub(crate) is_runnable: bool,
    /// How often it has gone to sleep. Yielding does not count.
    pub(crate) sleeps: u64,
    pub(crate) cpu_time: Nanos,
}

/// This process's threads.
pub(crate) fn own_threads() -> Vec<ThreadId> {
    numbered_entries("/proc/self/task")
}

/// `None` if this process has no such thread.
pub(crate) fn status_of(thread: ThreadId) -> Option<Status> {
    let bytes = fs::read(format!("/proc/self/task/{thread}/status")).ok()?;
    // A thread's name can be cut in the middle of a character.
    let text = String::from_utf8_lossy(&bytes);
    let field = |name| (text.lines()).find_map(|line| line.strip_prefix(name).map(str::trim));
    Some(Status {
        is_runnable: field("State:")?.starts_with('R'),
        sleeps: field("voluntary_ctxt_switches:")?.parse().ok()?,
        cpu_time: clock::cpu_time_of(thread),
    })
}

/// `None` if this process has no such thread.
pub(crate) fn name_of(thread: ThreadId) -> Option<ThreadName> {
    let line = fs::read(format!("/proc/self/task/{thread}/comm")).ok()?;
    let (bytes, mut name) = (line.strip_suffix(b"\n")?, ThreadName::default());
    name.0.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(name)
}

/// Every process that can be seen from here.
pub(crate) fn all() -> Vec<ThreadId> {
    numbered_entries("/proc")
}

pub(crate) fn parent_of(process: ThreadId) -> Option<ThreadId> {
    let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
    // The name comes first, in brackets, and may hold any byte.
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let parent = after_name.split_whitespace().nth(1)?.parse().ok()?;
    (parent != 0).then_some(parent)
}

/// The value that a variable had when `process` began to run its program.
pub(crate) fn variable_of(process: ThreadId, name: &str) -> Option<String> {
    let environment = fs::read(format!("/proc/{process}/environ")).ok()?;
    let value = (environment.split(|&byte| byte == 0))
        .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into_owned())
}

fn numbered_entries(folder: &str) -> Vec<ThreadId> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}
