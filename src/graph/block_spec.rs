//! Block specs: which block of an operand a kernel sees at each position of its grid.

use std::borrow::{Borrow, Cow};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::limits::check_count;
use crate::error::{Result, error};

/// The most dimensions of a block, and the most grid or prefetch arguments of an index map.
pub const MAX_BLOCK_ITEMS: usize = 1024;

/// In a block shape, a dimension of size 1 that the kernel does not see.
pub const SQUEEZED: i64 = -1;

/// Takes the grid position followed by the prefetch arguments, and fills in the block's position.
pub type IndexMap = dyn Fn(&[i64], &mut [i64]) -> Result<()> + Send + Sync;

/// A block shape and an index map, or [`BlockSpec::NO_BLOCK_SPEC`]. An absent spec is a `None`.
#[derive(Clone)]
pub struct BlockSpec {
    /// Only [`BlockSpec::NO_BLOCK_SPEC`] has no shape.
    shape: Option<Vec<i64>>,
    index_map: Option<Arc<IndexMap>>,
    prefetch: Vec<i64>,
}

impl BlockSpec {
    /// The marker for an operand that has no blocks.
    pub const NO_BLOCK_SPEC: Self = Self {
        shape: None,
        index_map: None,
        prefetch: Vec::new(),
    };

    /// A spec with no index map, which gives the first block at every grid position.
    pub fn new(shape: &[i64]) -> Result<Self> {
        check_count(shape.len(), "dimensions", MAX_BLOCK_ITEMS)?;
        if let Some(at) = shape.iter().position(|&size| size < 0 && size != SQUEEZED) {
            return Err(error!(
                Argument,
                "dimension {at} of the block is {}; give a size, or {SQUEEZED} to squeeze it",
                shape[at]
            ));
        }
        let shape = Some(shape.to_vec());
        Ok(Self {
            shape,
            ..Self::NO_BLOCK_SPEC
        })
    }

    /// This spec with `index_map` in place of its own. The marker stays as it is.
    pub fn with_index_map(self, index_map: Arc<IndexMap>) -> Self {
        Self {
            index_map: self.shape.is_some().then_some(index_map),
            ..self
        }
    }

    /// Whether this is [`BlockSpec::NO_BLOCK_SPEC`].
    pub fn is_marker(&self) -> bool {
        self.shape.is_none()
    }

    /// The block's shape. The marker's is empty.
    pub fn shape(&self) -> &[i64] {
        self.shape.as_deref().unwrap_or_default()
    }

    /// The position of the block that is seen at position `grid`.
    pub fn block_at(&self, grid: &[i64]) -> Result<SmallVec<[i64; 8]>> {
        check_count(grid.len(), "grid dimensions", MAX_BLOCK_ITEMS)?;
        if self.is_marker() {
            return Err(error!(Argument, "the no-block-spec marker has no blocks"));
        }
        let mut block = smallvec![0; self.shape().len()];
        if let Some(index_map) = &self.index_map {
            let arguments = grid.iter().chain(&self.prefetch).copied();
            index_map(&arguments.collect::<SmallVec<[_; 16]>>(), &mut block)?;
        }
        Ok(block)
    }

    /// A spec whose index map gets `extra` after the grid position, and before any arguments that
    /// were bound earlier. The marker and a spec with no index map come back as they are.
    pub fn with_prefetch(&self, extra: &[i64]) -> Result<Cow<'_, Self>> {
        if self.index_map.is_none() {
            return Ok(Cow::Borrowed(self));
        }
        check_count(
            extra.len() + self.prefetch.len(),
            "prefetch arguments",
            MAX_BLOCK_ITEMS,
        )?;
        Ok(Cow::Owned(Self {
            prefetch: [extra, &self.prefetch].concat(),
            ..self.clone()
        }))
    }
}

/// Empties both lists at each position where the spec is the marker. An absent spec keeps its value.
pub fn filter_no_block_specs<V>(
    values: &mut [Option<V>],
    specs: &mut [Option<impl Borrow<BlockSpec>>],
) -> Result<()> {
    if values.len() != specs.len() {
        return Err(error!(
            Argument,
            "there are {} values and {} specs; give one spec for each value",
            values.len(),
            specs.len()
        ));
    }
    for (value, spec) in values.iter_mut().zip(specs) {
        if spec.as_ref().is_some_and(|spec| spec.borrow().is_marker()) {
            (*value, *spec) = (None, None);
        }
    }
    Ok(())
}
