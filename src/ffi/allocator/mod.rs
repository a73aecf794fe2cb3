//! Allocator settings
//!
//! Keel parses the settings string of PyTorch's caching allocator, the one in
//! `PYTORCH_CUDA_ALLOC_CONF`, and holds the values for your own allocator to read. It allocates no
//! device memory, and does not affect a PyTorch in the same process.
//!
//! Get the process-wide settings from `keel_allocator_global`, change them with
//! `keel_allocator_apply`, and read them with `keel_allocator_get_uint64` and the other getters. A
//! back end, which is the allocator for one kind of device, can add keys of its own with
//! `keel_allocator_register_keys`.

// cbindgen writes the header in this order.
pub mod settings;

pub mod values;

pub mod entries;

pub mod hooks;
