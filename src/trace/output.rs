//! Which file a process writes its trace to, and when.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{mem, process};

use once_cell::race::OnceBox;

use super::json;
use super::recorder::Rings;
use crate::error::{Result, error};
use crate::sys::fork::{self, PerProcess};
use crate::sys::owned_file::{self, OwnedFile};
use crate::sys::{self, at_exit, cancellation, signals};
use crate::text::unquote;

/// What the variable names. A forked child keeps it.
static PATH: OnceBox<PathBuf> = OnceBox::new();
/// With the id of the process that made it.
static OUTPUT: PerProcess<(u32, Mutex<Output>)> = PerProcess::new();

/// Whether a trace is wanted. If so, its file is valid from now on, and is written at exit.
pub(super) fn prepare() -> bool {
    let Some(path) = sys::secure_variable(c"KEEL_TRACE").and_then(wanted_path) else {
        return false;
    };
    PATH.get_or_init(|| Box::new(path));
    // A failure here has no caller to tell, and has been printed.
    drop(with_output(Output::claim_if_first));
    at_exit::set(at_exit::Part::Trace, || {
        drop(with_output(Output::write_last))
    });
    true
}

pub(super) fn write() -> Result<()> {
    with_output(Output::write)
}

fn wanted_path(value: OsString) -> Option<PathBuf> {
    let path = (value.to_str()).map_or(Path::new(&value), |text| Path::new(unquote(text)));
    let is_blank = path.as_os_str().is_empty();
    (!is_blank).then(|| path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}

fn with_output(step: fn(&mut Output) -> io::Result<()>) -> Result<()> {
    let Some(path) = PATH.get() else {
        return Ok(());
    };
    let _deferral = cancellation::defer();
    // A handler that calls `exit` would wait for the lock that its own thread holds.
    let _shield = signals::shield();
    let (owner, output) = OUTPUT.get_or_init(|| (process::id(), Mutex::new(Output::new(path))));
    // A child of `_Fork` or `clone` has run no fork handler, so all of this is its parent's.
    if *owner != process::id() {
        return Ok(());
    }
    let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
    step(&mut output).map_err(|cause| {
        let error = error!(
            System,
            "cannot write the trace to {:?} (KEEL_TRACE): {cause}",
            output.path()
        );
        if !mem::replace(&mut output.has_told_of_failure, true) {
            sys::log(format_args!("{error}"));
        }
        error
    })
}

struct Output {
    named: &'static Path,
    /// The named file is another process's, so this one's has its id in the name.
    is_secondary: bool,
    file: Option<OwnedFile>,
    /// Another write could be cut off by the exit, and leave its temporary file behind.
    has_written_last: bool,
    has_told_of_failure: bool,
    has_told_of_drops: bool,
}

impl Output {
    fn new(named: &'static Path) -> Self {
        Self {
            named,
            is_secondary: fork::generation() != 0,
            file: None,
            has_written_last: false,
            has_told_of_failure: false,
            has_told_of_drops: false,
        }
    }

    fn path(&self) -> PathBuf {
        if !self.is_secondary {
            return self.named.to_owned();
        }
        let extension = self.named.extension().unwrap_or_default();
        (self.named.with_extension(process::id().to_string())).with_added_extension(extension)
    }

    fn claim_if_first(&mut self) -> io::Result<()> {
        if self.file.is_none() && !self.is_secondary {
            match OwnedFile::claim(self.named, json::EMPTY) {
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => self.is_secondary = true,
                claimed => self.file = Some(claimed?),
            }
        }
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        self.claim_if_first()?;
        let rings = Rings::of_this_process();
        if self.has_written_last || self.is_secondary && !rings.have_events() {
            return Ok(());
        }
        let path = self.path();
        let file = match &mut self.file {
            Some(file) => file,
            unclaimed => {
                // Nothing may be made beside a device.
                owned_file::resolve(self.named)?;
                unclaimed.insert(OwnedFile::claim(&path, json::EMPTY)?)
            }
        };
        let dropped = file.replace(|file| {
            let mut out = io::BufWriter::new(file);
            let dropped = json::write(&mut out, rings)?;
            out.flush().map(|()| dropped)
        })?;
        if dropped != 0 && !mem::replace(&mut self.has_told_of_drops, true) {
            sys::log(format_args!(
                "the trace in {path:?} dropped {dropped} events for lack of room, and keeps the newest"
            ));
        }
        Ok(())
    }

    fn write_last(&mut self) -> io::Result<()> {
        let written = self.write();
        self.has_written_last = true;
        written
    }
}
