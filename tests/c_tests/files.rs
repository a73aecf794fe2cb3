//! Gives each file of a suite its job, and refuses a file that would have none.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::manifest::{self, Manifest, fits};
use crate::support::source;

/// The name of the program that a suite's GoogleTest files make.
pub const GTEST: &str = "suite";

/// The names in `folder` in order, without hidden ones such as an editor leaves.
pub fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names: Vec<_> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| !name.starts_with('.'))
        .collect();
    names.sort();
    names
}

/// The sources and flags of each program and library of the suite in `folder`.
pub fn recipes(folder: &Path, manifest: &Manifest) -> BTreeMap<String, String> {
    let mut recipes = manifest.build.clone();
    let mut add = |name: &str, recipe: String| {
        let is_new = recipes.insert(name.to_owned(), recipe).is_none();
        assert!(is_new, "{} has two programs named {name}", folder.display());
    };

    let mut gtest_files = Vec::new();
    for file in unclaimed_files(folder, manifest) {
        match file.rsplit_once('.') {
            Some((_, "cc")) => gtest_files.push(file),
            Some((name, "c")) => add(name, format!("{file} -lkeel")),
            Some((_, "h")) => check_header(folder, &file),
            Some((module, "rs")) => check_module(folder, module),
            _ => panic!(
                "nothing uses {}: a test is a .cc or .c file directly in its suite's folder, and \
                 suite.toml lists other files in `used_elsewhere`",
                folder.join(file).display()
            ),
        }
    }
    if !gtest_files.is_empty() || !manifest.gtest.is_empty() {
        let (files, extra) = (gtest_files.join(" "), &manifest.gtest);
        add(
            GTEST,
            format!("{files} {extra} -lkeel -lgtest_main -lgtest -ldl"),
        );
    }
    recipes
}

/// The files that the manifest does not mention.
fn unclaimed_files(folder: &Path, manifest: &Manifest) -> Vec<String> {
    let mut files = names_in(folder);
    for pattern in &manifest.used_elsewhere {
        let exists = files.iter().any(|file| fits(pattern, file));
        assert!(exists, "{} has no {pattern}", folder.display());
        files.retain(|file| !fits(pattern, file));
    }
    let recipes = manifest.build.values().chain([&manifest.gtest]);
    let named: Vec<_> = recipes.flat_map(|it| it.split_whitespace()).collect();
    files.retain(|file| file != manifest::FILE && !named.contains(&file.as_str()));
    files
}

fn check_header(folder: &Path, header: &str) {
    let path = folder.join(header);
    let root = source("c_tests");
    let from_the_root = path.strip_prefix(&root).unwrap().to_str().unwrap();
    let is_included = includes(folder, header)
        || (names_in(&root).iter()).any(|suite| includes(&root.join(suite), from_the_root));
    assert!(is_included, "nothing includes {}", path.display());
}

fn includes(folder: &Path, header: &str) -> bool {
    let line = format!("#include \"{header}\"");
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    let mut texts = names_in(folder).into_iter().filter_map(read);
    texts.any(|text| text.contains(&line))
}

fn check_module(folder: &Path, module: &str) {
    let file = folder.join(format!("{module}.rs"));
    let (parent, line) = if module == "mod" {
        let in_the_tree = file.strip_prefix(source("")).unwrap().display();
        let line = format!("#[path = \"../../{in_the_tree}\"]");
        (source("tests/c_tests/main.rs"), line)
    } else {
        (folder.join("mod.rs"), format!("mod {module};"))
    };
    let has_line = |file: &Path, line: &str| {
        fs::read_to_string(file).is_ok_and(|text| text.lines().any(|it| it.trim() == line))
    };
    assert!(
        has_line(&parent, &line),
        "{} is not compiled: {} lacks `{line}`",
        file.display(),
        parent.display()
    );
    // Without Rust's own harness, the compiler drops such a function without a word.
    assert!(
        !has_line(&file, "#[test]"),
        "{}: write #[apply(register)] in place of #[test]",
        file.display()
    );
}
