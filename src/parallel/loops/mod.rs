//! Loops over a range, a slice or tiles, and reductions. Each is a launch with a task for each slot.

mod blocks;
mod chunks;
mod range;
mod reduce;
mod shares;
mod tiles;

pub use self::chunks::for_chunks_mut;
pub use self::range::{LoopOptions, Schedule, for_range};
pub use self::reduce::reduce;
pub use self::tiles::{MAX_RANK, for_tiles};
