//! The policy, fed with made-up histories.

use super::constants::{ACTIVE_SPIN, HANDOFF, PAYBACK, SLICE, TICK, WAKE_UP};
use super::*;
use crate::sys::clock::{Nanos, Usage};

const US: Nanos = 1000;
const MS: Nanos = 1000 * US;

const RULES: Rules = Rules {
    policy: WaitPolicy::Adaptive,
    threads: 2,
    cpus: 2,
};

fn under(policy: WaitPolicy) -> Rules {
    Rules { policy, ..RULES }
}

/// The first time, in steps of 100 ns, at which `pause` says to sleep.
fn time_to_sleep(pause: impl Fn(Nanos) -> Pause) -> Nanos {
    let mut times = (0..2 * ACTIVE_SPIN).step_by(100);
    (times.find(|&time| pause(time) == Pause::Sleep)).expect("every spin ends")
}

/// A worker, and the machine as it observes it.
struct History {
    pace: Pace,
    load: Load,
    usage: Usage,
    now: Nanos,
    /// How long it has stood back in all.
    napped: Nanos,
}

impl History {
    fn of(rules: Rules, index: usize) -> Self {
        let now = 1000 * MS;
        Self {
            pace: Pace::new(rules, index, now),
            load: Load::new(),
            usage: Usage::default(),
            now,
            napped: 0,
        }
    }

    fn new() -> Self {
        Self::of(RULES, 0)
    }

    /// Time passes, of which another process has the CPU for `lost`.
    fn pass(&mut self, time: Nanos, lost: Nanos) {
        self.now += time;
        self.usage.cpu_time += time - lost;
        self.usage.preemptions += u64::from(lost > 0);
        if self.load.is_audit_due(self.now) {
            let lost = self.load.audit(self.now, self.usage);
            self.pace.courtesy.audited(self.now, lost, 0);
        }
    }

    fn task(&mut self, gap: Nanos, length: Nanos, has_barrier: bool) {
        self.pass(gap, 0);
        self.pace.work_appeared(self.now);
        let began = self.now;
        self.pass(length, 0);
        self.pace.work_ended(began, self.now, has_barrier);
        self.pace.courtesy.had_cpu(self.now);
    }

    fn nap(&mut self) -> Nanos {
        let nap = self.pace.courtesy.take_nap().unwrap_or(0);
        if nap > 0 {
            self.now += nap;
            self.napped += nap;
            self.usage.sleeps += 1;
            self.load.slept(nap);
            self.pace.napped(self.now);
        }
        nap
    }

    /// A second of tasks, beside a process that wants the CPU for `busy` of every 10 ms. It gets it
    /// at a yield, or else at the next tick. Returns the share of the time, in percent, that the
    /// worker stood back.
    fn beside_a_neighbour(&mut self, busy: Nanos, gap: Nanos, length: Nanos, barrier: bool) -> u64 {
        const PERIOD: Nanos = 10 * MS;
        let (began, napped) = (self.now, self.napped);
        let wanted = |now: Nanos| busy.saturating_sub(now % PERIOD).min(TICK);
        let mut preempt_at = began;
        while self.now < began + 1000 * MS {
            while self.pace.courtesy.yields_first(self.now) {
                let before = self.now;
                self.pass(US + wanted(before), wanted(before));
                self.pace.courtesy.yielded(before, self.now);
                self.nap();
            }
            self.task(gap, length, barrier);
            if self.now >= preempt_at && wanted(self.now) > 0 {
                self.pass(wanted(self.now), wanted(self.now));
                preempt_at = self.now + TICK;
            }
        }
        100 * (self.napped - napped) / (self.now - began)
    }

    /// How long it would now spin for work.
    fn spin(&mut self) -> Nanos {
        self.pace.work_ended(self.now, self.now, false);
        time_to_sleep(|time| self.pace.idle(self.now + time, &self.load, false, false))
    }
}

mod gaps {
    use super::*;

    #[test]
    fn a_worker_spins_through_short_gaps() {
        for gap in [US, 30 * US, 100 * US, 400 * US, MS] {
            let mut worker = History::new();
            worker.task(gap, 10 * US, false);
            assert!((gap + 1..=SLICE).contains(&worker.spin()), "{gap}");
        }
    }

