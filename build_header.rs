//! Generates `keel.h`. cbindgen writes each declaration, and this file puts them in sections.
//!
//! Each module of `src/ffi` that has exports is a section, in the order of the `mod` lines, and the
//! files of a folder are its subsections. The first line of a module's `//!` comment is the
//! heading, and the rest is the introduction. Declarations keep the order that they have in their
//! file, except that a type moves up if C needs it earlier.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

/// Only `ffi` is read, so no constant or type of the Rust API can leak into the header.
const ROOT: &str = "src/ffi/mod.rs";

/// The header's text, or cbindgen's reason for not reading the source.
pub fn generate() -> Result<String, cbindgen::Error> {
    let mut config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    let opening = config.header.take().expect("cbindgen.toml has a header");
    let closing = config.trailer.take().expect("cbindgen.toml has a trailer");
    let mut output = Vec::new();
    let builder = cbindgen::Builder::new().with_config(config).with_src(ROOT);
    builder.generate()?.write(&mut output);
    let output = String::from_utf8(output).expect("cbindgen writes UTF-8");

    // cbindgen puts a blank line between declarations, and none inside one.
    let declarations = output.trim().split("\n\n");
    let mut header = Header {
        unplaced: declarations.map(|text| (c_name(text), text)).collect(),
        contents: String::new(),
        body: String::new(),
    };
    header.add_sections(&Module::read(Path::new(ROOT)).children, "");
    assert!(
        header.unplaced.is_empty(),
        "keel.h has no section for {:?}; define each on a line that starts with `pub`, in a module \
         below {ROOT}",
        header.unplaced.keys()
    );
    Ok(opening.replace("{contents}\n", &header.contents) + &header.body + "\n" + &closing)
}

/// A file of `src/ffi`.
struct Module {
    /// The lines of its `//!` comment, without that mark.
    comment: Vec<String>,
    /// The names that it exports, in their order.
    exports: Vec<String>,
    /// Its submodules, without those that export nothing.
    children: Vec<Module>,
}

impl Module {
    fn read(file: &Path) -> Self {
        let source = fs::read_to_string(file).unwrap_or_else(|why| panic!("{file:?}: {why}"));
        let read_child = |line: &str| {
            let name = line.trim_start_matches("pub ").strip_prefix("mod ")?;
            let path = file.with_file_name(name.strip_suffix(';')?);
            let child = Self::read(&if path.is_dir() {
                path.join("mod.rs")
            } else {
                path.with_extension("rs")
            });
            let is_section = !child.exports.is_empty() || !child.children.is_empty();
            assert!(
                !is_section || !child.comment.is_empty(),
                "{path:?} must start with a `//!` comment, which gives its heading in keel.h"
            );
            is_section.then_some(child)
        };
        let comment = source.lines().map_while(|line| line.strip_prefix("//!"));
        Self {
            comment: comment.map(str::to_owned).collect(),
            exports: source.lines().filter_map(exported_name).collect(),
            children: source.lines().filter_map(read_child).collect(),
        }
    }
}

struct Header<'a> {
    /// The declarations that are not in `body` yet, with their comments, by name.
    unplaced: BTreeMap<&'a str, &'a str>,
    contents: String,
    body: String,
}

impl Header<'_> {
    /// `parent` is the number of the enclosing section, such as "2.", or "" if there is none.
    fn add_sections(&mut self, modules: &[Module], parent: &str) {
        let rule = if parent.is_empty() { "=" } else { "-" }.repeat(97);
        let indent = "   ".repeat(parent.matches('.').count());
        for (index, module) in modules.iter().enumerate() {
            let number = format!("{parent}{}.", index + 1);
            let title = module.comment[0].trim().trim_end_matches('.');
            self.contents += &format!("//   {indent}{number} {title}\n");
            self.body += &format!("\n// {rule}\n// {number} {title}\n");
            for line in &module.comment[1..] {
                self.body += &format!("//{line}\n");
            }
            self.body += &format!("// {rule}\n");
            module.exports.iter().for_each(|name| self.place(name));
            self.add_sections(&module.children, &number);
        }
    }

    /// Appends the declaration of `name` if it is unplaced, after those that it needs.
    fn place(&mut self, name: &str) {
        let Some(text) = self.unplaced.remove(name) else {
            return;
        };
        let lines = code_lines(text).filter(|line| !is_struct_pointer_field(line));
        lines.flat_map(words).for_each(|word| self.place(word));
        self.body += &format!("\n{text}\n");
    }
}

/// C lets a field point to a struct that is declared later.
fn is_struct_pointer_field(line: &str) -> bool {
    line.contains("struct ") && line.contains('*') && line.ends_with(';') && !line.contains(')')
}

/// The name that a line of Rust such as `pub const KEEL_OK: keel_status = 0;` exports.
fn exported_name(line: &str) -> Option<String> {
    let head = line
        .strip_prefix("pub ")?
        .split(['(', ':', '=', '<'])
        .next()?;
    let name = words(head).last()?;
    (name.starts_with("keel_") || name.starts_with("KEEL_")).then(|| name.to_owned())
}

/// The name that a C declaration declares.
fn c_name(text: &str) -> &str {
    let first_line = code_lines(text).next().unwrap_or_default();
    let name = if let Some(definition) = first_line.strip_prefix("#define ") {
        words(definition).next()
    } else if let Some((before, after)) = first_line.split_once('(') {
        match after.strip_prefix('*') {
            Some(function_pointer) => words(function_pointer).next(),
            None => words(before).last(),
        }
    } else {
        words(first_line).last()
    };
    name.unwrap_or_else(|| panic!("cbindgen wrote something that has no name: {text}"))
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim().starts_with("//"))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}
