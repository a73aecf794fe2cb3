//! Block specs
//!
//! A kernel that runs over a grid, as in JAX's Pallas, sees one block of each operand at each
//! position of the grid. A block spec says which block. It has the shape of a block, and an index
//! map: a function of yours that turns a grid position into a block position.
//!
//! Make a spec with `keel_block_spec_new`, and ask it for a block with `keel_block_spec_block_at`.
//! In place of a spec, an operand may have NULL, which means that its spec is absent, or the marker
//! from `keel_block_spec_marker`, which means that it has no blocks.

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

/// A block shape and an index map, which together say which block of an operand a kernel sees at
/// each position of its grid. A spec never changes, so any number of threads may use it at once. A
/// NULL pointer stands for an absent spec.
pub struct keel_block_spec(BlockSpec);

/// Put this in a block shape for a dimension of size 1 that the kernel does not see.
pub const KEEL_BLOCK_SPEC_SQUEEZED: i64 = -1;
const _: () = assert!(KEEL_BLOCK_SPEC_SQUEEZED == SQUEEZED);

/// Works out which block a kernel sees at one position of its grid. `arguments` holds the grid
/// position, followed by any arguments that `keel_block_spec_with_prefetch` has bound. Write the
/// block's position to `block`, which has one item for each dimension of the block shape and starts
/// as all zeros. Return 0, or non-zero to fail. Several threads may call the map at once.
pub type keel_block_spec_index_map = Option<
    unsafe extern "C" fn(
        arguments: *const i64,
        argument_count: usize,
        block: *mut i64,
        data: *mut c_void,
    ) -> c_int,
>;

static MARKER: keel_block_spec = keel_block_spec(BlockSpec::NO_BLOCK_SPEC);

/// Makes a spec, which you free with `keel_block_spec_free`. `shape` gives the block's size in each
/// of `rank` dimensions, of which there are at most 1,024. Each size is 0 or more, or is
/// `KEEL_BLOCK_SPEC_SQUEEZED`. If `index_map` is NULL, the spec gives the first block at every grid
/// position.
///
/// Keel passes `data` to `index_map`, and takes it over if this call succeeds. Unless `release` is
/// NULL, Keel calls it on `data` once this spec and all that were made from it have been freed, on
/// the thread that frees the last one. If `index_map` is NULL, Keel calls it before this call
/// returns.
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

/// Returns the marker, a special spec which says that an operand has no blocks. That is not the
/// same as an absent spec. The marker is always the same pointer, so you can test for it with `==`,
/// and freeing it does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn keel_block_spec_marker() -> *const keel_block_spec {
    &MARKER
}

/// Frees a spec. Specs that `keel_block_spec_with_prefetch` made from it stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_free(spec: *const keel_block_spec) {
    guard(|| {
        if is_reference_counted(spec) {
            // SAFETY: the caller gives up a counted reference.
            unsafe { Arc::decrement_strong_count(spec) };
        }
        Ok(())
    });
}

/// Returns how many dimensions the block shape has, which is 0 for the marker.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_rank(spec: *const keel_block_spec) -> usize {
    guard_or(0, || {
        // SAFETY: the module's rules.
        let spec = unsafe { reference(spec, "spec") }?;
        Ok(spec.0.shape().len())
    })
}

/// Returns the block shape, or NULL if it has no dimensions. The array is valid until you free
/// `spec`.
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

/// Writes to `block` the position of the block that the kernel sees at the position `grid`. `grid`
/// has `grid_rank` items, at most 1,024. `block` has room for `block_rank` items, which must equal
/// `keel_block_spec_rank` of the spec.
///
/// The call fails with `KEEL_ERROR_CALLBACK` if the index map fails, and with `KEEL_ERROR_ARGUMENT`
/// if `spec` is NULL or the marker.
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
        let block = output_array(block, rank, "block")?;
        block.copy_from(NonNull::from(&spec.block_at(grid)?[..]).cast(), rank);
        Ok(())
    })
}

/// Gives a spec like `spec` whose index map also gets the prefetch arguments in `extra`. The map
/// gets the grid position first, then `extra`, then any arguments that were already bound to
/// `spec`. A spec can have at most 1,024 prefetch arguments in all.
///
/// If `spec` is NULL, is the marker or has no index map, there is nothing to bind, and `*bound` is
/// the same pointer as `spec`. Even then, pass both `spec` and `*bound` to `keel_block_spec_free`.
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
        if is_reference_counted(spec) {
            Arc::increment_strong_count(spec);
        }
        bound.write(spec);
        Ok(())
    })
}

/// Blanks out the operands that have no blocks. `values` holds one pointer of yours for each spec
/// in `specs`. Wherever `specs[i]` is the marker, the call sets both `specs[i]` and `values[i]` to
/// NULL. It leaves every other position as it is, including those whose spec is absent, and it
/// frees nothing. The two counts must be equal, and at most 2^20.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_block_spec_filter(
    values: *mut *mut c_void,
    value_count: usize,
    specs: *mut *const keel_block_spec,
    spec_count: usize,
) -> keel_status {
    // SAFETY: the module's rules; a nullable pointer is laid out as an `Option` of one that is not.
    guard(|| unsafe {
        let values = output_array(
            values.cast::<Option<NonNull<c_void>>>(),
            value_count,
            "values",
        )?;
        let specs = output_array(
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

/// Every handle but null and the marker comes from `Arc::into_raw`.
fn is_reference_counted(spec: *const keel_block_spec) -> bool {
    !spec.is_null() && !ptr::eq(spec, &MARKER)
}

/// The start of an array to write to, which may be null if it is empty.
///
/// # Safety
/// As for [`array`], but the items need not be initialised.
unsafe fn output_array<T>(items: *mut T, count: usize, what: &str) -> Result<NonNull<T>> {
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
