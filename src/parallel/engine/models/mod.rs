//! Loom runs the engine itself through each interleaving of these small programs: `make test-loom`.
//! It reports a lost wake-up as a deadlock, and a missing ordering as a race on a plain value.

mod barriers;
mod crews;
mod groups;
mod harness;
mod jobs;
mod launches;
mod nesting;
