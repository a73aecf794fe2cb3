//! Settings
//!
//! A cell holds one setting, such as a flag that turns on 64-bit arithmetic. It has one global
//! value, and each thread may give it an override, which that thread then reads in place of the
//! global value. Tasks and jobs see the overrides of the thread that started them, wherever they
//! run. A new thread has no overrides.
//!
//! Make a cell with `keel_config_new`, and read it with `keel_config_get_bool` or the getter for
//! its type. Change it for the whole process with `keel_config_set_global`, or for a stretch of
//! code on one thread with `keel_config_scope_new`. Any number of threads may read and set a cell
//! at once, and a read never waits for another thread.

// cbindgen writes the header in this order.
pub mod value;

pub mod cell;

pub mod access;

pub mod scope;

mod object;
