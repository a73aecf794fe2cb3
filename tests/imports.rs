//! The files of `src/parallel` and `src/hosts` import each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

type Imports = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The module that `path` names, or the nearest one above the item that it names.
fn resolve(from: &Path, path: &str) -> PathBuf {
    let mut module = from.to_owned();
    for part in path.split("::") {
        let child = module.join(part);
        match part {
            "crate" => module = sources(),
            "super" => assert!(module.pop()),
            "self" => {}
            _ if child.is_dir() || child.with_extension("rs").is_file() => module = child,
            _ => break,
        }
    }
    module
}

fn read_imports(folder: &Path, imports: &mut Imports) {
    for entry in fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().path();
        if file.is_dir() {
            read_imports(&file, imports);
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            let module = if file.ends_with("mod.rs") {
                folder.to_owned()
            } else {
                file.with_extension("")
            };
            let text = fs::read_to_string(&file).unwrap();
            let code = text.split("\nmod tests {").next().unwrap();
            let paths = (code.lines())
                .filter(|line| !line.trim_start().starts_with("//"))
                .flat_map(|line| line.split(|c: char| !(c.is_alphanumeric() || "_:".contains(c))))
                .filter(|word| word.contains("::"));
            let others = (paths.map(|path| resolve(&module, path))).filter(|to| *to != module);
            imports.insert(module.clone(), others.collect());
        }
    }
}

fn imports() -> Imports {
    let mut imports = Imports::new();
    read_imports(&sources().join("parallel"), &mut imports);
    read_imports(&sources().join("hosts"), &mut imports);
    imports
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut left = imports();
    let find_leaf = |left: &Imports| {
        let is_leaf = |of: &PathBuf| left[of].iter().all(|to| !left.contains_key(to));
        left.keys().find(|module| is_leaf(module)).cloned()
    };
    while let Some(leaf) = find_leaf(&left) {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "in or above a circle: {:#?}", left.keys());
}

#[test]
fn the_engine_and_the_policy_import_nothing_from_above() {
    let parallel = sources().join("parallel");
    let (engine, policy) = (parallel.join("engine"), parallel.join("policy"));
    let imports = imports();
    assert!(imports[&engine.join("scheduler")].contains(&policy));
    for (from, all) in &imports {
        for to in all.iter().filter(|to| to.starts_with(&parallel)) {
            let is_allowed = to.starts_with(&policy)
                || !from.starts_with(&policy)
                    && (to.starts_with(&engine) || !from.starts_with(&engine));
            assert!(is_allowed, "{from:?} imports {to:?}");
        }
    }
}
