//! `sweep`.

use serde_json::{Value, json};

use super::scenario;
use crate::sandbox::{Ran, Sandbox};

fn sweep(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.run(&format!("sweep -p plan.yaml -f workload.def {flags}"))
}

/// With n workers the last of six jobs waits ceil(6 / n) - 1 hours, and the pool costs n * ceil(6 / n).
fn six_jobs() -> Sandbox {
    scenario("pool: {price_per_hour: 1}\nchecks: {p95_wait: 1h}", "SUBMIT 0 6 1h 0")
}

fn each(sweep: &Value, pointer: &str) -> Value {
    sweep["settings"].as_array().unwrap().iter().map(|setting| setting.pointer(pointer).cloned()).collect()
}

#[test]
fn it_finds_the_pareto_front_and_the_cheapest_setting_that_passes() {
    let found = sweep(&six_jobs(), "--set controller.policy.n=2..5,7 --seeds 2 --json").exits(0).json();
    assert_eq!(each(&found, "/cost/mean"), json!([6.0, 6.0, 8.0, 10.0, 7.0]));
    assert_eq!(each(&found, "/verdict"), json!(["fail", "pass", "pass", "pass", "pass"]));
    assert_eq!(each(&found, "/pareto"), json!([false, true, false, false, true]));
    assert_eq!((&found["cheapest"], &found["ranked_by"]), (&json!(1), &json!("cost")));
    assert_eq!(found["settings"][1]["values"], json!({"controller.policy.n": 3}));
    assert_eq!(found["settings"][0]["failed_checks"], json!({"p95_wait": 2}));
}

#[test]
fn the_table_csv_and_plot_say_the_same() {
    let (sandbox, grid) = (six_jobs(), "--set controller.policy.n=2,3 --set pool.boot=0,1h");
    let cheapest = "Cheapest setting that passes: controller.policy.n=3 pool.boot=0 (cost 6, p95 wait 3600 s)";
    sweep(&sandbox, &format!("{grid} --plot plot.svg")).exits(0).prints(cheapest).prints("Nearest miss");
    assert!(sandbox.read("plot.svg").contains("Pareto front"));
    let rows = sweep(&sandbox, &format!("{grid} --csv")).exits(0).csv();
    let cells =
        rows.iter().map(|row| ["controller.policy.n", "pool.boot", "cost", "cheapest"].map(|c| &*row[c]).join(" "));
    assert!(cells.eq(["2 0 6 false", "2 1h 8 false", "3 0 6 true", "3 1h 9 false"]));
}

#[test]
fn a_failing_seed_is_replayed_by_its_command() {
    let sandbox = Sandbox::new();
    let line = "sweep --generate '--arrivals poisson:3/m --job-time exponential:1m\n --duration 2h' --seeds 12 --seed 5 \
                --set 'controller.policy={type: preserve-n, n: 5}' --set checks.p95_wait=30s --json";
    let found = sandbox.ok(&format!("{line} --threads 3"));
    assert_eq!(found.stdout, sandbox.ok(&format!("{line} --threads 1")).stdout);
    let (setting, ranked_by) = (&found.json()["settings"][0], &found.json()["ranked_by"]);
    assert!((1..12).contains(&setting["passed"].as_u64().unwrap()), "{setting}");
    assert_eq!((ranked_by, &setting["cost"]), (&json!("node_seconds"), &Value::Null));

    let replay = setting["replay"].as_str().unwrap().strip_prefix("epumgmt ").unwrap();
    assert_eq!(replay.lines().count(), 1);
    assert_eq!(sandbox.run(&format!("{replay} --json")).exits(6).json()["seed"], setting["failing_seed"]);

    let (unseeded, _) = replay.rsplit_once(' ').unwrap();
    let wait = |seed| sandbox.run(&format!("{unseeded} {seed} --json")).json()["wait_s"]["p95"].as_f64().unwrap();
    let waits: Vec<f64> = (5..17).map(wait).collect();
    let mean = waits.iter().sum::<f64>() / 12.0;
    let deviation = (waits.iter().map(|wait| (wait - mean).powi(2)).sum::<f64>() / 11.0).sqrt();
    super::assert_near(setting["p95_wait_s"]["mean"].as_f64().unwrap(), mean, 1e-9);
    assert_eq!(setting["worst_p95_wait_s"], waits.iter().copied().fold(0.0, f64::max));
    // Student's t for 11 degrees of freedom.
    super::assert_near(setting["p95_wait_s"]["ci95"].as_f64().unwrap(), 2.201 * deviation / 12_f64.sqrt(), 1e-3);
}

#[test]
fn it_says_how_much_a_pass_means() {
    let sandbox = scenario("{}", "SUBMIT 0 6 1h 0");
    sweep(&sandbox, "--set controller.policy.n=1").exits(0).prints("the same jobs").prints("no check limits the wait");
    let line =
        "sweep --generate '--arrivals poisson:1/m --job-time 1m --duration 1h' --set checks.p95_wait=1h --seeds 20";
    // 1 - 0.05^(1/20)
    let printed = sandbox.ok(&format!("{line} -o sweep.html")).prints("at most 13.9% of runs fail").stdout;
    let page = sandbox.read("sweep.html");
    assert!(!printed.contains("Caution") && page.contains("13.9%") && page.contains("aria-label=\"Limit\""));
}

