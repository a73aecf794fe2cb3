//! Making a copy of libgomp, and the libraries that use it, name Keel's entry points.
//!
//! Each function needs a survey that is up to date, with the loader's list still locked.

use std::io;

use super::entries::Entry;
use super::runtime::Runtime;
use super::survey::{Libgomp, Survey, User};
use crate::sys::bindings::Target;

/// The function that the copy's symbols give for each entry point, or 0.
///
/// # Safety
/// See above.
pub(super) unsafe fn functions(libgomp: &Libgomp) -> impl Iterator<Item = usize> {
    // SAFETY: the caller's promise.
    (libgomp.definitions.iter()).map(|it| it.map_or(0, |it| unsafe { it.function() }))
}

/// Whether any of the copy's symbols names a function outside it.
///
/// # Safety
/// See above.
pub(super) unsafe fn is_redefined(libgomp: &Libgomp) -> bool {
    // SAFETY: the caller's promise.
    unsafe { functions(libgomp) }.any(|it| it != 0 && !libgomp.extent.contains(&it))
}

/// Has the loader bind all later imports to `runtime`'s entry points.
///
/// # Safety
/// See above. `runtime` is this copy's, and stays where it is while the copy is loaded.
pub(super) unsafe fn redefine(libgomp: &Libgomp, runtime: &Runtime) -> Result<(), String> {
    // SAFETY: the caller's promise. Each entry point calls the original until the runtime is on.
    unsafe {
        runtime.publish();
        (libgomp.definitions.iter().zip(Entry::ALL))
            .filter_map(|(definition, (_, entry))| definition.zip(Some(entry)))
            .try_for_each(|(definition, entry)| definition.redefine(entry.address(runtime.copy)))
            .map_err(|cause| format!("Keel cannot change its symbols: {cause}"))
    }
}

/// Rebinds each import that still leads to one of `runtime`'s originals.
///
/// # Safety
/// See above. The loader has been waited for since [`redefine`], so any object that holds an
/// original has been relocated.
pub(super) unsafe fn rebind_users(survey: &Survey, runtime: &Runtime) -> Result<(), String> {
    let rebind = |user: &User| -> io::Result<()> {
        for (import, entry) in &user.imports {
            // SAFETY: the caller's promise.
            unsafe {
                if let Some(entry) = *entry
                    && import.target() == Target::At(runtime.originals[entry as usize])
                {
                    import.rebind(entry.address(runtime.copy))?;
                }
            }
        }
        Ok(())
    };
    survey.users.iter().try_for_each(|user| {
        rebind(user).map_err(|cause| format!("Keel cannot rebind {:?}: {cause}", user.name.path))
    })
}
