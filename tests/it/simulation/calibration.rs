//! `--calibrate`, on simulated runs whose delays are known exactly.

use super::{assert_near, scenario, simulate};

const PLAN: &str = "controller: {policy: {type: slurm-idle, idle_time: 60, min: 2, max: 3}}";

#[test]
fn calibration_finds_every_delay_of_a_run() {
    let workload = "SUBMIT 0 9 20 0\nSUBMIT 300 1 60 9\nKILL 320 1 busiest\nKILL_CONTROLLER 400 1\nSUBMIT 500 1 1 10";
    let sandbox = scenario(PLAN, workload);
    let delays = "--set pool.boot=25 --set controller.restart_after=17 \
                  --set 'simulation={launch: 4, dispatch: 0.5, overhead: 0.25, redelivery: 3, shutdown: 2}'";
    simulate(&sandbox, &format!("-n real {delays}")).exits(0);
    sandbox.write(
        "workload.def",
        "SUBMIT 5 14 33 0\nKILL 60 2\nKILL_CONTROLLER 61 1\nSUBMIT 900 1 9 14\nKILL 903 1 busiest",
    );
    let calibrated = simulate(&sandbox, "--calibrate real").exits(0).warns("Delays from run `real`");
    assert!(!calibrated.stderr.contains("no samples"), "{}", calibrated.stderr);
    assert_eq!(calibrated.stdout, simulate(&sandbox, delays).stdout);
    assert_ne!(calibrated.stdout, simulate(&sandbox, "").stdout);
}

#[test]
fn boot_times_keep_their_spread_and_unseen_delays_stay_as_planned() {
    let sandbox = scenario("controller: {policy: {n: 200}}", "SUBMIT 0 1 1 0");
    simulate(&sandbox, "-n real --set pool.boot=uniform:20:100").exits(0);
    sandbox.write("plan.yaml", "controller: {restart_after: 44, policy: {type: torque-on-demand}}");
    sandbox.write("workload.def", "SUBMIT 0 200 500 0\nKILL_CONTROLLER 200 1");
    let summary = simulate(&sandbox, "--calibrate real").exits(0).warns("beta:").json();
    assert_near(summary["wait_s"]["mean"].as_f64().unwrap(), 61.0, 0.1);
    assert_near(summary["wait_s"]["p95"].as_f64().unwrap(), 97.0, 0.05);
    assert_eq!(summary["controller"]["down_s"], 44.0);
}
