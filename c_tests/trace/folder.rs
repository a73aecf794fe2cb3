//! Runs a scenario in a folder of its own.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::parsed::Trace;
use crate::build::build;
use crate::support::command;

pub const FILE: &str = "trace.json";

/// A folder to run scenarios in.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One in which `scenario` has run, and has printed nothing.
    pub fn after(scenario: &str) -> Self {
        let folder = Self::new();
        assert_eq!(folder.run(scenario, FILE).1, "");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, scenario: &str, variable: &str) -> Command {
        let mut command = command(build("trace", "scenarios", "scenarios.cc -lkeel"));
        command.arg(scenario).current_dir(&self.0);
        command.envs([("KEEL_NUM_THREADS", "3"), ("KEEL_TRACE", variable)]);
        command
    }

    /// Returns its standard output and error.
    pub fn run(&self, scenario: &str, variable: &str) -> (String, String) {
        let output = self.command(scenario, variable).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (text(output.stdout), text(output.stderr))
    }

    /// Runs `scenario` up to its pause, then `meanwhile`, and then the rest.
    pub fn during(&self, scenario: &str, meanwhile: impl FnOnce()) {
        let mut command = self.command(scenario, FILE);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child: Child = piped.spawn().unwrap();
        let stdout = child.stdout.as_mut().unwrap();
        stdout.read_exact(&mut [0]).unwrap();
        meanwhile();
        assert!(child.wait().unwrap().success());
    }

    pub fn files(&self) -> Vec<String> {
        let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
        fs::read_dir(&self.0).unwrap().flatten().map(name).collect()
    }

    pub fn trace(&self, name: &str) -> Trace {
        Trace(serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap())
    }

    /// The launches in each of the other files, whose names must hold their processes' ids.
    pub fn others(&self) -> Vec<String> {
        let launches = |name: String| {
            let trace = self.trace(&name);
            assert_eq!(name, format!("trace.{}.json", trace.events()[0]["pid"]));
            trace.names("launch").join(", ")
        };
        let others = self.files().into_iter().filter(|name| name != FILE);
        let mut all: Vec<_> = others.map(launches).collect();
        all.sort();
        all
    }
}
