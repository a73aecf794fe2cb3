//! Reading and setting cells.

use std::ffi::{c_char, c_void};
use std::ptr;

use super::cell::keel_config;
use super::value::{foreign, give, global, keel_config_value, to_c};
use crate::config::{Config, Value};
use crate::ffi::convert::{output, owned_text, reference};
use crate::ffi::foreign::Foreign;
use crate::ffi::status::{guard, guard_allocating, guard_hot, guard_or, keel_status};

/// Gives the effective value, for you to clear: the calling thread's override if it has one,
/// otherwise the global value. No read waits for another thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get(
    config: *const keel_config,
    value: *mut keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    unsafe { read(config, value, |cell| Some(cell.get())) }
}

/// The effective value of a bool cell; false for any other type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_bool(config: *const keel_config) -> bool {
    // SAFETY: the module's contract.
    let value = unsafe { config.as_ref() }.and_then(|config| config.cell.get_bool());
    value.unwrap_or_default()
}

/// The effective value of an int or enum cell; 0 for any other type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_int(config: *const keel_config) -> i64 {
    // SAFETY: the module's contract.
    let value = unsafe { config.as_ref() }.and_then(|config| config.cell.get_int());
    value.unwrap_or_default()
}

/// The effective value of a double cell; 0 for any other type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_double(config: *const keel_config) -> f64 {
    // SAFETY: the module's contract.
    let value = unsafe { config.as_ref() }.and_then(|config| config.cell.get_double());
    value.unwrap_or_default()
}

/// The effective object of an object cell; NULL for any other type. Unlike keel_config_get(), it
/// does not keep the object alive, so it suits those that have no `release`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_object(config: *const keel_config) -> *mut c_void {
    guard_or(ptr::null_mut(), || {
        // SAFETY: the module's contract.
        let value = unsafe { reference(config, "config") }?.cell.get();
        Ok(foreign(&value).map_or(ptr::null_mut(), Foreign::get))
    })
}

/// Gives the effective value as text, such as `false`, `0.5` or a choice's name. It fails for an
/// object.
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

/// Gives the global value, for you to clear.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_global(
    config: *const keel_config,
    value: *mut keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    unsafe { read(config, value, |cell| Some(cell.get_global())) }
}

/// Replaces the global value. Overrides keep winning.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_set_global(
    config: *const keel_config,
    value: *const keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    guard_allocating(|| unsafe {
        let config = reference(config, "config")?;
        give(config, value, |value| {
            config.cell.set_global(global(value)?)
        })
    })
}

/// Gives the calling thread's override, or an unset value, for you to clear.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_get_local(
    config: *const keel_config,
    value: *mut keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    unsafe { read(config, value, Config::get_local) }
}

/// Sets the calling thread's override; an unset value removes it. The thread's launches and loops
/// see it and new threads do not. It is released when the thread exits, or when the task that set
/// it ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_set_local(
    config: *const keel_config,
    value: *const keel_config_value,
) -> keel_status {
    // SAFETY: the module's contract.
    guard(|| unsafe {
        let config = reference(config, "config")?;
        give(config, value, |value| config.cell.swap_local(value)).map(drop)
    })
}

/// keel_config_set_local() that also gives the previous override, or an unset value, for you to
/// clear.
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
        let old = give(config, value, |value| config.cell.swap_local(value))?;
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
