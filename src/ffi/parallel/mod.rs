//! Launches, pools, loops and jobs.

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
