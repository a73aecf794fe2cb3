//! Which of hwloc's kinds of core really differ.
//!
//! hwloc starts a new kind wherever any figure differs, and firmware rates each core on its own.

/// Cores of one design are rated a few percent apart: 2% on NVIDIA's GB10, and about 5% for Intel's
/// favoured cores. A phone's two fastest tiers, which are close as tiers go, are 17% apart.
const NOISE_PERCENT: u64 = 10;

/// Info attributes that measure speed, the most telling first.
const FIGURES: [&str; 3] = ["LinuxCapacity", "FrequencyMaxMHz", "FrequencyBaseMHz"];

/// Info attributes that name a core's design.
const DESIGNS: [&str; 2] = ["CoreType", "CPUPart"];

/// One kind of core, as hwloc reports it.
pub(super) struct Kind {
    /// Its place from the slowest, if hwloc could rank the kinds.
    pub(super) rank: Option<u32>,
    /// The names and values of its info attributes.
    pub(super) infos: Vec<(String, String)>,
}

impl Kind {
    fn info(&self, name: &str) -> Option<&str> {
        let (_, value) = self.infos.iter().find(|(known, _)| known == name)?;
        Some(value)
    }

    /// Firmware gives 0 for a figure that it does not know.
    fn figure(&self, name: &str) -> Option<u64> {
        let figure: u32 = self.info(name)?.parse().ok()?;
        (figure > 0).then_some(figure.into())
    }
}

/// The tier of each kind, counted from 0 for the slowest. Kinds that differ by noise share one.
pub(super) fn tiers(kinds: &[Kind]) -> Vec<u32> {
    let mut tiers = vec![0; kinds.len()];
    let is_known_for_all = |name: &&str| kinds.iter().all(|kind| kind.figure(name).is_some());
    let figures: Vec<_> = FIGURES.into_iter().filter(is_known_for_all).collect();
    if figures.is_empty() && kinds.iter().any(|kind| kind.rank.is_none()) {
        return tiers;
    }

    // hwloc ranks none if two kinds have the same base frequency, whatever their top one.
    let mut slowest_first: Vec<_> = kinds.iter().enumerate().collect();
    slowest_first.sort_by_key(|(_, kind)| {
        let speed: Vec<_> = figures.iter().map(|name| kind.figure(name)).collect();
        (kind.rank, speed)
    });

    // Only neighbours are compared, since AMD rates like cores in a long run of small steps.
    for &[(below, slower), (above, faster)] in slowest_first.array_windows() {
        tiers[above] = tiers[below] + u32::from(!are_alike(slower, faster, &figures));
    }
    tiers
}

fn are_alike(a: &Kind, b: &Kind, figures: &[&str]) -> bool {
    let is_close = |name: &&str| {
        let both = a.figure(name).zip(b.figure(name));
        both.is_some_and(|(a, b)| a.abs_diff(b) * 100 <= a.min(b) * NOISE_PERCENT)
    };
    let is_one_design = DESIGNS.iter().all(|name| a.info(name) == b.info(name));
    is_one_design && !figures.is_empty() && figures.iter().all(is_close)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAPACITY: &str = "LinuxCapacity";
    const MAX: &str = "FrequencyMaxMHz";
    const BASE: &str = "FrequencyBaseMHz";

    /// Kinds that hwloc could not rank. Each row has one attribute's value for every kind.
    fn unranked(rows: &[(&str, &str)]) -> Vec<Kind> {
        let value = |values: &str, index| values.split(' ').nth(index).unwrap().to_owned();
        let kind = |index| Kind {
            rank: None,
            infos: (rows.iter())
                .map(|&(name, values)| (name.to_owned(), value(values, index)))
                .collect(),
        };
        (0..rows[0].1.split(' ').count()).map(kind).collect()
    }

    fn ranked(rows: &[(&str, &str)]) -> Vec<Kind> {
        let kinds = unranked(rows).into_iter().zip(0..);
        let with_rank = |(kind, rank)| Kind {
            rank: Some(rank),
            ..kind
        };
        kinds.map(with_rank).collect()
    }

    #[test]
    fn grace_is_uniform() {
        let grace = ranked(&[
            (MAX, "3366 3384 3402 3420"),
            (CAPACITY, "1007 1013 1018 1024"),
        ]);
        assert_eq!(tiers(&grace), [0; 4]);
    }

    #[test]
    fn favoured_cores_are_not_a_tier() {
        assert_eq!(tiers(&ranked(&[(MAX, "4600 4700 4800")])), [0; 3]);
    }

    #[test]
    fn a_threadrippers_run_of_small_steps_is_one_tier() {
        let steps = "5352 5517 5677 5837 6001 6161 6321 6482";
        assert_eq!(tiers(&ranked(&[(MAX, steps)])), [0; 8]);
    }

    #[test]
    fn a_phone_keeps_three_tiers() {
        assert_eq!(tiers(&ranked(&[(MAX, "1800 2420 2840")])), [0, 1, 2]);
    }

    #[test]
    fn zen_5_and_5c_are_ranked_though_their_base_frequency_is_the_same() {
        let rows = [
            (MAX, "5150 3300"),
            (BASE, "2000 2000"),
            (CAPACITY, "1024 1024"),
        ];
        assert_eq!(tiers(&unranked(&rows)), [1, 0]);
    }

    #[test]
    fn any_one_figure_parts_kinds_that_are_over_a_tenth_apart() {
        for (name, same) in [(CAPACITY, MAX), (MAX, BASE), (BASE, CAPACITY)] {
            let rows = [(name, "500 550 606"), (same, "900 900 900")];
            assert_eq!(tiers(&ranked(&rows)), [0, 0, 1], "{name}");
        }
    }

    #[test]
    fn different_designs_stay_apart_at_the_same_speed() {
        for designs in [
            ("CoreType", "IntelAtom IntelCore"),
            ("CPUPart", "0xd87 0xd85"),
        ] {
            assert_eq!(tiers(&ranked(&[designs, (MAX, "3000 3000")])), [0, 1]);
        }
    }

    #[test]
    fn hwlocs_rank_outweighs_the_figures() {
        assert_eq!(tiers(&ranked(&[(MAX, "3000 2000")])), [0, 1]);
    }

    #[test]
    fn kinds_without_figures_stay_as_hwloc_ranks_them() {
        for row in [("Other", "1 1"), (MAX, "0 0"), (MAX, "3000 fast")] {
            assert_eq!(tiers(&ranked(&[row])), [0, 1], "{row:?}");
            assert_eq!(tiers(&unranked(&[row])), [0, 0], "{row:?}");
        }
        assert!(tiers(&[]).is_empty());
    }
}