#[test]
fn a_pool_that_leaves_jobs_undone_is_not_on_the_front() {
    let sandbox = scenario("deadline: 150", "SUBMIT 0 4 100 0");
    let found = sweep(&sandbox, "--set controller.policy.n=0,1,4 --json").exits(0).json();
    assert_eq!((each(&found, "/pareto"), &found["cheapest"]), (json!([false, false, true]), &json!(2)));
    sweep(&sandbox, "--set controller.policy.n=0,1 --plot plot.png").exits(0).prints("No setting passes");
}

#[test]
fn impossible_combinations_are_skipped_and_impossible_grids_refused() {
    let sandbox = six_jobs();
    let grid = "--set controller.policy.type=hpa --set controller.policy.min=1,5 --set controller.policy.max=3,6";
    sweep(&sandbox, grid)
        .exits(0)
        .prints("3 settings, cheapest first")
        .prints("skipped 1 setting")
        .prints("5 is above max");
    sweep(&sandbox, "--set pool.slot=1,2").exits(2).warns("did you mean `slots`");
    sweep(&sandbox, "--set pool.slots=1 --set pool.slots=2").exits(2).warns("set twice");
    sweep(&sandbox, "--set pool.slots=1,2 --set 'pool={boot: 5}'").exits(2).warns("pool would undo pool.slots");
    sweep(&sandbox, "--set pool.slots=1..999 --set pool.boot=1..999").exits(2).warns("limit of 100000");
    assert!(sweep(&sandbox, "--plot plot.gif").exits(2).stdout.is_empty());
}

#[test]
fn a_check_that_cannot_be_decided_is_no_failure() {
    let sandbox = scenario("checks: {max_cost: 5, p95_wait: 1h}", "SUBMIT 0 6 1h 0");
    let found = sweep(&sandbox, "--set controller.policy.n=2,3 --seeds 2 --json").exits(0).json();
    assert_eq!(each(&found, "/verdict"), json!(["fail", "unknown"]));
    assert_eq!(each(&found, "/failed_checks"), json!([{"p95_wait": 2}, {}]));
    assert_eq!(each(&found, "/unknown_checks"), json!([{"max_cost": 2}, {"max_cost": 2}]));
    assert_eq!(each(&found, "/failing_seed"), json!([0, null]));
    let answer = "No setting is known to pass: controller.policy.n=3 fails nothing, but this is unknown: max_cost";
    sweep(&sandbox, "--set controller.policy.n=2,3 -o page.html").exits(0).prints(answer).prints("price_per_hour");
    assert!(sandbox.read("page.html").contains("<header class=\"unknown\">"));
}

#[test]
fn the_nearest_miss_is_the_setting_that_fails_by_least() {
    // The pool of one is the dearest in the first grid, and the only cheaper one in the second.
    let sandbox = scenario("pool: {price_per_hour: 1}\nchecks: {p95_wait: 30m}", "SUBMIT 0 6 1h 0");
    sweep(&sandbox, "--set controller.policy.n=3,2,1")
        .exits(0)
        .prints("Nearest miss: controller.policy.n=3 fails p95_wait");
    sweep(&sandbox, "--set controller.policy.n=1,5,7").exits(0).prints("Nearest miss: controller.policy.n=5 ");
}

#[test]
fn the_page_shows_the_plan_that_won() {
    let page = sweep(&six_jobs(), "--set controller.policy.n=2,3 --set checks.p95_wait=90m -o -").exits(0).stdout;
    let (_, plan) = page.split_once("id=\"plan\"").unwrap();
    assert!(plan.contains("p95_wait: 90m") && plan.contains("n: 3"), "{plan}");
}

#[test]
fn it_opens_with_its_answer_and_marks_the_winner() {
    let sandbox = six_jobs();
    let text = sweep(&sandbox, "--set controller.policy.n=2..4 -o page.html")
        .exits(0)
        .prints("p95_wait  Wait, p95  3600 s")
        .stdout;
    let answer = "Of 3 settings, n=3 is the cheapest that passes with 10 seeds: cost 6, p95 wait 3600 s.";
    assert!(text.starts_with(answer) && text.contains("\n  3  pass, cheapest  10/10"), "{text}");
    let page = sandbox.read("page.html");
    assert!(page.contains(answer) && page.contains("<header class=\"pass\">") && !page.contains("(logarithmic)"));
}

#[test]
fn without_a_limit_on_time_a_pass_is_not_green_and_slow_settings_do_not_flatten_the_plot() {
    let sandbox = scenario("pool: {price_per_hour: 1}", "SUBMIT 0 6 1h 0");
    let warning = "but no check limits how long they wait: cost 6, p95 wait 18000 s. With n=7 it is 0 s";
    sweep(&sandbox, "--set controller.policy.n=1,7,8 -o page.html").exits(0).prints(warning);
    let page = sandbox.read("page.html");
    assert!(page.contains("<header class=\"unknown\">") && page.contains("(logarithmic)"));
}
