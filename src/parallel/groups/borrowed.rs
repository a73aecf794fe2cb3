//! Groups that end with the call that makes them, so that their jobs can borrow from its caller.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::error::GroupError;
use super::scope::{Extent, GroupOptions, Scope};
use crate::parallel::unwind::contain;
use crate::sys::memory;

/// Calls `body` with a new group on the current pool, and waits for all of the group's jobs. So the
/// jobs may borrow from the caller. A panic in `body` or in a job drops the jobs that have not
/// started, and is resumed once the others have ended.
///
/// ```
/// let (mut left, mut right) = (0, 0);
/// keel::parallel::scope(|scope| {
///     scope.spawn(|_| left = 1);
///     scope.spawn(|_| right = 2);
/// });
/// assert_eq!(left + right, 3);
/// ```
///
/// A job cannot borrow what ends before the scope does:
///
/// ```compile_fail,E0373
/// keel::parallel::scope(|scope| {
///     let local = 1;
///     scope.spawn(|_| println!("{local}"));
/// });
/// ```
///
/// # Panics
/// Also if there is no memory for the group; [`scope_with`] returns an error then.
#[inline]
pub fn scope<'scope, R>(body: impl FnOnce(&Scope<'scope>) -> R) -> R {
    let mut result = None;
    match scope_with(GroupOptions::default(), |scope| result = Some(body(scope))) {
        Err(GroupError::Refused(cause)) => panic!("{cause}"),
        _ => result.expect("the body has returned"),
    }
}

/// [`scope`] with options, for jobs that can fail.
///
/// ```
/// use keel::parallel::{GroupError, GroupOptions, Priority, scope_with};
///
/// let mut options = GroupOptions::default();
/// options.priority = Priority::High;
/// let outcome = scope_with(options, |scope| scope.try_spawn(|_| Err("no input")));
/// assert!(matches!(outcome, Err(GroupError::Failed("no input"))));
/// ```
#[inline]
pub fn scope_with<'scope, E: Send + 'static, R>(
    options: GroupOptions<'_>,
    body: impl FnOnce(&Scope<'scope, E>) -> R,
) -> Result<R, GroupError<E>> {
    // SAFETY: it stays here, and is waited for below whatever `body` does.
    let scope = unsafe { Scope::open(options, Extent::Call) }.ok_or_else(memory::shortage)?;
    match catch_unwind(AssertUnwindSafe(|| body(&scope))) {
        Ok(result) => wait_to_the_end(&scope).map(|()| result),
        Err(panic) => {
            scope.cancel();
            contain(|| drop(wait_to_the_end(&scope)));
            resume_unwind(panic)
        }
    }
}

/// For the thread whose stack the jobs borrow. A job's own misuse can get this wait refused for a
/// moment, as part of a circle, and the jobs must end all the same.
#[inline]
fn wait_to_the_end<E: Send + 'static>(scope: &Scope<'_, E>) -> Result<(), GroupError<E>> {
    scope.wait().inspect_err(|_| {
        (scope.binding.existing_place()).inspect(|place| _ = place.group().sleep_until_idle());
    })
}
