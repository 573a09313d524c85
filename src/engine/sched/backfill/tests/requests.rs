use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::engine::model::Span;
use crate::engine::sched::backfill::requests::Sequence;

fn sequence(distribution: &str, steps: u32) -> Sequence {
    Sequence::for_distribution(&distribution.parse().unwrap(), steps)
}

fn mean_cost(requests: &[u64], runs: &[u64]) -> f64 {
    let cost = |run: &u64| requests[..=requests.partition_point(|request| request < run)].iter().sum::<u64>();
    runs.iter().map(cost).sum::<u64>() as f64 / runs.len() as f64
}

#[test]
fn toptimal_gives_the_known_sequences() {
    let known: [(&str, u32, &[u64], f64); 8] = [
        ("truncnormal:1h:8h:4h:2h", 127, &[22053, 28800], 7.190457),
        ("truncnormal:0.1h:6h:1h:1h", 127, &[6882, 11063, 14575, 17586, 20262, 21600], 2.695189),
        ("truncnormal:0:20h:8h:2h", 100, &[38880, 48240, 55440, 61920, 67680, 72000], 11.937461),
        ("truncnormal:0:20h:8h:2h", 127, &[39118, 48188, 55559, 61795, 67464, 72000], 11.938845),
        ("truncnormal:0:20h:8h:2h", 200, &[38880, 48240, 55440, 61560, 67320, 72000], 11.937461),
        ("beta:0:1h:2:2", 127, &[2806, 3514, 3600], 0.902628),
        ("exponential:1h:15h", 127, &[2551, 7228, 13606, 21259, 29763, 39118, 48897, 54000], 2.365052),
        ("pareto:1h:20h:2.1", 127, &[6831, 13294, 25681, 47225, 72000], 3.541810),
    ];
    for (distribution, steps, requests, hours) in known {
        let found = sequence(distribution, steps);
        assert_eq!(found.requests_s, requests, "{distribution}");
        assert!((found.expected_cost_s / 3600.0 - hours).abs() < 2e-6, "{distribution}: {}", found.expected_cost_s);
    }
}

#[test]
fn degenerate_distributions_give_short_increasing_lists() {
    assert_eq!(sequence("90m", 127).requests_s, [5400]);
    assert_eq!(sequence("0", 127).requests_s, [1]);
    assert_eq!(sequence("uniform:1h:2h", 1).requests_s, [7200]);
    for distribution in ["exponential:0.5", "exponential:2", "truncnormal:0:100h:1h:10m", "lognormal:1h:1", "2.5"] {
        let Sequence { requests_s, finished_share, .. } = sequence(distribution, 127);
        assert!(requests_s[0] > 0 && requests_s.is_sorted_by(|a, b| a < b), "{distribution}: {requests_s:?}");
        assert!(requests_s.len() < 15, "{distribution}: {requests_s:?}");
        assert_eq!(finished_share.last(), Some(&1.0), "{distribution}");
    }
}

#[test]
fn a_long_history_is_thinned_and_still_costed_exactly() {
    let runs: Vec<u64> = (1..=3000).chain(100_001..=100_300).collect();
    let found = Sequence::for_history(runs.iter().map(|&run| Span::secs(run as i64)));
    assert_eq!(found.requests_s, [3000, 100_300]);
    assert!((found.expected_cost_s - mean_cost(&found.requests_s, &runs)).abs() < 1e-6);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_list_costs_a_history_less(runs in prop::collection::vec((1..30_u64).prop_map(|root| root.pow(3)), 1..9)) {
        let found = Sequence::for_history(runs.iter().map(|&run| Span::secs(run as i64)));
        prop_assert!((found.expected_cost_s - mean_cost(&found.requests_s, &runs)).abs() < 1e-6);
        let mut sorted = runs.clone();
        sorted.sort_unstable();
        for subset in 1 << (runs.len() - 1)..1 << runs.len() {
            let requests: Vec<u64> =
                (0..runs.len()).filter(|bit| subset >> bit & 1 == 1).map(|bit| sorted[bit]).collect();
            prop_assert!(found.expected_cost_s <= mean_cost(&requests, &runs) + 1e-6);
        }
    }
}
