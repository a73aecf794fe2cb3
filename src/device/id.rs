//! The numbers that a cache gives to device names.

/// The most names that one cache holds.
pub const MAX_DEVICES: usize = 1 << 20;

/// A name's number in its cache. Names are numbered from 0 in the order that they are added.
pub type DeviceId = u32;
