//! Devices
//!
//! These calls help a framework decide which device an operation runs on. They work on device names
//! in TensorFlow's grammar, such as "/job:worker/device:GPU:1", and never touch a real device. The
//! "job" and "task" in such a name are TensorFlow's words, and have nothing to do with Keel's jobs
//! and tasks.
//!
//! To choose one device for work whose parts ask for several, make a cache with
//! `keel_device_cache_new` and get an id for each name from `keel_device_cache_intern`. Put the ids
//! in a set, and call `keel_device_set_pick`.

// cbindgen writes the header in this order.
pub mod name;

pub mod cache;

pub mod set;

pub mod pick;

pub use self::{cache::*, name::*, pick::*, set::*};
