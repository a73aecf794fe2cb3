//! Sets of one cache's devices.

use std::fmt;

use fixedbitset::{Block, FixedBitSet};

use super::cache::DeviceCache;
use super::id::DeviceId;
use crate::error::{Result, error};
use crate::sys::memory;

/// A bitmap of ids. It keeps their cache alive, and holds only ids that the cache gave.
///
/// It prints as `[name,name]`, in id order.
#[derive(Clone)]
pub struct DeviceSet {
    cache: DeviceCache,
    ids: FixedBitSet,
}

impl DeviceSet {
    /// An empty set of `cache`'s devices.
    pub fn new(cache: &DeviceCache) -> Self {
        Self {
            cache: cache.clone(),
            ids: FixedBitSet::new(),
        }
    }

    /// The cache that the ids belong to.
    pub fn cache(&self) -> &DeviceCache {
        &self.cache
    }

    /// Adds `id`, which the cache must have given.
    pub fn insert(&mut self, id: DeviceId) -> Result<()> {
        self.cache.get(id)?;
        memory::check()?;
        self.ids.grow_and_insert(id as usize);
        Ok(())
    }

    /// Takes out `id` if it is there. The cache must have given it.
    pub fn remove(&mut self, id: DeviceId) -> Result<()> {
        self.cache.get(id)?;
        if self.contains(id) {
            self.ids.remove(id as usize);
        }
        Ok(())
    }

    /// Whether `id` is in the set.
    pub fn contains(&self, id: DeviceId) -> bool {
        self.ids.contains(id as usize)
    }

    /// How many devices it holds.
    pub fn len(&self) -> usize {
        self.ids.count_ones(..)
    }

    /// Whether it holds no device.
    pub fn is_empty(&self) -> bool {
        self.ids.is_clear()
    }

    /// Adds the devices of `other`, which must have the same cache.
    pub fn union_with(&mut self, other: &Self) -> Result<()> {
        self.check_same_cache(other)?;
        memory::check()?;
        self.ids.union_with(&other.ids);
        Ok(())
    }

    /// Keeps only the devices that are also in `other`, which must have the same cache.
    pub fn intersect_with(&mut self, other: &Self) -> Result<()> {
        self.check_same_cache(other)?;
        self.ids.intersect_with(&other.ids);
        Ok(())
    }

    /// The lowest id in the set that is not below `from`.
    #[inline]
    pub fn first_from(&self, from: DeviceId) -> Option<DeviceId> {
        let blocks = self.ids.as_slice();
        let mut at = from / Block::BITS;
        let mut block = blocks.get(at as usize)? & (Block::MAX << (from % Block::BITS));
        while block == 0 {
            at += 1;
            block = *blocks.get(at as usize)?;
        }
        Some(at * Block::BITS + block.trailing_zeros())
    }

    /// The ids in rising order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = DeviceId> {
        self.ids.ones().map(|id| id as DeviceId)
    }

    fn check_same_cache(&self, other: &Self) -> Result<()> {
        if self.cache != other.cache {
            return Err(error!(
                Conflict,
                "the device sets belong to different caches"
            ));
        }
        Ok(())
    }
}

/// Equal sets have the same cache and the same ids.
impl PartialEq for DeviceSet {
    fn eq(&self, other: &Self) -> bool {
        // The bitmaps' own equality would compare their lengths too.
        self.cache == other.cache
            && self.ids.is_subset(&other.ids)
            && other.ids.is_subset(&self.ids)
    }
}

impl Eq for DeviceSet {}

impl fmt::Display for DeviceSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        for (at, id) in self.iter().enumerate() {
            let comma = if at == 0 { "" } else { "," };
            write!(f, "{comma}{}", self.cache.expect_device(id).text())?;
        }
        f.write_str("]")
    }
}

impl fmt::Debug for DeviceSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
