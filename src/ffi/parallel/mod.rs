//! Launches, pools, loops and jobs.

pub mod launch;

pub mod options;

pub mod loops;

pub mod pool;

pub mod configure;

pub mod job;

pub mod group;

pub mod counters;
