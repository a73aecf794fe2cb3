use std::fs;
use std::process::Command;

use crate::support::{run, source};

/// With Keel's soname, the loader would give it to programs that ask for `libkeel.so.0`.
#[test]
#[ignore = "it builds the crate again, so `make test-dependent` runs it"]
fn a_library_that_depends_on_the_crate_has_no_soname_and_keeps_its_allocator() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("dependent");
    fs::create_dir_all(folder.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = 'plugin'\nedition = '2024'\n[lib]\ncrate-type = ['cdylib']\n\
         [dependencies]\nkeel = {{ path = {:?}, default-features = false }}\n[workspace]\n",
        source("")
    );
    // A dependency such as serde_json would leave the type of `[]` ambiguous.
    let code = "#[global_allocator] static OWN: std::alloc::System = std::alloc::System;\n\
                pub fn is_none(cpus: Vec<u32>) -> bool { cpus == [] }\n\
                #[unsafe(no_mangle)] extern \"C\" fn threads() -> usize { keel::parallel::max_concurrency() }";
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.join("src/lib.rs"), code).unwrap();
    fs::copy(source("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    run(Command::new(env!("CARGO"))
        .args(["build", "--target-dir", "target"])
        .current_dir(&folder));
    let dynamic = run(Command::new("readelf")
        .arg("-d")
        .arg(folder.join("target/debug/libplugin.so")));
    assert!(!dynamic.contains("SONAME"), "{dynamic}");
    assert!(dynamic.contains("NODELETE"), "{dynamic}");
}
