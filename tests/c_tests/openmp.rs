//! Programs for libgomp, on Keel. The steps of a script are in `loader.c`, `teams.c` and `steps.h`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{build_dir, command, compiler, run, source};

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = build_dir().join("openmp");
    fs::create_dir_all(&folder).unwrap();
    folder
});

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
fn built(name: &str) -> PathBuf {
    static MADE: Mutex<BTreeMap<String, Arc<OnceLock<()>>>> = Mutex::new(BTreeMap::new());
    let path = FOLDER.join(name);
    let once = Arc::clone(MADE.lock().unwrap().entry(name.into()).or_default());
    once.get_or_init(|| {
        if let Some(copy) = name.strip_prefix("libgomp.so.") {
            let system = run(compiler(false).arg("-print-file-name=libgomp.so"));
            fs::write(&path, with_soname(system.trim().into(), copy)).unwrap();
        } else if let Some((copy, original)) = name.split_once('-') {
            built(&format!("libgomp.so.{copy}"));
            fs::write(&path, with_soname(built(original), copy)).unwrap();
        } else {
            // Valgrind takes the loader's way of reading `$ORIGIN` for an error.
            let folders = [build_dir(), &FOLDER].map(Path::display);
            let search =
                (folders.iter()).flat_map(|it| [format!("-L{it}"), format!("-Wl,-rpath,{it}")]);
            run(compiler(false)
                .current_dir(source("c_tests/openmp"))
                .arg("-D_GNU_SOURCE")
                .args(recipe(name).split_whitespace())
                .args(search)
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

struct Output {
    out: String,
    err: String,
}

fn output(command: &mut Command) -> Output {
    let done = command.output().unwrap();
    let folder = format!("{}/", FOLDER.display());
    let text = |bytes| String::from_utf8_lossy(bytes).replace(&folder, "");
    let (out, err) = (text(&done.stdout), text(&done.stderr));
    let arguments: Vec<_> = command.get_args().collect();
    let status = done.status;
    assert!(status.success(), "{arguments:?}: {status}\n{out}\n{err}");
    Output { out, err }
}

/// `NAME+keel` is the program with libkeel_openmp.so preloaded. A runner has its own use for
/// `LD_PRELOAD`, so under one it is linked with that library instead.
fn program(name: &str) -> Command {
    let library = name
        .strip_suffix("+keel")
        .map(|it| (it, built("libkeel_openmp.so")));
    let preloaded = library.filter(|_| env::var_os("KEEL_TEST_RUNNER").is_none());
    let mut command = command(built(preloaded.as_ref().map_or(name, |it| it.0)));
    command.envs(preloaded.map(|(_, library)| ("LD_PRELOAD", library)));
    let known_leaks = source("c_tests/openmp/valgrind.supp");
    let options = format!(
        "--keep-debuginfo=yes --suppressions={}",
        known_leaks.display()
    );
    command.env("VALGRIND_OPTS", options);
    for name in ["GOMP_SPINCOUNT", "GOMP_STACKSIZE", "GOMP_CPU_AFFINITY"] {
        command.env_remove(name);
    }
    command
}

fn script(name: &str, steps: &str) -> Command {
    for library in steps.split([' ', '\n', '=', ',']) {
        if library.ends_with(".so") {
            built(library);
        }
    }
    let mut command = program(name);
    command.args(steps.split_whitespace());
    // libgomp's spinning would only slow the test down.
    command.envs([("KEEL_NUM_THREADS", "3"), ("GOMP_SPINCOUNT", "100")]);
    // Each copy of libgomp takes some of that room.
    command.env("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=16384");
    command
}

/// Runs a script that must leave stderr empty, and returns its output.
fn quietly(command: &mut Command) -> String {
    let Output { out, err } = output(command);
    assert_eq!(err, "", "{:?}", command.get_args());
    out
}

fn load(steps: &str) -> String {
    quietly(&mut script("loader", steps))
}

fn teams(steps: &str) -> String {
    quietly(&mut script("teams", &format!("install {steps}")))
}

/// Runs a script after which one group stays, and checks that each way of telling has the reason.
fn stays_because(reason: &str, steps: &str) -> Output {
    let output = output(&mut script("loader", &format!("{steps} report libraries")));
    let Output { out, err } = &output;
    let tells = |start: &str, line: &str| line.starts_with(start) && line.contains(reason);
    // A region that the library was loaded in gets a warning too.
    let warnings = usize::from(steps.contains("_inside="));
    assert_eq!(err.matches("was loaded during a region").count(), warnings);
    assert_eq!(err.lines().count(), 1 + warnings, "{steps}\n{err}");
    assert!(tells("keel: OpenMP stays on", err), "{steps}\n{err}");
    assert!(out.lines().any(|it| tells("OpenMP stays on", it)), "{out}");
    assert!(tells("", out.lines().last().unwrap()), "{steps}\n{out}");
    output
}

// Half a runtime is silently wrong.

#[test]
fn an_import_that_keel_lacks_keeps_the_whole_group() {
    for (library, name) in [
        ("cancel.so", "GOMP_"),
        ("doacross.so", "GOMP_"),
        ("task_reduction.so", "GOMP_"),
        ("detach.so", "omp_fulfill_event, which Keel lacks"),
        ("teams.so", "GOMP_teams_reg, which Keel lacks"),
        ("target.so", "GOMP_target_ext, which Keel lacks"),
        ("weak.so", "GOMP_of_the_future, which Keel lacks"),
        ("kmpc.so", "__kmpc_fork_call, which is LLVM's OpenMP"),
    ] {
        let steps = format!(
            "now=plain.so now={library} install stays=plain.so stays={library} install
             around=plain.so,{library} extra={library} regions=0"
        );
        stays_because(&format!("{library:?} imports {name}"), &steps);
    }
}

#[test]
fn a_lacking_import_counts_before_it_is_bound() {
    for library in ["cancel.so", "detach.so"] {
        let steps = format!("lazy=plain.so lazy={library} install stays=plain.so stays={library}");
        stays_because(&format!("{library:?} imports"), &steps);
    }
}

#[test]
fn a_librarys_own_omp_name_is_no_obstacle() {
    load("lazy=own_name.so install moved=own_name.so extra=own_name.so moved=own_name.so");
}

#[test]
fn a_librarys_fallback_for_a_lacking_function_is_still_an_import() {
    let steps = "global=plain.so now=fallback.so install stays=plain.so";
    stays_because("imports GOMP_doacross_post", steps);
    let steps = "global=plain.so install moved=plain.so lazy=cancel_fallback.so stays=plain.so";
    stays_because("imports GOMP_cancellation_point", steps);
}

#[test]
fn an_import_with_an_addend_keeps_the_group() {
    stays_because(
        r#""addend.so" refers to omp_get_thread_num in a way that Keel cannot change"#,
        "now=plain.so now=addend.so install stays=plain.so stays=addend.so",
    );
}

#[test]
fn a_move_that_fails_half_way_leaves_the_group_right() {
    // Two changes of protection make one word's change.
    for (sealed, reason) in [
        ("now.so,0", r#"cannot rebind "now.so""#),
        ("now.so,5", r#"cannot rebind "now.so""#),
        ("libgomp.so.1,100", "cannot change its symbols"),
    ] {
        let steps = format!(
            "now=plain.so now=now.so seal={sealed} install stays=plain.so stays=now.so
             around=plain.so,now.so around=now.so,plain.so now=other.so around=other.so,now.so
             install stays=other.so regions=0"
        );
        stays_because(reason, &steps);
    }
}

#[test]
fn a_copy_that_cannot_be_changed_at_all_keeps_its_reason() {
    let steps = "now=plain.so seal=libgomp.so.1,0 install stays=plain.so";
    stays_because("cannot change its symbols", steps);
    stays_because("cannot change its symbols", &format!("{steps} install"));
}

#[test]
fn a_request_for_libgomps_own_list_of_threads_keeps_the_group() {
    let mut command = script("loader", "now=plain.so install stays=plain.so report");
    let report = output(command.env("OMP_DISPLAY_AFFINITY", "true")).out;
    assert!(report.contains("because OMP_DISPLAY_AFFINITY"), "{report}");
}

// Every way of binding, and libraries that come later.

#[test]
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

#[test]
fn a_later_library_can_run_a_region_in_its_constructor() {
    load("now=plain.so install lazy=constructor.so regions=1 moved=constructor.so");
}

#[test]
fn a_library_that_is_loaded_inside_a_region_joins_it() {
    load("now=plain.so install load_inside=plain.so,now.so regions=1 moved=now.so");
}

#[test]
fn a_later_library_sends_the_group_back_for_good() {
    stays_because(
        r#""doacross.so" imports"#,
        "now=plain.so install moved=plain.so now=doacross.so stays=plain.so extra=doacross.so
         around=plain.so,doacross.so around=doacross.so,plain.so regions=0
         unload=doacross.so install stays=plain.so",
    );
}

#[test]
fn a_later_library_sends_the_group_back_before_its_constructor_runs() {
    stays_because(
        r#""cancel_constructor.so" imports"#,
        "now=plain.so install moved=plain.so lazy=cancel_constructor.so regions=0 stays=plain.so",
    );
}

#[test]
fn a_lacking_library_that_is_loaded_inside_a_region_nests_serially() {
    stays_because(
        r#""cancel.so" imports"#,
        "now=plain.so install load_and_nest_inside=plain.so,cancel.so regions=1 stays=plain.so",
    );
}

#[test]
fn a_lacking_library_that_is_loaded_inside_a_region_shares_its_loop() {
    stays_because(
        r#""doacross.so" imports"#,
        "now=plain.so install load_extra_inside=plain.so,doacross.so stays=plain.so",
    );
}

#[test]
fn fork_then_a_later_library_sends_back_the_childs_group_alone() {
    let steps = "now=plain.so install moved=plain.so
                 fork moved=plain.so now=doacross.so stays=plain.so extra=doacross.so exit
                 moved=plain.so";
    let err = output(&mut script("loader", steps)).err;
    assert_eq!(err.lines().count(), 1, "{err}");
    assert!(err.contains(r#"because "doacross.so" imports"#), "{err}");
}

#[test]
fn fork_before_a_region_has_seen_a_later_library() {
    let steps = "now=plain.so install moved=plain.so now=doacross.so
                 fork extra=doacross.so regions=0 stays=plain.so exit stays=plain.so";
    let err = output(&mut script("loader", steps)).err;
    assert_eq!(err.matches(r#""doacross.so" imports"#).count(), 2, "{err}");
}

// Several copies of libgomp.

#[test]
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

#[test]
fn a_new_copy_waits_for_a_new_call_and_keeps_its_own_settings() {
    load(
        "now=a-plain.so install now=b-plain.so moved=a-plain.so stays=b-plain.so
         install moved=b-plain.so fetch=libgomp.so.a set=5 fetch=libgomp.so.b set=2
         size=a-plain.so,5 size=b-plain.so,2 regions=2",
    );
}

#[test]
fn the_preloaded_library_moves_each_copy_as_it_arrives() {
    let steps = "lazy=a-constructor.so regions=1 moved=a-constructor.so
                 now=b-plain.so moved=b-plain.so lazy=plain.so moved=plain.so";
    quietly(&mut script("loader+keel", steps));
}

#[test]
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

#[test]
fn a_ninth_copy_stays() {
    let each = |step: &str, copies: &str| -> String {
        let steps = copies.chars().map(|it| format!("{step}={it}-plain.so "));
        steps.collect()
    };
    let (loads, checks) = (each("now", "abcdefghi"), each("moved", "abcdefgh"));
    let steps = format!("{loads} install {checks} stays=i-plain.so");
    stays_because("Keel has room for 8 copies", &steps);
}

// Members are live together, and keep their threads.

#[test]
fn a_team_can_be_larger_than_the_pool() {
    for threads in ["1", "3"] {
        let mut command = script("teams", "install meet=2 meet=4 meet=33 meet=3 regions=4");
        quietly(command.env("KEEL_NUM_THREADS", threads));
    }
}

#[test]
fn the_teams_of_several_callers_are_live_together() {
    teams("callers_meet regions=15");
}

#[test]
fn a_region_needs_no_worker() {
    teams("meet_while_workers_are_blocked regions=1");
}

#[test]
fn threadprivate_data_stays_with_each_callers_members() {
    teams("threadprivate regions=15");
}

#[test]
fn flush_to_zero_stays_with_each_callers_members_and_tasks_get_the_callers() {
    teams("flush_to_zero regions=24");
    teams("flush_to_zero_on_the_caller regions=2");
}

// Settings.

#[test]
fn a_handle_sets_the_team_size_whenever_it_was_fetched() {
    load(
        "now=plain.so fetch=libgomp.so.1 set=4 install size=plain.so,4 set=5 size=plain.so,5
         fetch=libgomp.so.1 set=2 size=plain.so,2 set=1 size=plain.so,1 regions=4",
    );
}

/// Checks that `name` prints the same on Keel as on libgomp. Returns that, and Keel's regions.
fn compare(name: &str, variables: &str) -> (Output, usize) {
    let [(theirs, none), (ours, regions)] = ["", "+keel"].map(|suffix| {
        let mut command = program(&format!("{name}{suffix}"));
        command.env("OMP_NUM_THREADS", "3");
        if suffix.is_empty() {
            command.env("GOMP_SPINCOUNT", "100");
        }
        let pairs = variables.split(';').filter_map(|it| it.split_once('='));
        let Output { out, err } = output(command.envs(pairs));
        let (out, regions) = out.rsplit_once("regions on Keel: ").unwrap();
        let (out, regions) = (out.to_owned(), regions.trim().parse().unwrap());
        (Output { out, err }, regions)
    });
    for (at, (ours, theirs)) in ours.out.lines().zip(theirs.out.lines()).enumerate() {
        assert_eq!(ours, theirs, "line {} with {variables:?}", at + 1);
    }
    assert_eq!(ours.out.len(), theirs.out.len(), "{variables}");
    assert_eq!(ours.err, theirs.err, "{variables}");
    assert_eq!(none, 0);
    (ours, regions)
}

/// `expected` is a part of the output that shows that the variables had their effect.
fn compare_settings(cases: &[(&str, &str)]) {
    for (variables, expected) in cases {
        let (Output { out, err }, regions) = compare("settings", variables);
        assert!(out.contains(expected), "{variables}\n{out}");
        assert_eq!((&*err, regions), ("", 3), "{variables}");
    }
}

#[test]
fn regions_nest_as_the_variables_say() {
    compare_settings(&[
        ("", "level 3 (1 active), member 0 of 1"),
        ("OMP_NUM_THREADS=2, 4,3", "3 (3 active), member 2 of 3"),
        ("OMP_NUM_THREADS=1,2", "3 (2 active), member 1 of 2"),
        ("OMP_MAX_ACTIVE_LEVELS=2", "3 (2 active), member 0 of 1"),
        ("OMP_MAX_ACTIVE_LEVELS=0", "3 (0 active), member 0 of 1"),
        ("OMP_NESTED=true", "3 (3 active), member 2 of 3"),
        ("OMP_THREAD_LIMIT=2", "1 (1 active), member 1 of 2"),
        (
            "OMP_THREAD_LIMIT=4;OMP_NESTED=true",
            "2 (2 active), member 1 of 2",
        ),
    ]);
}

#[test]
fn stacks_and_schedules_are_as_the_variables_say() {
    compare_settings(&[
        ("OMP_STACKSIZE=20M", "stack 20 MiB"),
        ("OMP_STACKSIZE= 3072 ", "stack 3 MiB"),
        ("GOMP_STACKSIZE=12288", "stack 12 MiB"),
        ("OMP_SCHEDULE=static", "owners 000011112222"),
        ("OMP_SCHEDULE=static,2", "owners 001122001122"),
        ("OMP_SCHEDULE=monotonic:guided,7", "schedule 80000003/7"),
    ]);
}

#[test]
fn a_dynamic_team_fits_the_machine() {
    let (output, regions) = compare("settings", "OMP_DYNAMIC=true;OMP_NUM_THREADS=300");
    assert!(output.out.contains("dynamic 1"), "{}", output.out);
    assert_eq!(regions, 1);
}

#[test]
fn members_are_bound_as_the_variables_say() {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let list = (status.lines()).find_map(|it| it.strip_prefix("Cpus_allowed_list:"));
    let cpus: Vec<_> = list.unwrap().trim().split([',', '-']).collect();
    let (a, b) = (cpus[0], cpus[cpus.len() - 1]);
    for (binding, threads, expected) in [
        ("true", "2", format!("place 1 of 0 1 2 3, CPU {b},")),
        ("close", "4", format!("place 3 of 0 1 2 3, CPU {a},")),
        ("spread", "2", format!("place 2 of 2 3, CPU {b},")),
        ("master", "3", format!("place 0 of 0 1 2 3, CPU {a},")),
        ("spread,close", "2,2", format!("place 3 of 2 3, CPU {a},")),
    ] {
        let variables = format!(
            "OMP_PLACES={{{a}}},{{{b}}},{{{b}}},{{{a}}};OMP_PROC_BIND={binding};\
             OMP_NUM_THREADS={threads};OMP_MAX_ACTIVE_LEVELS=2"
        );
        compare_settings(&[(&variables, &expected)]);
    }
}

#[test]
fn a_passive_team_never_spins() {
    for (policy, expected) in [("PASSIVE", "never spun\n"), ("active", "spun\n")] {
        let mut command = script("teams", "install print_waits regions=10");
        command.env_remove("GOMP_SPINCOUNT");
        assert_eq!(quietly(command.env("OMP_WAIT_POLICY", policy)), expected);
    }
}

fn compare_malformed(variable: &str) {
    let (Output { err, .. }, regions) = compare("settings", variable);
    assert_eq!((err.trim().lines().count(), regions), (1, 3), "{err}");
    assert!(err.contains(variable.split_once('=').unwrap().0), "{err}");
}

#[test]
fn a_malformed_thread_count_gets_one_line_although_the_pool_reads_it_too() {
    for value in ["4,x", "0", "many"] {
        compare_malformed(&format!("OMP_NUM_THREADS={value}"));
    }
}

#[test]
fn a_malformed_thread_count_gets_one_line_whether_or_not_libgomp_follows() {
    for (steps, author) in [("", "keel"), ("now=plain.so", "libgomp")] {
        let mut command = script("loader", &format!("install regions=0 {steps}"));
        command.env_remove("KEEL_NUM_THREADS");
        let err = output(command.env("OMP_NUM_THREADS", "many")).err;
        assert_eq!(err.trim().lines().count(), 1, "{err}");
        assert!(err.trim().starts_with(author), "{err}");
    }
}

#[test]
fn a_malformed_variable_gets_libgomps_one_line_and_its_default() {
    for variable in [
        "OMP_THREAD_LIMIT=-1",
        "OMP_STACKSIZE=20MB",
        "OMP_SCHEDULE=sometimes",
        "OMP_DYNAMIC=2",
        "OMP_WAIT_POLICY=lazy",
        "OMP_PROC_BIND=near",
        "OMP_PLACES={",
    ] {
        compare_malformed(variable);
    }
}

#[test]
fn constructs_do_what_they_do_on_libgomp() {
    let (Output { out, err }, regions) = compare("constructs", "OMP_MAX_TASK_PRIORITY=5");
    assert_eq!(err, "");
    assert!(out.contains("fibonacci: 144"), "{out}");
    // For each size of team: 3 counts of 114 loops, 14 others, and the old form's nested ones.
    // The routines take 3 for each limit on levels.
    assert_eq!(regions, 3 * (3 * 114 + 14) + (1 + 2 + 5) + 2 * 3);
}

// Living in a process.

#[test]
fn fork_leaves_regions_working_in_parent_child_and_grandchild() {
    teams(
        "meet=4 regions=1
         fork crew_threads=0 launch meet=4 regions=1 fork meet=5 regions=1 exit meet=2 exit
         meet=4 regions=1 crew_threads=3",
    );
}

#[test]
fn a_callers_exit_ends_its_crew_alone() {
    teams("meet=2 caller_exits crew_threads=1 caller_exits crew_threads=1 meet=2 regions=4");
}

#[test]
fn a_pause_ends_the_crew_except_inside_a_region() {
    teams("meet=4 pause_inside crew_threads=3 pause crew_threads=0 launch meet=3 regions=3");
}

#[test]
fn refused_threads_give_a_smaller_team_for_a_while() {
    teams("allow_threads=0 meet=4,1 regions=1 some_were_refused");
    teams(
        "meet=2 allow_threads=1 meet=6,3 meet=6,3 regions=3 some_were_refused
         allow_threads=100 meet_in_the_end=6",
    );
}

#[test]
fn install_is_safe_while_other_threads_run_regions_and_load_libraries() {
    for (running, loaded) in [("plain.so", "now.so"), ("no_plt.so", "other.so")].repeat(2) {
        load(&format!(
            "lazy={running} install_in_a_crowd={running},{loaded} moved={running}"
        ));
    }
}

#[test]
fn install_inside_a_region_leaves_that_region_on_libgomp() {
    load("now=plain.so install_inside=plain.so regions=0 moved=plain.so");
}

#[test]
fn regions_run_inside_tasks_and_jobs() {
    // The second launch runs on the crew, which its tasks' regions then cannot have.
    teams("regions_in_tasks regions=3 meet=3 regions_in_tasks region_in_a_job meet=3 regions=6");
}

#[test]
fn launches_run_inside_and_between_regions() {
    teams("launches_follow_regions launches_in_a_region launch launches_in_a_region regions=4");
}

#[test]
fn members_take_the_programs_signals() {
    quietly(&mut script("hazards", "signals"));
}

#[test]
fn tasks_keep_their_stack_size_after_a_region_with_less() {
    quietly(script("hazards", "deep_tasks").env("OMP_STACKSIZE", "1M"));
}

#[test]
fn leaving_a_region_by_force_does_not_end_the_process() {
    quietly(&mut script("hazards", "thread_exit"));
    quietly(&mut script("hazards", "jump"));
}

#[test]
fn a_wait_for_one_task_does_not_go_on_to_its_successors() {
    quietly(&mut script("hazards", "wait_with_a_lock"));
}

#[test]
fn locks_exclude_when_members_outnumber_the_cpus() {
    quietly(&mut script("hazards", "crowded_locks"));
}

#[test]
fn a_region_does_not_hang_on_a_locked_loader() {
    let err = output(&mut script("hazards", "locked_loader")).err;
    assert_eq!(err.matches("run on libgomp until").count(), 1, "{err}");
}

#[test]
fn the_counters_are_exact() {
    let text = teams("counters");
    let words: Vec<_> = text.split_whitespace().collect();
    assert!(
        words.ends_with(&["regions", "10", "region_threads", "5"]),
        "{text}"
    );
}

#[test]
fn regions_and_their_members_are_in_the_trace() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("trace.json");
    quietly(script("teams", "install meet=4 meet=1 regions=2").env("KEEL_TRACE", &file));
    let trace: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let of = |category: &str| -> Vec<_> {
        let is_it = |it: &&Value| it["cat"] == category && it["name"] == "OpenMP region";
        events.iter().filter(is_it).collect()
    };
    let sizes: Vec<_> = of("launch").iter().map(|it| it["args"].clone()).collect();
    assert_eq!(sizes, [4, 1].map(|it| json!({"tasks": it, "threads": it})));
    let members = of("task");
    let mut ids: Vec<_> = members.iter().map(|it| it["args"]["id"].as_u64()).collect();
    ids.sort();
    assert_eq!(ids, [0, 0, 1, 2, 3].map(Some));
    let threads: BTreeSet<_> = members.iter().map(|it| it["tid"].as_u64()).collect();
    assert_eq!(threads.len(), 4);
    assert!(events.iter().any(|it| it["cat"] == "barrier"));
}

#[test]
fn a_process_without_openmp_has_an_empty_report() {
    assert_eq!(
        load("install report libraries verbose=0 null_arguments"),
        ""
    );
}

#[test]
fn a_verbose_process_hears_of_each_library_once() {
    let steps = "verbose=1 now=plain.so install install now=now.so moved=now.so moved=plain.so";
    let err = output(script("loader", steps).env("KEEL_VERBOSE", "1")).err;
    let moves = err.lines().filter(|it| it.contains("OpenMP moved from"));
    let libraries: Vec<_> = moves.map(|it| it.rsplit_once(" for ").unwrap().1).collect();
    assert_eq!(libraries, [r#""plain.so""#, r#""now.so""#]);
}
