//! The files of `src` import each other in one direction only.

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

/// Each path in `code`. A group such as `a::{b, c}` gives `a::b` and `a::c`.
fn paths(code: &str) -> Vec<String> {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let (mut paths, mut prefixes) = (Vec::new(), vec![String::new()]);
    for piece in code.split_inclusive(|c| !is_in_path(c)) {
        let word = piece.trim_end_matches(|c| !is_in_path(c));
        let path = format!("{}{word}", prefixes.last().unwrap());
        if piece.ends_with("::{") {
            prefixes.push(path);
        } else if !word.is_empty() && path.contains("::") {
            paths.push(path);
        }
        if piece.ends_with('}') && prefixes.len() > 1 {
            prefixes.pop();
        }
    }
    paths
}

fn read_imports(folder: &Path, imports: &mut Imports) {
    for entry in fs::read_dir(folder).unwrap() {
        let file = entry.unwrap().path();
        if file.is_dir() {
            read_imports(&file, imports);
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            let module = if file.ends_with("mod.rs") || file.ends_with("lib.rs") {
                folder.to_owned()
            } else {
                file.with_extension("")
            };
            let text = fs::read_to_string(&file).unwrap();
            let lines = text.split("\nmod tests {").next().unwrap().lines();
            let code: Vec<_> = (lines.filter(|it| !it.trim_start().starts_with("//"))).collect();
            // `pub(in path)` imports nothing.
            let code = code.join("\n").replace("pub(in ", "pub_in_");
            let others = paths(&code).into_iter().map(|path| resolve(&module, &path));
            let others = others.filter(|to| *to != module).collect();
            imports.insert(module, others);
        }
    }
}

fn imports() -> Imports {
    let mut imports = Imports::new();
    read_imports(&sources(), &mut imports);
    imports
}

#[test]
fn every_path_of_a_group_is_seen() {
    let found = paths("use a::{b, c::{d,\n e}, f};\nfn g() { h::i(); j }");
    assert_eq!(found, ["a::b", "a::c::d", "a::c::e", "a::f", "h::i"]);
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