    #[test]
    fn long_gaps_cost_almost_no_spinning() {
        let mut worker = History::new();
        worker.task(400 * US, 10 * US, false);
        let halvings = (SLICE / HANDOFF).ilog2();
        (0..halvings).for_each(|_| worker.task(5 * MS, 10 * US, false));
        assert!(worker.spin() <= 2 * HANDOFF);
    }

    #[test]
    fn a_burst_is_spun_through_from_its_second_launch() {
        let mut worker = History::new();
        (0..100).for_each(|_| worker.task(50 * MS, 10 * US, false));
        worker.task(20 * US, 10 * US, false);
        assert!(worker.spin() > 20 * US);
    }

    #[test]
    fn a_pause_between_bursts_does_not_spoil_the_next() {
        let mut worker = History::new();
        for _ in 0..10 {
            (0..5).for_each(|_| worker.task(30 * US, 10 * US, false));
            worker.task(20 * MS, 10 * US, false);
            assert!(worker.spin() > 30 * US);
        }
    }

    #[test]
    fn the_other_policies_learn_nothing_from_gaps() {
        for (policy, spin) in [(WaitPolicy::Active, ACTIVE_SPIN), (WaitPolicy::Passive, 0)] {
            let mut worker = History::of(under(policy), 0);
            for gap in [10 * US, 10 * MS] {
                worker.task(gap, US, false);
                assert_eq!(worker.spin(), spin);
            }
        }
    }
}

mod neighbours {
    use super::*;

    fn stands_back(busy: Nanos, gap: Nanos, length: Nanos) -> u64 {
        History::new().beside_a_neighbour(busy, gap, length, false)
    }

    #[test]
    fn a_light_neighbour_is_no_reason_to_stand_back() {
        for (gap, length) in [(0, 5 * US), (20 * US, 20 * US), (200 * US, 5 * US)] {
            assert!(stands_back(MS, gap, length) <= 2, "{gap}, {length}");
        }
    }

    #[test]
    fn a_worker_that_mostly_waits_leaves_the_cpu_to_a_heavy_neighbour() {
        let mut worker = History::new();
        worker.pass(TICK, 0);
        worker.task(40 * US, US, false);
        worker.pass(2 * TICK, TICK);
        let mut naps = Vec::new();
        while naps.len() < 12 && worker.pace.courtesy.yields_first(worker.now) {
            let before = worker.now;
            worker.pass(TICK, TICK);
            worker.pace.courtesy.yielded(before, worker.now);
            naps.push(worker.nap());
        }
        assert!(naps.is_sorted() && naps[0] == WAKE_UP, "{naps:?}");
        assert_eq!(naps[11], PAYBACK * SLICE);
    }

    #[test]
    fn a_worker_that_mostly_works_takes_its_share_beside_a_heavy_neighbour() {
        assert_eq!(stands_back(9 * MS, US, 500 * US), 0);
    }

    #[test]
    fn a_worker_does_not_stand_back_from_barriers() {
        let mut worker = History::new();
        assert_eq!(worker.beside_a_neighbour(9 * MS, 40 * US, US, true), 0);
    }

    #[test]
    fn standing_back_ends_when_the_neighbour_leaves() {
        let mut worker = History::new();
        assert!(worker.beside_a_neighbour(9 * MS, 40 * US, US, false) > 0);
        assert_eq!(worker.beside_a_neighbour(0, 40 * US, US, false), 0);
        assert!(!worker.pace.courtesy.yields_first(worker.now));
    }

    #[test]
    fn spinning_shortens_with_the_load_and_never_jumps() {
        let spin_at = |percent| {
            let mut worker = History::of(under(WaitPolicy::Active), 0);
            (0..200).for_each(|_| worker.pass(TICK, TICK * percent / 100));
            worker.load.spin_limit()
        };
        let spins: Vec<_> = (5..=60).map(spin_at).collect();
        let is_smooth = |pair: &[Nanos]| (pair[0] * 3 / 4..=pair[0]).contains(&pair[1]);
        assert!(spins.windows(2).all(is_smooth), "{spins:?}");
        assert!(spins[0] >= 9 * WAKE_UP && spins[55] == WAKE_UP, "{spins:?}");
    }

