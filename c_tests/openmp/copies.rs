//! Several copies of libgomp.

use super::scripts::{load, quietly, script, stays_because};
use crate::registry::{apply, register};

#[apply(register)]
fn one_copy_moves_and_one_stays_each_with_its_own_settings() {
    let output = stays_because(
        r#""b-cancel.so" imports"#,
        "now=a-plain.so now=b-plain.so now=b-cancel.so install moved=a-plain.so stays=b-plain.so
         fetch=libgomp.so.a set=5 fetch=libgomp.so.b set=2
         size=a-plain.so,5 regions=1 size=b-plain.so,2 regions=0",
    );
    let lines: Vec<_> = output.out.lines().collect();
    let moved = r#"OpenMP moved from "libgomp.so.a" to Keel for "a-plain.so""#;
    let stays = r#"OpenMP stays on "libgomp.so.b" for "b-plain.so", "b-cancel.so", because "#;
    assert_eq!((lines[0], lines[2]), (moved, "a-plain.so: moved"));
    assert!(lines[1].starts_with(stays), "{lines:?}");
}

#[apply(register)]
fn a_new_copy_waits_for_a_new_call_and_keeps_its_own_settings() {
    load(
        "now=a-plain.so install now=b-plain.so moved=a-plain.so stays=b-plain.so
         install moved=b-plain.so fetch=libgomp.so.a set=5 fetch=libgomp.so.b set=2
         size=a-plain.so,5 size=b-plain.so,2 regions=2",
    );
}

#[apply(register)]
fn the_preloaded_library_moves_each_copy_as_it_arrives() {
    let steps = "lazy=a-constructor.so regions=1 moved=a-constructor.so
                 now=b-plain.so moved=b-plain.so lazy=plain.so moved=plain.so";
    quietly(&mut script("loader+keel", steps));
}

#[apply(register)]
fn an_unloaded_copy_gives_up_its_place() {
    let round = |copy| {
        format!(
            "now={copy}-plain.so install moved={copy}-plain.so
             unload={copy}-plain.so absent=libgomp.so.{copy} "
        )
    };
    let rounds: String = "aaaaaaaaaababa".chars().map(round).collect();
    assert_eq!(load(&format!("{rounds} report")), "");
}

#[apply(register)]
fn a_ninth_copy_stays() {
    let each = |step: &str, copies: &str| -> String {
        let steps = copies.chars().map(|it| format!("{step}={it}-plain.so "));
        steps.collect()
    };
    let (loads, checks) = (each("now", "abcdefghi"), each("moved", "abcdefgh"));
    let steps = format!("{loads} install {checks} stays=i-plain.so");
    stays_because("Keel has room for 8 copies", &steps);
}
