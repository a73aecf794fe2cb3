//! Block specs. A handle is the marker's address or a counted reference.

use std::borrow::{Borrow, Cow};
use std::ffi::{c_int, c_void};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;

use super::convert::{array, output, reference};
use super::foreign::Foreign;
use super::status::{call_back, guard, guard_allocating, guard_or, keel_status};
use crate::error::{Result, error};
use crate::ffi::library::keel_release;
use crate::graph::{BlockSpec, MAX_BLOCK_ITEMS, MAX_LIST_ITEMS, SQUEEZED, filter_no_block_specs};

/// An immutable block shape and index map: which block of an operand a kernel sees at each position
/// of its grid. NULL stands for an absent spec.
pub struct keel_block_spec(BlockSpec);

/// In a block shape, a dimension of size 1 that the kernel does not see.
pub const KEEL_BLOCK_SPEC_SQUEEZED: i64 = -1;
const _: () = assert!(KEEL_BLOCK_SPEC_SQUEEZED == SQUEEZED);

/// Fills in `block`, which has one zeroed item for each dimension of the block shape. `arguments`
/// is the grid position followed by the prefetch arguments. Calls may be concurrent.
pub type keel_block_spec_index_map = Option<
    unsafe extern "C" fn(
        arguments: *const i64,
        argument_count: usize,
        block: *mut i64,
        data: *mut c_void,
    ) -> c_int,
>;

static MARKER: keel_block_spec = keel_block_spec(BlockSpec::NO_BLOCK_SPEC);

/// Makes a spec of up to 1,024 dimensions. With a NULL `index_map` it gives the first block at every
/// grid position. If the call succeeds, `release` (which may be NULL) gets `data` once nothing can
/// call `index_map` any more, on the thread that brought that about.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_new(
    shape: *const i64,
    rank: usize,
    index_map: keel_block_spec_index_map,
    data: *mut c_void,
    release: keel_release,
    spec: *mut *const keel_block_spec,
) -> keel_status {
    // SAFETY: the module's rules.
    guard_allocating(|| unsafe {
        let out = output(spec, "spec")?;
        let mut spec = BlockSpec::new(array(shape, rank, "shape", MAX_BLOCK_ITEMS)?)?;
        let data = Foreign::owned(data, release);
        if let Some(index_map) = index_map {
            spec = spec.with_index_map(Arc::new(move |arguments, block| {
                let (start, count) = (arguments.as_ptr(), arguments.len());
                call_back(|| index_map(start, count, block.as_mut_ptr(), data.get())).map_err(
                    |failure| {
                        let (code, message) = (failure.code, failure.message);
                        let colon = if message.is_empty() { "" } else { ": " };
                        error!(
                            Callback,
                            "the index map returned {code} for {arguments:?}{colon}{message}"
                        )
                    },
                )
            }));
        }
        out.write(Arc::into_raw(Arc::new(keel_block_spec(spec))));
        Ok(())
    })
}

/// The marker for an operand that has no blocks, which is not the same as an absent spec. It is
/// always the same pointer, and freeing it does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn keel_block_spec_marker() -> *const keel_block_spec {
    &MARKER
}

/// Frees a spec. Those that were made from it live on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_free(spec: *const keel_block_spec) {
    guard(|| {
        if is_counted(spec) {
            // SAFETY: the caller gives up a counted reference.
            unsafe { Arc::decrement_strong_count(spec) };
        }
        Ok(())
    });
}

/// How many dimensions the block shape has. The marker has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_rank(spec: *const keel_block_spec) -> usize {
    guard_or(0, || {
        // SAFETY: the module's rules.
        let spec = unsafe { reference(spec, "spec") }?;
        Ok(spec.0.shape().len())
    })
}

/// The block shape, borrowed for as long as `spec` lives; NULL if it has no dimensions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_shape(spec: *const keel_block_spec) -> *const i64 {
    guard_or(ptr::null(), || {
        // SAFETY: the module's rules.
        Ok(match unsafe { reference(spec, "spec") }?.0.shape() {
            [] => ptr::null(),
            shape => shape.as_ptr(),
        })
    })
}

