//! Loops over the tiles of an N-dimensional box.

use super::range::{LoopOptions, for_range_in_steps};
use crate::error::{Result, error};
use crate::parallel::launch::LaunchError;

/// The most dimensions that a tiled loop can have.
pub const MAX_RANK: usize = 16;

/// Calls `body(begin, end, slot)` once for each tile of the box from the origin to `extents`. Tiles
/// at the far edges are cut short, a tile size of 0 means the whole extent, and an extent of 0 or
/// less means no tiles. They are scheduled as the items of [`for_range`](super::for_range), with
/// the last dimension changing fastest.
pub fn for_tiles<E: Send + 'static>(
    options: LoopOptions<'_>,
    extents: &[i64],
    tile: &[i64],
    body: impl Fn(&[i64], &[i64], usize) -> Result<(), E> + Sync,
) -> Result<(), LaunchError<E>> {
    let grid = Grid::new(extents, tile)?;
    let rank = extents.len();
    for_range_in_steps(options, 0..grid.tiles, |chunk, slot, stop| {
        let (mut begin, mut end) = (grid.corner(chunk.start), [0; MAX_RANK]);
        for _ in chunk.take_while(|_| !stop.is_set()) {
            for axis in 0..rank {
                end[axis] = begin[axis]
                    .saturating_add(grid.steps[axis])
                    .min(extents[axis]);
            }
            body(&begin[..rank], &end[..rank], slot)?;
            for axis in (0..rank).rev() {
                begin[axis] = if end[axis] < extents[axis] {
                    end[axis]
                } else {
                    0
                };
                if begin[axis] != 0 {
                    break;
                }
            }
        }
        Ok(())
    })
}

struct Grid {
    rank: usize,
    steps: [i64; MAX_RANK],
    counts: [i64; MAX_RANK],
    tiles: i64,
}

impl Grid {
    fn new(extents: &[i64], tile: &[i64]) -> Result<Self> {
        let rank = extents.len();
        if !(1..=MAX_RANK).contains(&rank) || tile.len() != rank {
            let sizes = tile.len();
            return Err(error!(
                Argument,
                "{rank} extents and {sizes} tile sizes; give 1 to {MAX_RANK} of each, equally many"
            ));
        }
        let (mut steps, mut counts) = ([1; MAX_RANK], [1; MAX_RANK]);
        for (axis, (&extent, &size)) in extents.iter().zip(tile).enumerate() {
            if size < 0 {
                return Err(error!(
                    Argument,
                    "tile[{axis}] is {size}; give a positive size, or 0 for the whole extent"
                ));
            }
            steps[axis] = if size == 0 { extent } else { size };
            counts[axis] = if extent > 0 {
                (extent - 1) / steps[axis] + 1
            } else {
                0
            };
        }
        let product = || {
            counts
                .iter()
                .try_fold(1i64, |product, &count| product.checked_mul(count))
        };
        let tiles = if counts.contains(&0) {
            Some(0)
        } else {
            product()
        };
        let tiles = tiles.ok_or_else(|| error!(Limit, "there are more than 2^63 - 1 tiles"))?;
        Ok(Self {
            rank,
            steps,
            counts,
            tiles,
        })
    }

    fn corner(&self, mut tile: i64) -> [i64; MAX_RANK] {
        let mut corner = [0; MAX_RANK];
        for axis in (0..self.rank).rev() {
            corner[axis] = tile % self.counts[axis] * self.steps[axis];
            tile /= self.counts[axis];
        }
        corner
    }
}
