//! Reading and writing a cell
//!
//! A cell's effective value is the calling thread's override if it has one, and otherwise the
//! global value. Most code reads it with `keel_config_get_bool`, `keel_config_get_int` or
//! `keel_config_get_double`, which return it directly. The calls that end in `_global` work on the
//! global value alone, and those that end in `_local` on the calling thread's override.
//!
//! A call that sets a value fails with `KEEL_ERROR_ARGUMENT` if the value does not fit the cell's
//! type, and with `KEEL_ERROR_CALLBACK` if the cell's validator refuses it.

use std::ffi::{c_char, c_void};
use std::ptr;

use super::cell::{keel_config, store_from_c};
use super::value::{keel_config_value, object_of, refuse_unset, to_c};
use crate::config::{Config, Value};
use crate::ffi::convert::{output, owned_text, reference};
use crate::ffi::foreign::Foreign;
use crate::ffi::status::{guard, guard_allocating, guard_hot, guard_or, keel_status};

/// Gives the effective value of a cell of any type: the calling thread's override if it has one,
/// and otherwise the global value. Pass `value` to `keel_config_value_clear` when you have finished
/// with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get(
    config: *const keel_config,
    value: *mut keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    unsafe { read(config, value, |cell| Some(cell.get())) }
}

/// Returns the effective value of a bool cell, or false if the cell has another type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_bool(config: *const keel_config) -> bool {
    // SAFETY: the module's contract.
    let value = unsafe { config.as_ref() }.and_then(|config| config.cell.get_bool());
    value.unwrap_or_default()
}

/// Returns the effective value of an int cell, or the index of an enum cell's effective choice.
/// Returns 0 if the cell has another type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_int(config: *const keel_config) -> i64 {
    // SAFETY: the module's contract.
    let value = unsafe { config.as_ref() }.and_then(|config| config.cell.get_int());
    value.unwrap_or_default()
}

/// Returns the effective value of a double cell, or 0 if the cell has another type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_double(config: *const keel_config) -> f64 {
    // SAFETY: the module's contract.
    let value = unsafe { config.as_ref() }.and_then(|config| config.cell.get_double());
    value.unwrap_or_default()
}

/// Returns the effective value of an object cell, or NULL if the cell has another type.
///
/// This call does not keep the object alive, so another thread that replaces the value can cause it
/// to be released while you use it. It suits objects that have no `release` and that you keep alive
/// yourself. Read other objects with `keel_config_get`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_object(config: *const keel_config) -> *mut c_void {
    guard_or(ptr::null_mut(), || {
        // SAFETY: the module's contract.
        let value = unsafe { reference(config, "config") }?.cell.get();
        Ok(object_of(&value).map_or(ptr::null_mut(), Foreign::get))
    })
}

/// Gives the effective value as text, such as `false`, `0.5` or the name of a choice. Free the text
/// with `keel_text_free`. An object has no text, so the call fails with `KEEL_ERROR_ARGUMENT` for
/// an object cell.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_text(
    config: *const keel_config,
    text: *mut *mut c_char,
) -> keel_status {
    // SAFETY: the module's contract.
    guard_allocating(|| unsafe {
        let cell = &reference(config, "config")?.cell;
        output(text, "text")?.write(owned_text(&cell.format(&cell.get())?));
        Ok(())
    })
}

/// Gives the global value, even if the calling thread has an override. Pass `value` to
/// `keel_config_value_clear` when you have finished with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_global(
    config: *const keel_config,
    value: *mut keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    unsafe { read(config, value, |cell| Some(cell.get_global())) }
}

/// Replaces the global value with `value`, which cannot be unset. A thread that has an override
/// goes on reading its override.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_set_global(
    config: *const keel_config,
    value: *const keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    guard_allocating(|| unsafe {
        let config = reference(config, "config")?;
        store_from_c(config, value, |value| {
            config.cell.set_global(refuse_unset(value)?)
        })
    })
}

/// Gives the calling thread's override, or an unset value if it has none. Pass `value` to
/// `keel_config_value_clear` when you have finished with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_local(
    config: *const keel_config,
    value: *mut keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    unsafe { read(config, value, Config::get_local) }
}

/// Sets the calling thread's override, or removes it if `value` is unset. The launches, loops and
/// jobs that this thread starts see the override, but a thread that it creates does not.
///
/// The override lasts until you change it or the thread exits. If you set it inside a task or a
/// job, it ends when that task or job does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_set_local(
    config: *const keel_config,
    value: *const keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    guard(|| unsafe {
        let config = reference(config, "config")?;
        store_from_c(config, value, |value| config.cell.swap_local(value)).map(drop)
    })
}

/// Sets the calling thread's override as `keel_config_set_local` does, and gives the override that
/// it replaces, or an unset value if there was none. Pass `previous` to `keel_config_value_clear`
/// when you have finished with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_swap_local(
    config: *const keel_config,
    value: *const keel_config_value,
    previous: *mut keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    guard(|| unsafe {
        let config = reference(config, "config")?;
        // `previous` may be `value`, so it is only checked until that has been read.
        output(previous, "previous")?;
        let old = store_from_c(config, value, |value| config.cell.swap_local(value))?;
        previous.write(to_c(old));
        Ok(())
    })
}

unsafe fn read(
    config: *const keel_config,
    value: *mut keel_config_value,
    get: impl FnOnce(&Config) -> Option<Value>,
) -> keel_status {
    // SAFETY: the caller passes on the module's contract.
    guard_hot(|| unsafe {
        let cell = &reference(config, "config")?.cell;
        output(value, "value")?.write(to_c(get(cell)));
        Ok(())
    })
}
