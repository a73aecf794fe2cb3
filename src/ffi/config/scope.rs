//! Scopes and captured overrides
//!
//! A scope changes the calling thread's overrides, and undoes the change when you free it. Begin
//! one with `keel_config_scope_new` and end it with `keel_config_scope_free`.
//!
//! Keel carries a thread's overrides into its launches, loops and jobs for you. To carry them to a
//! thread of your own, capture them with `keel_config_overrides_new`, and call
//! `keel_config_overrides_apply` on the other thread.

use super::cell::{keel_config, store_from_c};
use super::value::keel_config_value;
use crate::config::{Overrides, Scope};
use crate::ffi::convert::{output, reference};
use crate::ffi::handles::{free_handle, into_handle};
use crate::ffi::status::{guard_allocating, keel_status};

/// A change to one thread's overrides, which lasts until you free the scope.
pub struct keel_config_scope(#[expect(dead_code, reason = "it acts when dropped")] Scope);

/// The overrides that a thread had at one moment. Their values stay alive for as long as this
/// handle does, and the thread's later changes do not affect it.
pub struct keel_config_overrides(Overrides);

/// Sets the calling thread's override as `keel_config_set_local` does, and gives a scope. Pass the
/// scope to `keel_config_scope_free` to restore the previous override. The scope keeps the cell
/// alive, so you may free `config` first.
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
        let scope = store_from_c(config, value, |value| config.cell.scope(value))?;
        out.write(into_handle(keel_config_scope(scope)));
        Ok(())
    })
}

/// Ends a scope and frees it. The overrides that the scope replaced come back, and an override that
/// replaced nothing is removed. No validator is called, so this cannot fail.
///
/// End the innermost scope first, and end each scope on the thread and in the task that began it.
/// On any other thread, this call frees the scope but changes no override.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_scope_free(scope: *mut keel_config_scope) {
    // SAFETY: the module's contract.
    unsafe { free_handle(scope) }
}

/// Captures all of the calling thread's overrides, so that you can apply them on another thread.
/// Free the result with `keel_config_overrides_free`. The call takes the same time however many
/// overrides there are. You need it only for threads of your own, and not for Keel's launches,
/// loops and jobs.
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

/// Replaces all of the calling thread's overrides with the captured ones, and gives a scope.
/// Passing the scope to `keel_config_scope_free` restores exactly the overrides that the thread had
/// before, so it also undoes any that the thread set in between. You may free `overrides` before
/// the scope.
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

/// Frees captured overrides. Scopes that were made from them are not affected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn keel_config_overrides_free(overrides: *mut keel_config_overrides) {
    // SAFETY: the module's contract.
    unsafe { free_handle(overrides) }
}