    #[test]
    fn time_in_a_blocked_task_is_not_blamed_on_a_neighbour() {
        let mut worker = History::new();
        for _ in 0..200 {
            worker.usage.sleeps += 1;
            worker.pass(TICK, TICK - US);
        }
        assert!(worker.load.spin_limit() > ACTIVE_SPIN);
    }
}

mod teammates {
    use super::*;

    fn naps(worker: &mut History, turns: usize) -> Vec<Nanos> {
        let turn = |_| {
            worker.pace.courtesy.took_turns(false);
            worker.nap()
        };
        (0..turns).map(turn).collect()
    }

    #[test]
    fn a_worker_that_only_takes_turns_naps_ever_longer() {
        let naps = naps(&mut History::new(), 10);
        assert_eq!(naps[..3], [WAKE_UP, 2 * WAKE_UP, 4 * WAKE_UP]);
        assert_eq!(naps[9], SLICE);
    }

    #[test]
    fn longer_tasks_that_are_taken_in_vain_are_taken_less_often() {
        let longest_nap = |length| {
            let mut worker = History::new();
            worker.task(0, length, false);
            naps(&mut worker, 12)[11]
        };
        let naps = [10 * US, 500 * US, 100 * MS].map(longest_nap);
        assert_eq!(naps, [SLICE, PAYBACK * 500 * US, PAYBACK * SLICE]);
    }

    #[test]
    fn one_worker_of_many_makes_room_now_and_then_for_callers_that_share_a_cpu() {
        let rules = Rules {
            threads: 8,
            cpus: 8,
            ..RULES
        };
        let napped = |index, lost, interval| {
            let mut worker = History::of(rules, index);
            for collisions in 1..=1000 {
                worker.now += interval;
                worker.pace.courtesy.audited(worker.now, lost, collisions);
                worker.nap();
            }
            worker.napped
        };
        assert!((0..6).all(|index| napped(index, 0, MS) == 0));
        assert!((TICK..=1100 * MS / PAYBACK).contains(&napped(6, 0, MS)));
        assert_eq!(napped(6, 0, 100 * MS), 0);
        // A CPU that a stranger wants would not become idle.
        assert_eq!(napped(6, MS / 2, MS), 0);
    }

    #[test]
    fn a_worker_with_long_tasks_makes_room_for_callers_too() {
        let mut worker = History::new();
        for collisions in 1..=10 {
            worker.now += 20 * MS;
            worker.pace.courtesy.worked(20 * MS, false);
            worker.pace.courtesy.audited(worker.now, 0, collisions);
            worker.nap();
        }
        assert!(worker.napped >= TICK);
    }

    #[test]
    fn surplus_workers_together_wake_about_as_often_as_a_few() {
        let rules = Rules {
            threads: 256,
            ..RULES
        };
        let wake_ups = |index| 1000 * MS / naps(&mut History::of(rules, index), 20)[19];
        assert!((1..255).map(wake_ups).sum::<u64>() < 7 * wake_ups(0));
    }

    #[test]
    fn a_task_that_blocks_ends_the_naps_and_is_news_once() {
        let mut worker = History::new();
        naps(&mut worker, 10);
        let news = [(); 2].map(|()| worker.pace.courtesy.took_turns(true));
        assert_eq!((news, worker.nap()), ([true, false], 0));
    }

    #[test]
    fn the_stand_in_naps_only_while_submitters_run_their_own_jobs() {
        let courtesy = &mut History::new().pace.courtesy;
        assert_eq!(courtesy.nap_for_waiters(1, false), None);
        assert_eq!(courtesy.nap_for_waiters(2, true), Some(WAKE_UP));
        assert_eq!(courtesy.nap_for_waiters(3, false), Some(2 * WAKE_UP));
        assert_eq!(courtesy.nap_for_waiters(3, true), None);
    }

    #[test]
    fn a_lone_job_is_left_for_a_moment_only_while_submitters_run_their_own() {
        let pace = History::new().pace;
        assert_eq!([false, true].map(|left| pace.job_delay(left)), [0, HANDOFF]);
    }
}

mod waits {
    use super::*;

    const ROUND: Awaited = Awaited::Round { tasks: 2 };

    fn pause(awaited: Awaited, shares_cpu: bool, load: &Load, now: Nanos) -> Pause {
        let wait = Wait {
            awaited,
            began: now,
            shares_cpu,
            is_crowded: false,
        };
        wait.pause(&RULES, load, now)
    }

