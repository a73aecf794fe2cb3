//! How many threads to use when nobody says. A first launch gets here, so it must not load hwloc.

use std::fs;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::quota::cpu_quota;
use crate::sys::affinity::CpuSet;
use crate::sys::at_exit;
use crate::sys::fork::PerProcess;
use crate::sys::libgomp::is_libgomp;
use crate::sys::symbols::find_in_loaded;
use crate::text::{env_parsed, env_value};

/// The most threads that a pool may have.
pub const MAX_THREADS: usize = 4096;

const VARIABLES: [&str; 3] = ["KEEL_NUM_THREADS", "TVM_NUM_THREADS", "OMP_NUM_THREADS"];

static IS_LIBGOMPS_TO_REPORT: AtomicBool = AtomicBool::new(false);

/// For a process whose OpenMP runs on Keel: libgomp complains of a bad `OMP_NUM_THREADS` itself,
/// but it may be loaded after Keel has read the variable.
pub(crate) fn leave_complaint_to_libgomp() {
    IS_LIBGOMPS_TO_REPORT.store(true, Relaxed);
}

/// A number of threads, the caller included, and where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ThreadCount {
    /// From 1 to [`MAX_THREADS`].
    pub threads: usize,
    /// A phrase such as `OMP_NUM_THREADS=4` or `8 physical cores`.
    pub reason: String,
}

impl ThreadCount {
    pub(super) fn new(threads: usize, reason: impl Into<String>) -> Self {
        Self {
            threads: threads.clamp(1, MAX_THREADS),
            reason: reason.into(),
        }
    }
}

/// What decides a thread count besides the cores.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Budget {
    /// The count that an environment variable asks for.
    pub requested: Option<ThreadCount>,
    /// The cgroup's CPU quota, in whole CPUs.
    pub quota: Option<usize>,
}

impl Budget {
    /// This process's budget.
    pub fn current() -> Self {
        Self {
            requested: requested(),
            quota: cpu_quota(Path::new("/")),
        }
    }

    /// The count for `cores` cores, which the reason calls by the adjective `kind`.
    pub(super) fn count(&self, cores: usize, kind: &str) -> ThreadCount {
        self.requested
            .clone()
            .unwrap_or_else(|| one_per_core(cores, kind, self.quota))
    }
}

/// The first usable of `KEEL_NUM_THREADS`, `TVM_NUM_THREADS` and `OMP_NUM_THREADS`, which are read
/// once in each process; otherwise the physical cores among `cpus`, capped by the cgroup's quota.
pub fn default_thread_count(cpus: &CpuSet) -> ThreadCount {
    requested().unwrap_or_else(|| machine_count(Path::new("/"), cpus))
}

/// What the variables say.
#[derive(Default)]
struct Request {
    count: Option<ThreadCount>,
    /// The bad values that were passed over, as `NAME="value"`.
    ignored: Vec<String>,
}

/// The count that the environment asks for.
fn requested() -> Option<ThreadCount> {
    request().count.clone()
}

/// The variables that would have set the count but for a bad value, with their values.
pub(crate) fn ignored_counts() -> &'static [String] {
    &request().ignored
}

fn request() -> &'static Request {
    // Kept, so that a bad value is reported once however many pools there are.
    static REQUEST: PerProcess<Request> = PerProcess::new();
    REQUEST.get_or_init(|| {
        let mut ignored = Vec::new();
        let count = VARIABLES.into_iter().find_map(|name| {
            let text = env_value(name)?;
            // libgomp takes a count that is too large for a pool without a word.
            let is_libgomps = name == "OMP_NUM_THREADS"
                && IS_LIBGOMPS_TO_REPORT.load(Relaxed)
                && !(text.split(',')).all(|count| count.trim().parse::<NonZeroU32>().is_ok());
            let threads = if is_libgomps {
                let threads = parse_count(&text, true);
                if threads.is_none() {
                    at_exit::set(at_exit::Part::ThreadCount, complain_if_libgomp_never_came);
                }
                threads
            } else {
                read_count(name)
            };
            ignored.extend(threads.is_none().then(|| format!("{name}={text:?}")));
            Some(ThreadCount::new(threads?, explain(name, &text, threads?)))
        });
        Request { count, ignored }
    })
}

fn read_count(name: &str) -> Option<usize> {
    let accepted = format!("a whole number from 1 to {MAX_THREADS}");
    let is_foreign = name != VARIABLES[0];
    env_parsed(name, &accepted, |text| parse_count(text, is_foreign))
}

fn complain_if_libgomp_never_came() {
    if find_in_loaded(|library| is_libgomp(library).then_some(())).is_empty() {
        read_count("OMP_NUM_THREADS");
    }
}

fn explain(name: &str, text: &str, threads: usize) -> String {
    if text.contains('.') {
        format!("{name}={text}, read as {threads}")
    } else if (name, text) == ("OMP_NUM_THREADS", "1") && env_value("TORCHELASTIC_RUN_ID").is_some()
    {
        format!("{name}=1, which is torchrun's default")
    } else {
        format!("{name}={threads}")
    }
}

