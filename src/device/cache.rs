//! Gives device names dense ids.

use std::ffi::CStr;
use std::fmt;
use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use parking_lot::Mutex;

use super::id::{DeviceId, MAX_DEVICES};
use super::index::Index;
use super::list::AppendOnlyList;
use super::name::{DeviceClass, DeviceName};
use crate::error::{Error, Result, error};

/// A name in a cache.
#[derive(Debug)]
pub struct Device {
    /// Ends with a NUL, so that C can borrow it.
    text: Box<str>,
    name: DeviceName,
    class: DeviceClass,
}

impl Device {
    /// The text as it was given.
    #[inline]
    pub fn text(&self) -> &str {
        &self.text[..self.text.len() - 1]
    }

    /// The text as a C string.
    pub fn c_text(&self) -> &CStr {
        CStr::from_bytes_until_nul(self.text.as_bytes()).expect("the text ends with a NUL")
    }

    /// The parsed name.
    pub fn name(&self) -> &DeviceName {
        &self.name
    }

    /// The name's class.
    pub fn class(&self) -> DeviceClass {
        self.class
    }
}

/// Numbers device names by their exact text, and keeps them until it is dropped.
///
/// Any number of threads may use it at once, and only a new name takes a lock. A clone is another
/// handle to the same cache, and equal to it.
#[derive(Clone, Default)]
pub struct DeviceCache(Arc<Shared>);

#[derive(Default)]
struct Shared {
    devices: AppendOnlyList<Device>,
    index: Index,
    add_lock: Mutex<()>,
}

impl DeviceCache {
    /// An empty cache.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id of `text`, which is added if it is new. A refused name changes nothing.
    #[inline]
    pub fn intern(&self, text: &str) -> Result<DeviceId> {
        self.find(text.as_bytes())
            .map_or_else(|| self.add(text), Ok)
    }

    /// The id of `text`, if it has one.
    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<DeviceId> {
        let is_match = |id| self.expect_device(id).text().as_bytes() == text;
        self.0.index.find(hash(text), is_match)
    }

    /// The device with this id.
    #[inline]
    pub fn get(&self, id: DeviceId) -> Result<&Device> {
        let device = self.0.devices.get(id as usize);
        device.ok_or_else(|| self.unknown_id_error(id))
    }

    /// How many names it holds. Their ids are the numbers below this.
    pub fn len(&self) -> usize {
        self.0.devices.len()
    }

    /// Whether it holds no name.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(super) fn expect_device(&self, id: DeviceId) -> &Device {
        self.0
            .devices
            .get(id as usize)
            .expect("the cache gave this id")
    }

    #[cold]
    fn add(&self, text: &str) -> Result<DeviceId> {
        let name: DeviceName = text.parse()?;
        if text.trim().is_empty() {
            return Err(error!(
                Argument,
                "the device name is blank; \"/\" is the name with no fields"
            ));
        }
        let device = Device {
            text: [text, "\0"].concat().into(),
            class: name.class(),
            name,
        };
        let _guard = self.0.add_lock.lock();
        if let Some(id) = self.find(text.as_bytes()) {
            return Ok(id);
        }
        if self.len() == MAX_DEVICES {
            return Err(error!(
                Limit,
                "the device cache is at its limit of {MAX_DEVICES} names"
            ));
        }
        let id = self.len() as DeviceId;
        self.0.index.make_room_for(id)?;
        self.0.devices.push(device)?;
        self.0.index.add(hash(text.as_bytes()), id);
        Ok(id)
    }

    #[cold]
    fn unknown_id_error(&self, id: DeviceId) -> Error {
        let count = self.len();
        error!(
            NotFound,
            "no device has the id {id}; the cache's ids are below {count}"
        )
    }
}

#[inline]
fn hash(text: &[u8]) -> u32 {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    hasher.write(text);
    hasher.finish() as u32
}

impl PartialEq for DeviceCache {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for DeviceCache {}

impl fmt::Debug for DeviceCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts = (0..self.len()).map(|id| self.expect_device(id as DeviceId).text());
        f.debug_list().entries(texts).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn a_full_cache_refuses_new_names_and_still_finds_old_ones() {
        let cache = DeviceCache::new();
        for id in 0..MAX_DEVICES as DeviceId {
            assert_eq!(cache.intern(&format!("gpu:{id}")), Ok(id));
        }
        assert_eq!(cache.intern("cpu:0").unwrap_err().kind(), ErrorKind::Limit);
        assert_eq!(cache.intern("gpu:77"), Ok(77));
        assert_eq!(cache.len(), MAX_DEVICES);
    }
}
