//! The environment variables that pools read, other than those for the thread count.

use super::policy::WaitPolicy;
use crate::text::{env_parsed, parse_bool};

const POLICIES: [(&str, WaitPolicy); 3] = [
    ("adaptive", WaitPolicy::Adaptive),
    ("active", WaitPolicy::Active),
    ("passive", WaitPolicy::Passive),
];

pub(super) fn wait_policy() -> WaitPolicy {
    let by_name = |text: &str| {
        POLICIES
            .iter()
            .find(|(name, _)| text.eq_ignore_ascii_case(name))
    };
    let by_spin_count = || {
        let count = env_parsed("TVM_THREAD_POOL_SPIN_COUNT", "an integer", |t| {
            t.parse::<i64>().ok()
        });
        (count? == 0).then_some(WaitPolicy::Passive)
    };
    env_parsed("KEEL_WAIT_POLICY", "adaptive, active or passive", |text| {
        Some(by_name(text)?.1)
    })
    .or_else(by_spin_count)
    .unwrap_or(WaitPolicy::Adaptive)
}

pub(super) fn policy_name(policy: WaitPolicy) -> &'static str {
    POLICIES
        .iter()
        .find(|named| named.1 == policy)
        .map_or("", |named| named.0)
}

pub(crate) fn is_verbose() -> bool {
    flag("KEEL_VERBOSE").unwrap_or(false)
}

/// Whether `configure` may change any thread's CPUs.
pub(super) fn binds_threads() -> bool {
    flag("TVM_BIND_THREADS").unwrap_or(true)
}

fn flag(name: &str) -> Option<bool> {
    env_parsed(name, "1 or 0", parse_bool)
}
