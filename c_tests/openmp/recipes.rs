//! Builds each program and library that a test names.

use std::fs;
use std::path::PathBuf;

use crate::build::{library_search, once, output_dir};
use crate::support::{compiler, run, source};

/// The sources and flags of each program and library.
fn recipe(name: &str) -> String {
    let library = |flags: &str| format!("library.c -shared -fopenmp {flags}");
    let extra = |definition: &str| library(&format!("extra.c -D{definition}"));
    if let Some(program) = name.strip_suffix("+keel") {
        return format!("{} -Wl,--no-as-needed -lkeel_openmp", recipe(program));
    }
    match name {
        "loader" => "loader.c -lkeel -ldl".into(),
        "teams" => "teams.c -fopenmp -lkeel -ldl".into(),
        "hazards" => "hazards.c -fopenmp -lkeel -ldl".into(),
        "constructs" | "settings" => format!("{name}.c -O0 -fopenmp -ldl"),
        "libkeel_openmp.so" => {
            "../../src/hosts/openmp/keel_openmp.c -shared -lkeel -Wl,-z,nodelete".into()
        }
        "plain.so" | "other.so" => library("-Wl,-z,lazy"),
        "now.so" => library("-Wl,-z,now,-z,relro"),
        "no_plt.so" => library("-fno-plt -Wl,-z,relro"),
        "pointers.so" => library("-DPOINTERS -Wl,-z,relro"),
        "constructor.so" => library("-DCONSTRUCTOR"),
        "cancel_constructor.so" => extra("CANCEL -DCONSTRUCTOR"),
        "cancel_fallback.so" => "extra.c -shared -fopenmp -DCANCEL_FALLBACK -Wl,-z,lazy".into(),
        "weak.so" => extra("WEAK=GOMP_of_the_future"),
        "kmpc.so" => extra("WEAK=__kmpc_fork_call"),
        _ => extra(&name.trim_end_matches(".so").to_uppercase()),
    }
}

/// Makes the file once. `libgomp.so.a` is a copy of libgomp, and `a-plain.so` is a `plain.so` that
/// uses that copy.
pub fn built(name: &str) -> PathBuf {
    let path = output_dir("openmp").join(name);
    once(&path, || {
        if let Some(copy) = name.strip_prefix("libgomp.so.") {
            let system = run(compiler(false).arg("-print-file-name=libgomp.so"));
            fs::write(&path, with_soname(system.trim().into(), copy)).unwrap();
        } else if let Some((copy, original)) = name.split_once('-') {
            built(&format!("libgomp.so.{copy}"));
            fs::write(&path, with_soname(built(original), copy)).unwrap();
        } else {
            run(compiler(false)
                .current_dir(source("c_tests/openmp"))
                .arg("-D_GNU_SOURCE")
                .args(recipe(name).split_whitespace())
                .args(library_search("openmp"))
                .arg("-o")
                .arg(&path));
        }
    });
    path
}

/// The file with libgomp's name changed, as a wheel's tools change it.
fn with_soname(file: PathBuf, copy: &str) -> Vec<u8> {
    let (mut bytes, old) = (fs::read(file).unwrap(), b"libgomp.so.1\0");
    let at = bytes.windows(old.len()).position(|it| it == old).unwrap();
    bytes[at..][..old.len()].copy_from_slice(format!("libgomp.so.{copy}\0").as_bytes());
    bytes
}
