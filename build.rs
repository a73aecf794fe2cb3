//! Sets the shared library's link options and generates the C header into `OUT_DIR`.

mod build_header;

use std::path::Path;
use std::{env, fs};

fn main() {
    // `rustc-cdylib-link-arg` also reaches the libraries of crates that depend on this one. They need
    // the second option, but with this soname they would stand in for Keel.
    println!("cargo::rustc-link-arg=-Wl,-soname,libkeel.so.0");
    // Workers and thread-exit hooks run Keel's code, so `dlclose` must leave it mapped.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    // The tests drive the `cc` crate, which needs these outside a build script.
    println!("cargo::rustc-env=KEEL_BUILD_TARGET={}", var("TARGET"));
    println!("cargo::rustc-env=KEEL_BUILD_HOST={}", var("HOST"));

    generate_header();
}

fn generate_header() {
    println!("cargo::rerun-if-changed=cbindgen.toml");
    println!("cargo::rerun-if-changed=src/ffi");
    let file = Path::new(&var("OUT_DIR")).join("keel.h");
    match build_header::generate() {
        Ok(header) => fs::write(file, header).expect("OUT_DIR can be written"),
        // rustc reports a syntax error better than cbindgen does.
        Err(error) => println!("cargo::warning=keel.h was not generated: {error}"),
    }
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
