//! Scopes, and overrides that travel between threads.

use super::cell::keel_config;
use super::value::{give, keel_config_value};
use crate::config::{Overrides, Scope};
use crate::ffi::convert::{output, reference};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard_allocating, keel_status};

/// A change to the calling thread's overrides that lasts until it is freed.
pub struct keel_config_scope(#[expect(dead_code, reason = "it acts when dropped")] Scope);

/// All of a thread's overrides at one moment. It keeps their values alive.
pub struct keel_config_overrides(Overrides);

/// keel_config_set_local() until the scope is freed. The scope keeps the cell alive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_scope_new(
    config: *const keel_config,
    value: *const keel_config_value,
    scope: *mut *mut keel_config_scope,
) -> keel_status {
    // SAFETY: the module's contract.
    guard_allocating(|| unsafe {
        let config = reference(config, "config")?;
        let out = output(scope, "scope")?;
        let scope = give(config, value, |value| config.cell.scope(value))?;
        out.write(into_handle(keel_config_scope(scope)));
        Ok(())
    })
}

/// Ends a scope: puts back what it replaced, or that there was nothing, without asking a validator.
/// End scopes innermost first, in the task and on the thread that began them; on another thread
/// this frees the scope and changes no override.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_scope_free(scope: *mut keel_config_scope) {
    // SAFETY: the module's contract.
    unsafe { free_handle(scope) }
}

/// Captures the calling thread's overrides, for an executor of your own; Keel's launches and loops
/// need no help. It takes the same time however many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_overrides_new(
    overrides: *mut *mut keel_config_overrides,
) -> keel_status {
    guard_allocating(|| {
        // SAFETY: the module's contract.
        let out = unsafe { output(overrides, "overrides") }?;
        out.write(into_handle(keel_config_overrides(Overrides::capture())));
        Ok(())
    })
}

/// Makes `overrides` the calling thread's only ones until the scope is freed, which also undoes any
/// that were set meanwhile. `overrides` may be freed first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_overrides_apply(
    overrides: *const keel_config_overrides,
    scope: *mut *mut keel_config_scope,
) -> keel_status {
    // SAFETY: the module's contract.
    guard_allocating(|| unsafe {
        let overrides = &reference(overrides, "overrides")?.0;
        output(scope, "scope")?.write(into_handle(keel_config_scope(overrides.apply())));
        Ok(())
    })
}

/// Frees captured overrides.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_overrides_free(overrides: *mut keel_config_overrides) {
    // SAFETY: the module's contract.
    unsafe { free_handle(overrides) }
}
