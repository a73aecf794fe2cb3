//! The values of a back end's keys
//!
//! You need these calls only if you add keys of your own with `keel_allocator_register_keys`. The
//! `parse` function of your hook gets one entry for each `key:value` in the settings string that
//! has one of your keys. The calls here convert an entry's value to a number or a boolean, or
//! refuse it with a message that tells the user where the mistake is.

use std::ffi::{CString, c_char};
use std::ptr;

use crate::allocator::Entry;
use crate::error::Result;
use crate::ffi::convert::{output, reference, text};
use crate::ffi::status::{guard, keel_status};
use crate::text::{MAX_NAME_BYTES, MAX_SETTINGS_BYTES};

/// One `key:value` of a settings string, or one item inside such a value. The entry and everything
/// that it points to belong to Keel. They are valid until your `parse` function returns, and any
/// thread may read them until then.
#[repr(C)]
pub struct keel_allocator_entry {
    /// The key, spelled as you registered it. An item has the key of the list that it is in.
    pub key: *const c_char,
    /// The value without the white space around its words, such as "64" or "[a,b:1]", or "b:1" for
    /// an item of that list. It is never empty. Keel respells "true" and "false" in any letter case
    /// as "True" and "False". If the key ends in "_mb", it removes a unit of "M", "MB" or "MiB"
    /// from a size.
    pub value: *const c_char,
    /// The offset in bytes at which the value starts in the string that was applied.
    pub offset: usize,
    /// Whether the value is a list, which may be empty.
    pub is_list: bool,
    /// The items of a list, or the parts of an item such as "b:1", which are "b" and "1". It is
    /// NULL if there are none.
    pub items: *const keel_allocator_entry,
    /// How many items there are. A single word has none.
    pub item_count: usize,
}

/// Owns the strings and arrays that the entries given to C point to.
#[derive(Default)]
pub(super) struct EntryStorage {
    texts: Vec<Vec<u8>>,
    arrays: Vec<Vec<keel_allocator_entry>>,
}

impl EntryStorage {
    /// Converts `entries` to an array for C that is valid for as long as `self`. Items point to the
    /// `key` of their list instead of copying it, because a key may be long and have many items.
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

/// Converts an entry from C, and leaves out its items.
///
/// # Safety
/// `entry` is null, or it and its texts are valid for `'a`.
unsafe fn without_items<'a>(entry: *const keel_allocator_entry) -> Result<Entry<'a>> {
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

/// Reads an entry's value as a whole number. If it is not one, the call fails with
/// `KEEL_ERROR_ARGUMENT` and a message that gives the key and the value's position. Return that
/// status from `parse` to pass the message on to the caller of `keel_allocator_apply`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_uint64(
    entry: *const keel_allocator_entry,
    value: *mut u64,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (entry, value) = unsafe { (without_items(entry)?, output(value, "value")?) };
        value.write(entry.integer()?);
        Ok(())
    })
}

/// Reads an entry's value as a finite number. It fails as `keel_allocator_entry_uint64` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_double(
    entry: *const keel_allocator_entry,
    value: *mut f64,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (entry, value) = unsafe { (without_items(entry)?, output(value, "value")?) };
        value.write(entry.float()?);
        Ok(())
    })
}

/// Reads an entry's value as a boolean. It accepts true and false, t and f, yes and no, y and n, on
/// and off, and 1 and 0, in any letter case. It fails as `keel_allocator_entry_uint64` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_bool(
    entry: *const keel_allocator_entry,
    value: *mut bool,
) -> keel_status {
    guard(|| {
        // SAFETY: the C API's rules.
        let (entry, value) = unsafe { (without_items(entry)?, output(value, "value")?) };
        value.write(entry.boolean()?);
        Ok(())
    })
}

/// Makes the error for a value that your `parse` function does not accept, and returns
/// `KEEL_ERROR_ARGUMENT`. The message gives the entry's key, its value, its position and what you
/// `expected` there. Write `return keel_allocator_entry_refuse(entry, "a list");`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_allocator_entry_refuse(
    entry: *const keel_allocator_entry,
    expected: *const c_char,
) -> keel_status {
    // SAFETY: the C API's rules.
    guard(|| unsafe {
        Err(without_items(entry)?.refuse(text(expected, "expected", MAX_NAME_BYTES)?))
    })
}