    #[test]
    fn a_waiter_does_not_spin_on_the_cpu_that_its_teammate_needs() {
        let load = &Load::new();
        assert_eq!(pause(ROUND, false, load, 0), Pause::Spin);
        assert_eq!(pause(ROUND, true, load, 0), Pause::Yield);
        assert_eq!(pause(Awaited::Work, true, load, 0), Pause::Sleep);
        let crowd = Awaited::Round { tasks: 3 };
        assert_eq!(pause(crowd, false, load, 0), Pause::Yield);
    }

    #[test]
    fn a_barrier_stops_yielding_for_a_while_once_a_stranger_keeps_getting_the_cpu() {
        let mut load = Load::new();
        load.yielded(0, 5 * US);
        assert_eq!(pause(ROUND, true, &load, MS), Pause::Yield);
        (1..4).for_each(|tick| load.yielded(tick * TICK, (tick + 1) * TICK));
        assert_eq!(pause(ROUND, true, &load, 50 * TICK), Pause::Sleep);
        assert_eq!(pause(ROUND, true, &load, 52 * TICK), Pause::Yield);
    }

    #[test]
    fn a_barrier_goes_on_yielding_beside_a_light_neighbour() {
        let mut load = Load::new();
        for began in (0..100).map(|burst| burst * 4 * TICK) {
            load.yielded(began, began + TICK);
            assert_eq!(pause(ROUND, true, &load, began + TICK), Pause::Yield);
        }
    }

    #[test]
    fn a_pool_is_crowded_only_by_a_spare_that_has_no_cpu() {
        let crowds = |threads, index| {
            let rules = Rules {
                threads,
                cpus: 8,
                ..RULES
            };
            crowded_until(&rules, index, MS).is_some_and(|until| until > MS + TICK)
        };
        assert!(crowds(8, 0) && crowds(16, 0) && crowds(6, 2));
        assert!(!crowds(6, 0) && !crowds(6, 1));
    }

    #[test]
    fn in_a_crowded_pool_threads_spin_briefly_then_yield_and_then_sleep() {
        let (load, pace) = (Load::new(), Pace::new(RULES, 0, 0));
        let times = [US, 20 * US, WAKE_UP];
        let expected = [Pause::Spin, Pause::Yield, Pause::Sleep];
        assert_eq!(
            times.map(|now| pace.idle(now, &load, false, true)),
            expected
        );
        for awaited in [ROUND, Awaited::Work, Awaited::Draft { index: 0 }] {
            let wait = Wait {
                awaited,
                began: 0,
                shares_cpu: false,
                is_crowded: true,
            };
            assert_eq!(times.map(|now| wait.pause(&RULES, &load, now)), expected);
        }
    }

    #[test]
    fn of_many_spares_only_a_few_stay_awake_for_the_next_barrier() {
        let stays =
            |&index: &usize| pause(Awaited::Draft { index }, true, &Load::new(), 0) != Pause::Sleep;
        assert_eq!((0..1000).filter(stays).count(), RULES.cpus);
    }

    #[test]
    fn a_barrier_beside_a_busy_process_spins_for_one_wake_up() {
        let mut worker = History::new();
        let wait = Wait {
            awaited: ROUND,
            began: 0,
            shares_cpu: false,
            is_crowded: false,
        };
        let spin = |load: &Load| time_to_sleep(|time| wait.pause(&RULES, load, time));
        assert_eq!(spin(&worker.load), SLICE);
        (0..50).for_each(|_| worker.pass(2 * TICK, TICK));
        assert!(spin(&worker.load) < 2 * WAKE_UP);
    }

    #[test]
    fn a_barrier_drafts_at_once_if_no_volunteer_could_fill_it() {
        let volunteers = |tasks, lanes| Awaited::Volunteers { tasks, lanes };
        let pauses = [volunteers(2, 2), volunteers(2, 1), volunteers(3, 3)]
            .map(|awaited| pause(awaited, false, &Load::new(), 0));
        assert_eq!(pauses, [Pause::Spin, Pause::Sleep, Pause::Sleep]);
    }

