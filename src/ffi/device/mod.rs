//! Device names, caches, sets and the pick.

// cbindgen writes the header in this order.
mod name;

mod cache;

mod set;

mod pick;

pub use self::{cache::*, name::*, pick::*, set::*};