/// OpenMP takes a count for each level of nesting, and Slurm one for each group of machines, as in
/// `4(x2),8`. The first counts. TVM and OpenBLAS drop a fraction, so in their variables Keel does.
fn parse_count(text: &str, drops_fraction: bool) -> Option<usize> {
    let read = |item: &str| {
        let item = item.trim();
        let repeated = item
            .strip_suffix(')')
            .and_then(|item| item.split_once("(x"));
        let number = repeated.map_or(item, |(number, _)| number);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
        let whole: usize = whole.parse().ok()?;
        if fraction.bytes().all(|digit| digit == b'0') {
            return Some(whole);
        }
        let is_dropped = drops_fraction && fraction.bytes().all(|digit| digit.is_ascii_digit());
        is_dropped.then_some(whole.max(1))
    };
    let counts = text
        .split_terminator(',')
        .map(read)
        .collect::<Option<Vec<_>>>()?;
    counts
        .first()
        .copied()
        .filter(|first| (1..=MAX_THREADS).contains(first))
}

fn machine_count(root: &Path, cpus: &CpuSet) -> ThreadCount {
    one_per_core(physical_cores(root, cpus), "physical", cpu_quota(root))
}

/// A thread for each of `cores`, as far as the quota goes.
fn one_per_core(cores: usize, kind: &str, quota: Option<usize>) -> ThreadCount {
    let reason = format!("{cores} {kind} core{}", if cores == 1 { "" } else { "s" });
    match quota {
        Some(quota) if quota < cores => {
            ThreadCount::new(quota, format!("a cgroup CPU quota of {quota}, on {reason}"))
        }
        _ => ThreadCount::new(cores, reason),
    }
}

/// A CPU whose siblings are not listed counts as a core.
fn physical_cores(root: &Path, cpus: &CpuSet) -> usize {
    let mut counted = CpuSet::default();
    let mut cores = 0;
    for cpu in cpus.iter() {
        if !counted.contains(cpu) {
            cores += 1;
            let path = format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            let list = fs::read_to_string(root.join(path)).unwrap_or_default();
            counted.extend(CpuSet::from_list(&list).unwrap_or_default().iter());
        }
    }
    cores
}

/// How many of this machine's physical cores have one of `cpus`.
pub(super) fn count_cores(cpus: &CpuSet) -> usize {
    physical_cores(Path::new("/"), cpus)
}

#[cfg(test)]
mod tests {
    use super::super::mock_root::mock_root;
    use super::*;

    /// Four cores, with CPUs n and n + 4 on each.
    fn count(cpus: &str, cpu_max: &str) -> (usize, String) {
        let siblings = (0..8).map(|cpu| {
            let path = format!("sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
            (path, format!("{},{}\n", cpu % 4, cpu % 4 + 4))
        });
        let cgroup = [
            ("proc/self/cgroup", "0::/\n"),
            (
                "proc/self/mountinfo",
                "1 0 0:1 / /cg rw - cgroup2 none rw\n",
            ),
            ("cg/cpu.max", cpu_max),
        ];
        let cgroup = cgroup.map(|(path, text)| (path.to_owned(), text.to_owned()));
        let root = mock_root(&siblings.chain(cgroup).collect::<Vec<_>>());
        let count = machine_count(root.path(), &CpuSet::from_list(cpus).unwrap());
        (count.threads, count.reason)
    }

    #[test]
    fn siblings_count_once() {
        assert_eq!(count("0-7", "max 1"), (4, "4 physical cores".into()));
        assert_eq!(count("1,5", "max 1"), (1, "1 physical core".into()));
        assert_eq!(count("0,4-6", "max 1").0, 3);
        assert_eq!(count("0,4,2000-2001", "max 1").0, 3);
    }

    #[test]
    fn the_quota_only_lowers_the_count() {
        let reason = "a cgroup CPU quota of 2, on 4 physical cores";
        assert_eq!(count("0-7", "150 100"), (2, reason.into()));
        assert_eq!(count("0-7", "600 100").0, 4);
    }

    #[test]
    fn counts_read_as_meant() {
        for text in [
            "4", "+4", "04", "4,2", "4 , 2,1", "4,", "4.0", "4.", "4(x2)", "4(x2),8",
        ] {
            assert_eq!(parse_count(text, false), Some(4), "{text}");
        }
        assert_eq!(parse_count("4096", false), Some(MAX_THREADS));
        for text in [
            "0",
            "-3",
            "4097",
            "four",
            "4 2",
            "4.x",
            "0.0",
            "500m",
            ",4",
            "4,x",
            "99999999999999999999",
        ] {
            assert_eq!(parse_count(text, true), None, "{text}");
        }
    }

    #[test]
    fn only_another_runtimes_variable_may_have_a_fraction() {
        assert_eq!(parse_count("4.5", false), None);
        assert_eq!(parse_count("4.5", true), Some(4));
        assert_eq!(parse_count("0.25", true), Some(1));
    }
}
