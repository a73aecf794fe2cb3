//! Task groups: jobs that are waited for, cancelled and ranked together.

mod binding;
mod borrowed;
mod error;
mod join;
mod owned;
mod scope;
#[cfg(all(test, not(keel_loom)))]
mod tests;

pub use self::borrowed::{scope, scope_with};
pub use self::error::GroupError;
pub use self::join::join;
pub use self::owned::TaskGroup;
pub use self::scope::{GroupOptions, Scope};
