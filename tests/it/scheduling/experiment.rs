use serde_json::Value;

use super::assert_near;
use crate::sandbox::{Sandbox, shipped};

const PLAN: &str = "plans/experiments/speculative-backfilling.yaml";
const FIGURES: [&str; 7] =
    ["makespan_s", "utilization", "job_utilization", "response_s", "stretch", "wait_s", "failures"];

/// ScheduleFlow 1.1's batch scheduler over 30 other draws, in the plan's order of scenarios: the mean of each figure,
/// and the standard deviation of one run.
const PUBLISHED: [[(f64, f64); 7]; 6] = [
    [(862454., 63851.), (0.637, 0.032), (0.575, 0.02), (415394., 31046.), (61.9, 10.3), (345987., 22583.), (15.9, 3.8)],
    [(1134441., 69349.), (0.484, 0.018), (0.432, 0.017), (601873., 24575.), (120.7, 15.3), (589914., 24325.), (0., 0.)],
    [(770089., 47071.), (0.712, 0.016), (0.657, 0.011), (427486., 22315.), (63.1, 7.), (415527., 22055.), (0., 0.)],
    [
        (1792874., 91295.),
        (0.668, 0.029),
        (0.575, 0.02),
        (804710., 59414.),
        (111.6, 16.7),
        (681492., 35841.),
        (15.9, 3.8),
    ],
    [
        (2468685., 60799.),
        (0.485, 0.015),
        (0.432, 0.017),
        (1276431., 46332.),
        (267.5, 40.9),
        (1264472., 46065.),
        (0., 0.),
    ],
    [(1611656., 47314.), (0.742, 0.012), (0.656, 0.011), (892556., 36626.), (123.2, 8.4), (880597., 36340.), (0., 0.)],
];

/// Mean makespans from a separate simulator on those draws, under the schedulers of `RIVALS`.
const RIVAL_MAKESPANS: [[f64; 4]; 6] = [
    [858887., 762003., 847166., 692844.],
    [927603., 636480., 703746., 566063.],
    [731143., 616554., 711701., 587128.],
    [1795691., 1447058., 1447058., 1447058.],
    [2001766., 1196212., 1196212., 1196212.],
    [1513641., 1196212., 1196212., 1196212.],
];
const RIVALS: [&str; 4] = ["speculative", "easy", "easy, smallest-area", "greedy"];

fn row<'a>(scenario: &'a Value, label: &str) -> &'a Value {
    scenario["results"].as_array().unwrap().iter().find(|row| row["label"] == label).unwrap()
}

#[test]
fn the_means_lie_within_the_published_spread_and_easy_beats_speculation() {
    let sandbox = Sandbox::new();
    let findings = sandbox.ok(&format!("experiment -p '{}' --json -o plot.svg", shipped(PLAN))).json();
    assert_eq!(findings["seeds"], 30);
    for (index, published) in PUBLISHED.iter().enumerate() {
        let scenario = &findings["scenarios"][index];
        let name = format!("{} {}", scenario["strategy"], scenario["widths"]);
        for (figure, (mean, deviation)) in FIGURES.iter().zip(published) {
            assert_near(
                &row(scenario, "reservation")[figure]["mean"],
                *mean,
                *deviation,
                &format!("{figure} of {name}"),
            );
        }
        for (rival, makespan) in RIVALS.iter().zip(RIVAL_MAKESPANS[index]) {
            assert_near(
                &row(scenario, rival)["makespan_s"]["mean"],
                makespan,
                published[0].1,
                &format!("{rival} {name}"),
            );
        }
        let edge = |label: &str, side: f64| {
            let makespan = &row(scenario, label)["makespan_s"];
            makespan["mean"].as_f64().unwrap() + side * makespan["ci95"].as_f64().unwrap()
        };
        assert!(edge("easy", 1.0) < edge("speculative", -1.0), "{name}");
        assert_eq!(row(scenario, "easy")["shorter_in"], 30, "{name}");
    }
    assert!(sandbox.read("plot.svg").contains("easy, smallest-area"));
}

#[test]
fn a_seed_gives_the_same_tables_and_another_seed_others() {
    let sandbox = Sandbox::new();
    let tables =
        |seed: u64| sandbox.ok(&format!("experiment -p '{}' --seeds 2 --seed {seed} -o plot.svg", shipped(PLAN)));
    let rows =
        |seed: u64| tables(seed).prints("hpc requests, full widths").stdout.split_once('\n').unwrap().1.to_owned();
    let first = rows(5);
    assert_eq!(first, rows(5));
    assert_ne!(first, rows(6));
}

#[test]
fn a_bad_experiment_names_the_line_and_the_cause() {
    let sandbox = Sandbox::new();
    let plan = std::fs::read_to_string(shipped(PLAN)).unwrap();
    let edits = [
        ("nodes: 10", "nodes: 0", "bad.yaml:3: nodes: must be at least 1"),
        ("seeds:", "seads:", "did you mean `seeds`"),
        ("scheduler: greedy", "scheduler: gready", "did you mean `greedy`"),
        ("scheduler: greedy", "scheduler: greedy, simultaneous: per-event", "`simultaneous` is only for"),
        ("full]", "half]", "`half` is neither"),
        ("masi]", "best]", "`best` is none of"),
    ];
    for (good, bad, cause) in edits {
        sandbox.write("bad.yaml", plan.replace(good, bad));
        sandbox.run("experiment -p bad.yaml").exits(2).warns(cause);
    }
}