    #[test]
    fn every_spin_ends_while_the_clock_stands_still() {
        for policy in [WaitPolicy::Adaptive, WaitPolicy::Active] {
            let (rules, load, mut clock) = (under(policy), Load::new(), Clock::new());
            let began = clock.observe(7);
            let pace = Pace::new(rules, 0, began);
            let wait = Wait {
                awaited: ROUND,
                began,
                shares_cpu: false,
                is_crowded: false,
            };
            let mut times = (0..ACTIVE_SPIN).map(|_| clock.observe(7));
            assert!(
                times.any(|now| pace.idle(now, &load, false, false) == Pause::Sleep
                    && wait.pause(&rules, &load, now) == Pause::Sleep)
            );
        }
    }

    #[test]
    fn time_rises_even_if_the_clock_goes_back() {
        let mut clock = Clock::new();
        let times = [MS, 2 * MS, 0, 0, MS].map(|reading| clock.observe(reading));
        assert!(times.is_sorted_by(|earlier, later| earlier < later));
    }
}

mod handoffs {
    use super::*;

    /// How many of 10,000 claims are made without a delay, if the worker wins those that `wins` says.
    fn prompt_claims(wins: impl Fn(usize) -> bool) -> usize {
        let mut handoff = Handoff::default();
        let claim = |&number: &usize| {
            let is_prompt = handoff.delay(&RULES) == 0;
            if wins(number) {
                handoff.won();
            } else {
                handoff.missed(&RULES);
            }
            is_prompt
        };
        (0..10_000).filter(claim).count()
    }

    #[test]
    fn long_tasks_are_claimed_at_once() {
        assert!(prompt_claims(|_| true) > 9900);
    }

    #[test]
    fn tasks_that_turn_short_are_left_to_their_caller_at_the_first_miss() {
        assert!(prompt_claims(|number| number < 1000) <= 1001);
    }

    #[test]
    fn a_worker_that_keeps_missing_looks_away_for_a_bounded_time() {
        let mut handoff = Handoff::default();
        let rests: Vec<_> = (0..20).map(|_| handoff.missed(&RULES)).collect();
        assert!(rests.is_sorted());
        assert_eq!((rests[0], rests[19]), (0, PAYBACK * HANDOFF));
    }
}

mod groups {
    use super::*;
    use crate::parallel::policy::{Backlog, Census, StandIn, Theft};

    fn rules(threads: usize, cpus: usize) -> Rules {
        let policy = WaitPolicy::Adaptive;
        Rules {
            policy,
            threads,
            cpus,
        }
    }

    /// The stand-in's naps, at most 100, while the others keep `busy` quarters of a CPU busy.
    fn naps(
        rules: Rules,
        busy: u64,
        takes_jobs: bool,
        has_work: bool,
        is_in_use: bool,
    ) -> (Vec<Nanos>, bool) {
        let (mut stand_in, mut naps) = (StandIn::new(rules), Vec::new());
        let mut census = Census {
            time: 0,
            cpu_time: 0,
            jobs_taken: 0,
        };
        while naps.len() < 100
            && let Some(nap) = stand_in.nap(true)
        {
            let before = census;
            census.time += nap;
            census.cpu_time += nap * busy / 4;
            census.jobs_taken += u64::from(takes_jobs);
            stand_in.napped(before, census, has_work, is_in_use);
            naps.push(nap);
        }
        (naps, stand_in.has_room_until(0) > 0)
    }

    #[test]
    fn the_stand_in_naps_while_the_cpus_are_busy_and_comes_once_one_idles() {
        for (threads, cpus) in [(2, 2), (2, 64), (16, 2), (256, 256)] {
            let full = 4 * threads.min(cpus) as u64;
            let (long, _) = naps(rules(threads, cpus), full - 1, true, true, true);
            assert_eq!((long.len(), long[99]), (100, TICK));
            let (short, has_room) = naps(rules(threads, cpus), full - 4, true, true, true);
            assert_eq!((short.len(), has_room), (1, true));
        }
    }

    #[test]
    fn the_stand_in_takes_one_turn_if_busy_threads_take_no_job() {
        for (threads, patience) in [(1, TICK), (2, PAYBACK * TICK)] {
            let (naps, has_room) = naps(
                rules(threads, threads),
                4 * threads as u64,
                false,
                true,
                false,
            );
            assert!((patience..=patience + TICK).contains(&naps.iter().sum()) && !has_room);
        }
    }

