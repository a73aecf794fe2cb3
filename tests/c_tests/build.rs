//! Builds the programs and libraries of a suite, and compiles only what has changed.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use crate::support::{build_dir, compiler, run, source};

/// Where the programs and libraries of `suite` go.
pub fn output_dir(suite: &str) -> PathBuf {
    let folder = build_dir().join("suites").join(suite);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Calls `make` for the first test that needs `file`. The other tests wait for it.
pub fn once(file: &Path, make: impl FnOnce()) {
    static MADE: Mutex<BTreeMap<PathBuf, Arc<OnceLock<()>>>> = Mutex::new(BTreeMap::new());
    let made = Arc::clone(MADE.lock().unwrap().entry(file.into()).or_default());
    made.get_or_init(make);
}

/// Builds `name` from `recipe`, which has sources relative to the suite's folder, and flags.
pub fn build(suite: &str, name: &str, recipe: &str) -> PathBuf {
    let output = output_dir(suite).join(name);
    once(&output, || {
        let folder = source("c_tests").join(suite);
        let (files, flags): (Vec<_>, Vec<_>) =
            recipe.split_whitespace().partition(|it| is_source(it));
        let objects = files.iter().map(|file| compile(&folder, file, &flags));
        // Another run of the tests may be executing the old file.
        let fresh = output.with_added_extension("new");
        run(compiler(files.iter().any(|file| is_cpp(file)))
            .current_dir(&folder)
            .args(objects)
            .args(library_search(suite))
            .args(&flags)
            .arg("-o")
            .arg(&fresh));
        fs::rename(fresh, &output).unwrap();
    });
    output
}

/// The flags with which the linker and the loader find Keel and the libraries of `suite`.
pub fn library_search(suite: &str) -> Vec<String> {
    // Valgrind takes the loader's way of reading `$ORIGIN` for an error.
    let flags = |folder: &Path| ["-L", "-Wl,-rpath,"].map(|it| format!("{it}{}", folder.display()));
    [flags(build_dir()), flags(&output_dir(suite))].concat()
}

fn is_source(word: &str) -> bool {
    word.ends_with(".c") || is_cpp(word)
}

fn is_cpp(file: &str) -> bool {
    file.ends_with(".cc")
}

fn is_for_the_linker(flag: &str) -> bool {
    let starts = ["-l", "-L", "-Wl,", "-shared", "-rdynamic"];
    starts.iter().any(|start| flag.starts_with(start))
}

fn compile(folder: &Path, file: &str, flags: &[&str]) -> PathBuf {
    let flags: Vec<_> = flags.iter().filter(|it| !is_for_the_linker(it)).collect();
    let path = folder.join(file);
    let path = path
        .canonicalize()
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    // Suites share an object if they compile the same file with the same flags.
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one((&path, &flags));
    let object = build_dir().join(format!("{}-{key:x}.o", path.file_name().unwrap().display()));
    once(&object, || {
        if !is_up_to_date(&object) {
            run(compiler(is_cpp(file))
                .current_dir(source(""))
                .args(flags)
                .args(["-MMD", "-c"])
                .arg(&path)
                .arg("-o")
                .arg(&object));
        }
    });
    object
}

/// Whether `object` is newer than every file that the compiler listed as its inputs.
fn is_up_to_date(object: &Path) -> bool {
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let (Some(built), Ok(rule)) = (
        modified(object),
        fs::read_to_string(object.with_extension("d")),
    ) else {
        return false;
    };
    let mut inputs = rule.split_whitespace().skip(1).filter(|word| *word != "\\");
    inputs.all(|input| modified(&source(input)).is_some_and(|changed| changed < built))
}
