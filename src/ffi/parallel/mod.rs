//! Parallel work.
//!
//! A launch is the basic way to run code on several threads, and loops are built on it. Both return
//! when their work has ended. Jobs and groups run while the thread that queued them goes on. They
//! all share the threads of a pool. You need not make one, since Keel starts a default pool when it
//! is first needed.
//!
//! Tasks and jobs inherit three things from the thread that starts them: its floating-point mode,
//! its overrides and its thread limit. Their current pool is the pool that they run on. If a task
//! or a job changes any of these four, the change ends when it does.

// These are subsections of keel.h, in order. The blank lines keep rustfmt from sorting them.
pub mod launch;

pub mod options;

pub mod loops;

pub mod limits;

pub mod pool;

pub mod job;

pub mod group;

pub mod configure;

pub mod counters;
