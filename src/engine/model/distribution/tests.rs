use proptest::prelude::{ProptestConfig, prop_assert, prop_assert_eq, proptest};
use proptest::test_runner::RngSeed;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::*;

/// Each with its mean in seconds, worked out by hand or taken from the published gain table.
const EXAMPLES: [(&str, f64); 9] = [
    ("1m30s", 90.0),
    ("uniform:1m:3m", 120.0),
    ("exponential:1m", 60.0),
    ("exponential:1m:1m", 25.0814),
    ("truncnormal:1h:8h:4h:2h", 14_997.283),
    ("lognormal:1m:0.5", 67.9889),
    ("beta:1m:2m:2:6", 75.0),
    ("pareto:1m:2m:2", 80.0),
    ("pareto:1m:2m:1", 83.1777),
];

#[test]
fn samples_agree_with_the_mean_the_cdf_and_the_bounds() {
    for (text, mean) in EXAMPLES {
        let distribution: Distribution = text.parse().unwrap();
        assert_eq!(distribution.to_string(), text);
        assert!((distribution.mean().seconds() - mean).abs() < 0.01, "{text}: {}", distribution.mean());

        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let samples: Vec<Span> = (0..10_000).map(|_| distribution.sample(&mut rng)).collect();
        assert!(samples.iter().all(|sample| (distribution.low..=distribution.top()).contains(sample)), "{text}");
        assert!((samples.iter().copied().sum::<Span>().seconds() / 1e4 / mean - 1.0).abs() < 0.03, "{text}");
        let below = samples.iter().filter(|sample| **sample <= distribution.mean()).count() as f64 / 1e4;
        assert!((below - distribution.cdf(distribution.mean())).abs() < 0.02, "{text}");
    }
}

#[test]
fn partial_means_match_the_gain_table() {
    let (large, small) = ("truncnormal:1h:8h:4h:2h", "truncnormal:0.1h:6h:1h:1h");
    let rows = [
        (large, 1.0, 1.5, 0.053938),
        (large, 1.0, 2.0, 0.156502),
        (large, 1.0, 4.0, 1.311364),
        (large, 3.0, 5.0, 1.682368),
        (large, 1.0, 8.0, 4.165912),
        (small, 0.1, 0.5, 0.047182),
        (small, 0.1, 1.0, 0.224383),
        (small, 0.1, 2.0, 0.835110),
        (small, 0.1, 6.0, 1.326107),
    ];
    for (text, from, to, gain) in rows {
        let [from, to] = [from, to].map(|hours| Span::from_seconds(hours * 3600.0));
        let hours = text.parse::<Distribution>().unwrap().partial_mean(from, to) / 3600.0;
        assert!((hours - gain).abs() < 1e-6, "{text} {from} {to}: {hours}");
    }
}

#[test]
fn bad_distributions_name_the_cause() {
    let cases = [
        ("unifrom:1:2", "did you mean `uniform`"),
        ("uniform:1", "uniform:LOW:HIGH"),
        ("uniform:2:1", "HIGH must be greater than 2s"),
        ("truncnormal:1:2:1:0", "DEVIATION must be greater than 0"),
        ("truncnormal:1h:2h:1s:1s", "almost none"),
        ("beta:0:1h:nan:2", "ALPHA is a plain number"),
        ("pareto:0:1h:2", "LOW must be greater than 0"),
        ("exponential:-1", "negative"),
    ];
    for (text, cause) in cases {
        let message = text.parse::<Distribution>().unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_file_may_hold_plain_seconds() {
    assert_eq!(serde_json::from_str::<Distribution>("0").unwrap(), Distribution::default());
    assert_eq!(serde_json::from_str::<Distribution>("0.5").unwrap().mean(), Span::millis(500));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::with_cases(5000) })]

    #[test]
    fn whatever_parses_prints_as_it_is_read_and_stays_within_its_bounds(
        text in "(constant|uniform|exponential|truncnormal|lognormal|beta|pareto)(:(0|0[.]01|1|2|10|90|1000|1h|3e9|-1|nan)){1,4}",
        share in 0.0..1.0_f64,
    ) {
        if let Ok(distribution) = text.parse::<Distribution>() {
            prop_assert_eq!(distribution.to_string().parse(), Ok(distribution));
            let (value, bounds) = (distribution.quantile(share), distribution.low..=distribution.top());
            prop_assert!(bounds.contains(&value) && bounds.contains(&distribution.mean()));
            prop_assert!((-1e-6..=1.0 + 1e-6).contains(&distribution.cdf(value)));
        }
    }
}
