//! The released ABI, one fact a line in `baseline.txt`. Facts may be added, never changed.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::{env, fs};

use crate::support::{build_dir, command, compiler, run, source};

const BASELINE: &str = "tests/abi/baseline.txt";

/// The facts about `header`: constants, types, signatures, and layouts as the compiler sees them.
fn facts(header: &str, program_name: &str) -> BTreeSet<String> {
    let mut facts = BTreeSet::new();
    let mut probes = String::new();
    let mut code = String::new();
    for line in header.lines().map(str::trim) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#define", name, _, ..] if !name.starts_with("KEEL_VERSION") => {
                probe(&mut probes, &format!("constant {name} ="), name);
            }
            _ if line.starts_with(['#', '/']) || line.contains("extern \"C\"") => {}
            _ => write!(code, "{line} ").unwrap(),
        }
    }
    let mut rest = code.as_str();
    while let Some((statement, after)) = rest.split_once(';') {
        rest = after;
        let Some((head, first_field)) = statement.split_once('{') else {
            facts.insert(without_parameter_names(statement));
            continue;
        };
        let name = last_identifier(head);
        let (other_fields, after) = rest.split_once('}').unwrap();
        rest = after.split_once(';').unwrap().1;
        let fields = format!("{first_field};{other_fields}");
        for field in fields.split(';').filter(|field| !field.trim().is_empty()) {
            let declarator = field.split(['[', ')']).next().unwrap();
            let fact = format!("field {name}: {} at", without_parameter_names(field));
            probe(
                &mut probes,
                &fact,
                &format!("offsetof({name}, {})", last_identifier(declarator)),
            );
        }
        // Only a struct that starts with its own size may grow.
        if first_field.trim() != "size_t size" {
            probe(
                &mut probes,
                &format!("sizeof {name} ="),
                &format!("sizeof({name})"),
            );
        }
    }
    facts.extend(
        run_probes(header, &probes, program_name)
            .lines()
            .map(str::to_owned),
    );
    facts
}

fn probe(probes: &mut String, label: &str, expression: &str) {
    writeln!(
        probes,
        "printf(\"{label} %lld\\n\", (long long)({expression}));"
    )
    .unwrap();
}

fn run_probes(header: &str, probes: &str, name: &str) -> String {
    let (program, file) = (
        build_dir().join(name),
        build_dir().join(format!("{name}.c")),
    );
    fs::write(
        &file,
        format!("{header}\n#include <stdio.h>\nint main(void) {{\n{probes}}}\n"),
    )
    .unwrap();
    run(compiler(false).arg(file).arg("-o").arg(&program));
    run(&mut command(program))
}

fn is_identifier(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn last_identifier(text: &str) -> &str {
    text.trim_end()
        .rsplit(|c| !is_identifier(c))
        .next()
        .unwrap()
}

/// A parameter's name is no part of the ABI; a function pointer's own name is kept.
fn without_parameter_names(declaration: &str) -> String {
    let declaration = declaration.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut kept = String::new();
    for piece in declaration
        .replace("struct ", "")
        .split_inclusive([',', ')'])
    {
        let (text, end) = piece.split_at(piece.len() - 1);
        let unnamed = text.trim_end_matches(is_identifier);
        let is_parameter =
            [",", ")"].contains(&end) && !unnamed.ends_with('(') && !unnamed.ends_with("(*");
        kept += &if is_parameter {
            format!("{}{end}", unnamed.trim_end())
        } else {
            piece.to_owned()
        };
    }
    kept
}

fn header() -> String {
    fs::read_to_string(source("include/keel.h")).unwrap()
}

fn baseline() -> BTreeSet<String> {
    fs::read_to_string(source(BASELINE))
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_abi_has_only_grown() {
    let (released, current) = (baseline(), facts(&header(), "abi-facts"));
    let lost: Vec<_> = released.difference(&current).collect();
    assert!(
        lost.is_empty(),
        "these break programs built against a release: {lost:#?}"
    );
    if env::var_os("KEEL_TEST_RECORD_ABI").is_some() {
        let lines: Vec<_> = current.into_iter().collect();
        return fs::write(source(BASELINE), lines.join("\n") + "\n").unwrap();
    }
    let added: Vec<_> = current.difference(&released).collect();
    assert!(
        added.is_empty(),
        "run `make abi-baseline` to commit to these: {added:#?}"
    );
}

#[test]
fn each_kind_of_break_is_noticed_and_growth_is_not() {
    let breaks = |from: &str, to: &str| {
        assert!(header().contains(from), "{from}");
        !baseline().is_subset(&facts(&header().replace(from, to), "abi-changed"))
    };
    assert!(breaks("keel_parallel_reset(", "keel_parallel_undo("));
    assert!(breaks(
        "keel_parallel_barrier(int task_id",
        "keel_parallel_barrier(long task_id"
    ));
    assert!(breaks("KEEL_ERROR_LIMIT 2", "KEEL_ERROR_LIMIT 12"));
    assert!(breaks("int64_t grain;", "int64_t earlier; int64_t grain;"));
    assert!(breaks(
        "int32_t num_task;",
        "int32_t num_task; int64_t later;"
    ));
    assert!(!breaks("char *label;", "char *label; int64_t later;"));
    assert!(!breaks(
        "keel_parallel_barrier(int task_id",
        "keel_parallel_barrier(int id"
    ));
}
