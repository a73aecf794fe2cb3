//! The entries that a back end's hook is given.

use std::ffi::{CString, c_char};
use std::ptr;

use crate::allocator::Entry;
use crate::error::Result;
use crate::ffi::convert::{output, reference, text};
use crate::ffi::status::{guard, keel_status};
use crate::text::{MAX_NAME_BYTES, MAX_SETTINGS_BYTES};

/// One use of a back end's key, or an item of its value. It and all that it points to are borrowed
/// until `parse` returns, and any thread may read them until then.
#[repr(C)]
pub struct keel_allocator_entry {
    /// The key as it was registered. An item has the key of its list.
    pub key: *const c_char,
    /// The value without padding, such as "64", "[a,b:1]", or "b:1" for an item. It is never empty.
    /// "true" and "false" in any case are "True" and "False", and sizes under a key that ends in
    /// "_mb" have lost their "MiB" suffix.
    pub value: *const c_char,
    /// The byte of the applied string where the value starts.
    pub offset: usize,
    /// Whether the value is a list, which may be empty.
    pub is_list: bool,
    /// A list's items, or the parts of an item such as "b:1". It is NULL if there are none.
    pub items: *const keel_allocator_entry,
    /// How many items there are. A single word has none.
    pub item_count: usize,
}

/// Owns what the entries that it has lent point to.
#[derive(Default)]
pub(super) struct Lender {
    texts: Vec<Vec<u8>>,
    arrays: Vec<Vec<keel_allocator_entry>>,
}

impl Lender {
    /// Items share the `key` of their list, because a key may be long and its items many.
    pub(super) fn lend(
        &mut self,
        entries: &[Entry<'_>],
        key: Option<*const c_char>,
    ) -> *const keel_allocator_entry {
        if entries.is_empty() {
            return ptr::null();
        }
        let lent = entries.iter().map(|entry| {
            let key = key.unwrap_or_else(|| self.lend_text(entry.key));
            keel_allocator_entry {
                key,
                value: self.lend_text(&entry.value),
                offset: entry.offset,
                is_list: entry.is_list,
                items: self.lend(&entry.items, Some(key)),
                item_count: entry.items.len(),
            }
        });
        let lent: Vec<_> = lent.collect();
        let start = lent.as_ptr();
        self.arrays.push(lent);
        start
    }

    fn lend_text(&mut self, text: &str) -> *const c_char {
        let bytes = CString::new(text).unwrap_or_default().into_bytes_with_nul();
        let start = bytes.as_ptr().cast();
        self.texts.push(bytes);
        start
    }
}

/// An entry without its items.
///
/// # Safety
/// `entry` is null, or it and its texts are valid for `'a`.
unsafe fn word<'a>(entry: *const keel_allocator_entry) -> Result<Entry<'a>> {
    // SAFETY: the caller's promise.
    unsafe {
        let entry = reference(entry, "entry")?;
        Ok(Entry {
            key: text(entry.key, "entry.key", MAX_NAME_BYTES)?,
            value: text(entry.value, "entry.value", MAX_SETTINGS_BYTES)?.to_owned(),
            offset: entry.offset,
            is_list: entry.is_list,
            items: Vec::new(),
        })
    }
}

/// Reads an entry's value as a whole number. An error names its key and its place, so a hook can
/// return the status as it is; that holds for the next two calls too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_uint64(
    entry: *const keel_allocator_entry,
    value: *mut u64,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (entry, value) = unsafe { (word(entry)?, output(value, "value")?) };
        value.write(entry.integer()?);
        Ok(())
    })
}

/// Reads an entry's value as a finite number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_double(
    entry: *const keel_allocator_entry,
    value: *mut f64,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (entry, value) = unsafe { (word(entry)?, output(value, "value")?) };
        value.write(entry.float()?);
        Ok(())
    })
}

/// Reads an entry's value as a boolean; "1" and "0" count too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_bool(
    entry: *const keel_allocator_entry,
    value: *mut bool,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (entry, value) = unsafe { (word(entry)?, output(value, "value")?) };
        value.write(entry.boolean()?);
        Ok(())
    })
}

/// Returns `KEEL_ERROR_ARGUMENT`, with a message that gives the entry's key, its value, its place
/// and what was `expected` there: write `return keel_allocator_entry_refuse(entry, "a list");`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_refuse(
    entry: *const keel_allocator_entry,
    expected: *const c_char,
) -> keel_status {
    // SAFETY: the C API's rules.
    guard(|| unsafe { Err(word(entry)?.refuse(text(expected, "expected", MAX_NAME_BYTES)?)) })
}
