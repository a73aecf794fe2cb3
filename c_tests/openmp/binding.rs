//! Every way of binding, and libraries that come later.

use super::scripts::{load, output, script, stays_because};
use crate::registry::{apply, register};

#[apply(register)]
fn every_way_of_binding_moves_before_and_after_install() {
    for (how, library) in [
        ("lazy", "other.so"),
        ("now", "other.so"),
        ("global", "other.so"),
        ("deep", "other.so"),
        ("deep_lazy", "other.so"),
        ("lazy", "now.so"),
        ("lazy", "no_plt.so"),
        ("lazy", "pointers.so"),
    ] {
        let open = format!("{how}={library}");
        for start in [
            format!("{open} install"),
            format!("{open} stays={library} install"),
            format!("install {open}"),
        ] {
            load(&format!(
                "lazy=plain.so {start} around=plain.so,{library} around={library},plain.so
                 regions=2 moved={library} moved=plain.so"
            ));
        }
    }
}

#[apply(register)]
fn a_later_library_can_run_a_region_in_its_constructor() {
    load("now=plain.so install lazy=constructor.so regions=1 moved=constructor.so");
}

#[apply(register)]
fn a_library_that_is_loaded_inside_a_region_joins_it() {
    load("now=plain.so install load_inside=plain.so,now.so regions=1 moved=now.so");
}

#[apply(register)]
fn a_later_library_sends_the_group_back_for_good() {
    stays_because(
        r#""doacross.so" imports"#,
        "now=plain.so install moved=plain.so now=doacross.so stays=plain.so extra=doacross.so
         around=plain.so,doacross.so around=doacross.so,plain.so regions=0
         unload=doacross.so install stays=plain.so",
    );
}

#[apply(register)]
fn a_later_library_sends_the_group_back_before_its_constructor_runs() {
    stays_because(
        r#""cancel_constructor.so" imports"#,
        "now=plain.so install moved=plain.so lazy=cancel_constructor.so regions=0 stays=plain.so",
    );
}

#[apply(register)]
fn a_lacking_library_that_is_loaded_inside_a_region_nests_serially() {
    stays_because(
        r#""cancel.so" imports"#,
        "now=plain.so install load_and_nest_inside=plain.so,cancel.so regions=1 stays=plain.so",
    );
}

#[apply(register)]
fn a_lacking_library_that_is_loaded_inside_a_region_shares_its_loop() {
    stays_because(
        r#""doacross.so" imports"#,
        "now=plain.so install load_extra_inside=plain.so,doacross.so stays=plain.so",
    );
}

#[apply(register)]
fn fork_then_a_later_library_sends_back_the_childs_group_alone() {
    let steps = "now=plain.so install moved=plain.so
                 fork moved=plain.so now=doacross.so stays=plain.so extra=doacross.so exit
                 moved=plain.so";
    let err = output(&mut script("loader", steps)).err;
    assert_eq!(err.lines().count(), 1, "{err}");
    assert!(err.contains(r#"because "doacross.so" imports"#), "{err}");
}

#[apply(register)]
fn fork_before_a_region_has_seen_a_later_library() {
    let steps = "now=plain.so install moved=plain.so now=doacross.so
                 fork extra=doacross.so regions=0 stays=plain.so exit stays=plain.so";
    let err = output(&mut script("loader", steps)).err;
    assert_eq!(err.matches(r#""doacross.so" imports"#).count(), 2, "{err}");
}
