//! The `OMP_` variables whose values libgomp has no routine to tell. It has read them too, and has
//! complained of any that is malformed, so here such a value silently counts as unset.

use std::env;

use crate::parallel::{DEFAULT_STACK_SIZE, RegionOptions, WaitPolicy};
use crate::sys::thread;

pub(super) struct Environment {
    /// `OMP_NUM_THREADS`: a count for each level of nesting.
    pub(super) threads: Vec<i32>,
    /// `OMP_PROC_BIND`: an `omp_proc_bind_t` for each level.
    pub(super) bindings: Vec<u32>,
    pub(super) region: RegionOptions,
    pub(super) displays_affinity: bool,
}

impl Environment {
    pub(super) fn read() -> Self {
        Self::from(|name| Some(env::var(name).ok()?.trim().to_ascii_lowercase()))
    }

    fn from(value: impl Fn(&str) -> Option<String>) -> Self {
        let stack_size = ["OMP_STACKSIZE", "GOMP_STACKSIZE"]
            .into_iter()
            .find_map(|name| parse_size(&value(name)?));
        let by_spin_count = value("GOMP_SPINCOUNT").and_then(|count| match &*count {
            "0" => Some(WaitPolicy::Passive),
            "infinite" | "infinity" => Some(WaitPolicy::Active),
            _ => None,
        });
        let by_name = value("OMP_WAIT_POLICY").and_then(|policy| match &*policy {
            "passive" => Some(WaitPolicy::Passive),
            "active" => Some(WaitPolicy::Active),
            _ => None,
        });
        Self {
            threads: parse_list(value("OMP_NUM_THREADS"), |count| {
                count.parse().ok().filter(|&count| count > 0)
            }),
            bindings: parse_list(value("OMP_PROC_BIND"), |policy| match policy {
                "master" | "primary" => Some(2),
                "close" => Some(3),
                "spread" => Some(4),
                _ => None,
            }),
            region: RegionOptions {
                stack_size: (stack_size.filter(|&size| size >= libc::PTHREAD_STACK_MIN))
                    .unwrap_or_else(default_stack_size),
                wait_policy: by_spin_count.or(by_name),
            },
            displays_affinity: value("OMP_DISPLAY_AFFINITY").is_some_and(|it| it == "true"),
        }
    }
}

/// Never less than libgomp's threads get, and enough for the threads to run launches too.
fn default_stack_size() -> usize {
    thread::default_stack_size().max(DEFAULT_STACK_SIZE)
}

fn parse_list<T>(text: Option<String>, item: impl Fn(&str) -> Option<T>) -> Vec<T> {
    let items = text.and_then(|text| text.split(',').map(|it| item(it.trim())).collect());
    items.unwrap_or_default()
}

/// In bytes. A number without a unit is in kibibytes.
fn parse_size(text: &str) -> Option<usize> {
    let units = [("b", 0), ("k", 10), ("m", 20), ("g", 30), ("", 10)];
    let (number, shift) =
        (units.into_iter()).find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))?;
    number.trim().parse::<usize>().ok()?.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Environment {
        Environment::from(|asked| (asked == name).then(|| value.to_owned()))
    }

    #[test]
    fn sizes_have_units() {
        let size = |text| with("OMP_STACKSIZE", text).region.stack_size;
        assert_eq!(["512", "512 k", "524288b"].map(size), [512 << 10; 3]);
        assert_eq!(["20m", "1 g"].map(size), [20 << 20, 1 << 30]);
        let malformed = ["", "m", "20mb", "-1", "1.5m", "1b", "99999999999999999g"];
        assert_eq!(malformed.map(size), [default_stack_size(); 7]);
    }

    #[test]
    fn a_list_with_one_bad_item_counts_as_unset() {
        assert_eq!(with("OMP_NUM_THREADS", "4 , 2,1").threads, [4, 2, 1]);
        for text in ["4,0", "4,", "4,x", "4(x2)", "2.0"] {
            assert_eq!(with("OMP_NUM_THREADS", text).threads, [0; 0]);
        }
        assert_eq!(with("OMP_PROC_BIND", "spread, close").bindings, [4, 3]);
        assert_eq!(with("OMP_PROC_BIND", "spread,true").bindings, [0; 0]);
    }
}
