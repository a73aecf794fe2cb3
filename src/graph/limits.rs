//! How large a graph may be, and what happens when there is no memory for it.

use crate::error::{Result, error};
use crate::sys::memory;

/// How deep regions may nest.
pub const MAX_REGION_DEPTH: usize = 256;
/// The most items in any list of a node, and the most inputs or outputs of a graph.
pub const MAX_LIST_ITEMS: usize = 1 << 20;
/// The most nodes, values, region uses, or operands and effects together, in one graph.
pub const MAX_GRAPH_ITEMS: usize = 1 << 28;
/// The longest type, in bytes. A tuple type can be far longer than any name.
pub const MAX_TYPE_BYTES: usize = 1 << 20;
/// The most bytes in a constant, or in all the attribute values of one node.
pub const MAX_DATA_BYTES: usize = 1 << 30;

pub(super) fn check_count(count: usize, what: &str, limit: usize) -> Result<()> {
    if count > limit {
        return Err(error!(Limit, "{count} {what}; the limit is {limit}"));
    }
    Ok(())
}

/// Fails unless there is memory to sort, index or describe this many items of a graph's lists.
/// It comes before code that cannot check each of its allocations.
pub(super) fn check_memory_for(items: usize) -> Result<()> {
    const MOST_BYTES_PER_ITEM: usize = 256;
    memory::check_room_for(items * MOST_BYTES_PER_ITEM)
}

/// Panics if memory has run out. It serves the public methods that cannot return an error.
pub(super) fn or_panic<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|shortage| panic!("{shortage}"))
}