/// Writes the position of the block that is seen at position `grid`, of up to 1,024 dimensions.
/// `block_rank` is the room in `block`, and must be the spec's rank.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_block_at(
    spec: *const keel_block_spec,
    grid: *const i64,
    grid_rank: usize,
    block: *mut i64,
    block_rank: usize,
) -> keel_status {
    // SAFETY: the module's rules. `grid` is no longer borrowed when `block` is written.
    guard(|| unsafe {
        let spec = &reference(spec, "spec")?.0;
        let grid = array(grid, grid_rank, "grid", MAX_BLOCK_ITEMS)?;
        let rank = spec.shape().len();
        if block_rank != rank && !spec.is_marker() {
            return Err(error!(
                Argument,
                "block_rank is {block_rank}, but the spec's rank is {rank}"
            ));
        }
        let block = writable(block, rank, "block")?;
        block.copy_from(NonNull::from(&spec.block_at(grid)?[..]).cast(), rank);
        Ok(())
    })
}

/// Gives a spec whose index map gets `extra` after the grid position, and before any arguments that
/// were bound earlier, up to 1,024 in all. NULL, the marker and a spec with no index map come back
/// as the same pointer. Either way, pass `bound` to `keel_block_spec_free` as well as `spec`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_with_prefetch(
    spec: *const keel_block_spec,
    extra: *const i64,
    extra_count: usize,
    bound: *mut *const keel_block_spec,
) -> keel_status {
    // SAFETY: the module's rules; a counted handle came from `Arc::into_raw`.
    guard_allocating(|| unsafe {
        let extra = array(extra, extra_count, "extra", MAX_BLOCK_ITEMS)?;
        let bound = output(bound, "bound")?;
        let made = spec.as_ref().map(|spec| spec.0.with_prefetch(extra));
        if let Some(Cow::Owned(made)) = made.transpose()? {
            bound.write(Arc::into_raw(Arc::new(keel_block_spec(made))));
            return Ok(());
        }
        if is_counted(spec) {
            Arc::increment_strong_count(spec);
        }
        bound.write(spec);
        Ok(())
    })
}

/// Stores NULL in both lists at each position where the spec is the marker, and leaves the rest:
/// an absent spec keeps its value. The lists have one length, of at most 2^20. Nothing is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_filter(
    values: *mut *mut c_void,
    value_count: usize,
    specs: *mut *const keel_block_spec,
    spec_count: usize,
) -> keel_status {
    // SAFETY: the module's rules; a nullable pointer is laid out as an `Option` of one that is not.
    guard(|| unsafe {
        let values = writable(
            values.cast::<Option<NonNull<c_void>>>(),
            value_count,
            "values",
        )?;
        let specs = writable(
            specs.cast::<Option<&keel_block_spec>>(),
            spec_count,
            "specs",
        )?;
        filter_no_block_specs(
            slice::from_raw_parts_mut(values.as_ptr(), value_count),
            slice::from_raw_parts_mut(specs.as_ptr(), spec_count),
        )
    })
}

impl Borrow<BlockSpec> for &keel_block_spec {
    fn borrow(&self) -> &BlockSpec {
        &self.0
    }
}

fn is_counted(spec: *const keel_block_spec) -> bool {
    !spec.is_null() && !ptr::eq(spec, &MARKER)
}

/// The start of an array to write to, which may be null if it is empty.
///
/// # Safety
/// As for [`array`], but the items need not be initialised.
unsafe fn writable<T>(items: *mut T, count: usize, what: &str) -> Result<NonNull<T>> {
    // SAFETY: the caller's promise.
    unsafe {
        array(
            items.cast::<std::mem::MaybeUninit<T>>(),
            count,
            what,
            MAX_LIST_ITEMS,
        )
    }?;
    Ok(NonNull::new(items).unwrap_or(NonNull::dangling()))
}
