//! Settings with a process-wide value and per-thread overrides.
//!
//! ```
//! use keel::config::{Config, Value};
//!
//! let depth = Config::new("depth", Value::Int(1))?;
//! {
//!     let _scope = depth.scope(Some(Value::Int(2)))?;
//!     assert_eq!(depth.get_int(), Some(2));
//! }
//! assert_eq!(depth.get_int(), Some(1));
//! # Ok::<(), keel::Error>(())
//! ```
//!
//! Only registering an option takes a lock, and no callback runs under it.

mod cache_key;
mod cell;
mod overrides;
mod registry;
mod scope;
mod snapshot;
mod value;

pub use cache_key::cache_key;
pub(crate) use cache_key::cache_key_lines;
pub use cell::{Config, Definition, Validator};
pub(crate) use overrides::with_overrides;
pub(crate) use registry::for_each_option;
pub use registry::{find_option, option_names};
pub use scope::{Overrides, Scope};
pub(crate) use snapshot::Snapshot;
pub use value::{Kind, MAX_CHOICES, Value};
