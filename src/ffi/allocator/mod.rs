//! PyTorch's allocator settings.

// cbindgen writes the header in this order.
pub mod settings;

pub mod values;

pub mod entries;

pub mod hooks;
