//! Parses device names in TensorFlow's grammar, numbers them in a cache and collects them in sets.
//! When the parts of some work ask for different devices, a set picks one device for all of it.
//!
//! ```
//! use keel::device::{DeviceCache, DeviceSet};
//!
//! let cache = DeviceCache::new();
//! let mut wanted = DeviceSet::new(&cache);
//! for name in ["/cpu:0", "cuda:1", "/job:worker/device:GPU:1"] {
//!     wanted.insert(cache.intern(name)?)?;
//! }
//! let device = cache.get(wanted.pick(false)?)?;
//! assert_eq!(device.text(), "/job:worker/device:GPU:1");
//! # Ok::<(), keel::Error>(())
//! ```

mod cache;
mod id;
mod index;
mod list;
mod name;
mod parse;
mod pick;
#[cfg(test)]
mod properties;
mod set;

pub use cache::{Device, DeviceCache};
pub use id::{DeviceId, MAX_DEVICES};
pub use name::{DeviceClass, DeviceName, Word};
pub use pick::NoPick;
pub use set::DeviceSet;