    #[test]
    fn the_stand_in_sleeps_only_once_groups_have_gone_quiet() {
        assert_eq!(naps(rules(2, 2), 0, false, false, true).0.len(), 100);
        let (naps, has_room) = naps(rules(2, 2), 8, false, false, false);
        assert!((TICK..2 * TICK).contains(&naps.iter().sum()) && !has_room);
    }

    #[test]
    fn a_submitter_that_does_not_wait_gets_every_worker_if_it_has_a_cpu_of_its_own() {
        assert_eq!(StandIn::new(rules(2, 3)).nap(false), None);
        assert_eq!(StandIn::new(rules(2, 2)).nap(false), Some(WAKE_UP));
    }

    #[test]
    fn forks_earn_credit_that_a_chains_links_neither_use_nor_lose() {
        let (mut theft, rules) = (Theft::default(), &rules(2, 2));
        let delays = |theft: &Theft| [true, false].map(|is_fresh| theft.delay(rules, is_fresh));
        theft.won(true);
        assert_eq!(delays(&theft), [HANDOFF, HANDOFF]);
        theft.won(false);
        let looks_away = [(); 3].map(|()| theft.missed(rules, true));
        assert_eq!(
            (looks_away, delays(&theft)),
            ([0, HANDOFF, 2 * HANDOFF], [HANDOFF, 0])
        );
        theft.missed(rules, false);
        assert_eq!(delays(&theft), [HANDOFF, HANDOFF]);
    }

    #[test]
    fn a_worker_that_was_woken_for_a_job_stays_for_the_next_push() {
        let (mut pace, now) = (Pace::new(rules(2, 2), 0, 0), 100 * TICK);
        (1..10).for_each(|tick| pace.work_appeared(tick * TICK));
        pace.expect_jobs(now);
        let idle = |time| pace.idle(now + time, &Load::new(), false, false);
        assert_eq!(
            [WAKE_UP - 1, WAKE_UP].map(idle),
            [Pause::Spin, Pause::Sleep]
        );
    }

    #[test]
    fn less_urgent_work_waits_only_for_a_moment() {
        let mut pace = Pace::new(rules(2, 2), 0, 0);
        pace.work_ended(0, SLICE, false);
        assert!(!pace.takes_less_urgent_work(SLICE + HANDOFF));
        assert!(pace.takes_less_urgent_work(SLICE + PAYBACK * HANDOFF));
    }

    #[test]
    fn a_submitter_pauses_only_while_a_long_backlog_shrinks_quickly() {
        let pauses: Vec<_> = (0..100_000)
            .filter(|&queued| Backlog::of(queued).is_some())
            .collect();
        assert!(pauses[0] > 10_000 && pauses.len() < 20);
        let again = |taken: usize| {
            Backlog::of(pauses[0])
                .unwrap()
                .pauses_again(pauses[0] - taken)
        };
        assert_eq!(
            [0, 100, 1000, pauses[0] - 100].map(again),
            [false, false, true, false]
        );
    }
}

#[test]
fn a_regions_thread_spins_through_gaps_that_a_worker_sleeps_through() {
    let spin_after = |mut gaps: Gaps, gap| {
        (0..20).for_each(|_| gaps.learn(gap));
        gaps.spin()
    };
    assert!(spin_after(Gaps::between_launches(), 3 * MS) < WAKE_UP);
    assert!(spin_after(Gaps::between_regions(), 3 * MS) > 3 * MS);
    assert!(spin_after(Gaps::between_regions(), 30 * MS) < WAKE_UP);
}

#[test]
fn members_keep_together_and_spin_little_only_while_their_cpus_are_wanted() {
    let (mut load, mut usage, mut now) = (Load::new(), Usage::default(), MS);
    let mut live = |share_lost: Nanos| {
        for _ in 0..200 {
            now += TICK;
            usage.cpu_time += TICK - TICK * share_lost / 100;
            usage.preemptions += 1;
            load.audit(now, usage);
        }
        let wait = Wait {
            awaited: Awaited::Members { members: 2 },
            began: now,
            shares_cpu: false,
            is_crowded: false,
        };
        let spin = time_to_sleep(|time| wait.pause(&RULES, &load, now + time));
        (load.has_cpus_to_spare(), spin > SLICE)
    };
    let (idle, busy) = ((true, true), (false, false));
    assert_eq!([0, 50, 0].map(&mut live), [idle, busy, idle]);
}
