//! Task groups: jobs that are waited for, cancelled and ranked together.

mod binding;
mod join;
mod owned;
mod scope;

pub use self::join::join;
pub use self::owned::TaskGroup;
pub use self::scope::{GroupError, GroupOptions, Scope, scope, scope_with};
