//! The policies drive real worker processes.

use serde_json::json;

use super::scenario;
use crate::sandbox::wait_until;

const SCALER: &str = r#"while read -r question; do
    case $question in
        *'"running":0'*'"waiting":0'*) echo '{"size": 1}';;
        *) echo '{"size": 3}';;
    esac
done"#;

/// Each job holds its worker until the test lets go, so that no outcome depends on how fast this machine is.
fn scales_out_and_back_in(policy: &str) {
    let plan = format!(
        "job: {{command: 'until test -e \"$GATE\"; do sleep 0.1; done'}}\n\
         controller: {{interval: 0.1, policy: {{min: 1, max: 3, type: {policy}}}}}"
    );
    let sandbox = scenario(&plan, "SUBMIT 0 9 1 0");
    let gate = sandbox.path("gate");
    let sandbox = sandbox.with_env("GATE", gate);
    sandbox.write("scaler.sh", SCALER);
    let replay = sandbox.start("execute-workload-test -n live -p plan.yaml -f workload.def --json");
    sandbox.wait_for_events("live", "job_started", 3);
    sandbox.write("gate", "");
    let summary = replay.finish().exits(0).json();
    assert_eq!((&summary["jobs"]["attempts"], &summary["nodes"]["peak"]), (&json!(9), &json!(3)), "{policy}");
    wait_until("two workers to be scaled in", || {
        sandbox.events("live", "node_ended").iter().filter(|end| end["cause"] == "scaled_in").count() >= 2
    });
    sandbox.ok("killrun -n live");
    wait_until("every process to end", || sandbox.processes().is_empty());
}

#[test]
fn epus_engines_scale_a_real_pool() {
    scales_out_and_back_in("queue-length, high_water: 2");
    scales_out_and_back_in("torque-on-demand, terminate_after: 0.5");
    scales_out_and_back_in("sensor, cooldown: 0.3");
}

#[test]
fn kubernetes_scalers_scale_a_real_pool() {
    scales_out_and_back_in("hpa, period: 0.2, stabilization: 1");
    scales_out_and_back_in("keda, target: 2, period: 0.2, polling_interval: 0.3, stabilization: 1");
}

#[test]
fn aws_and_slurm_scale_a_real_pool() {
    scales_out_and_back_in("aws-backlog, acceptable_delay: 2, job_time: 1, period: 0.1");
    scales_out_and_back_in("slurm-idle, idle_time: 0.5");
}

#[test]
fn the_users_program_scales_a_real_pool() {
    scales_out_and_back_in("command, command: sh scaler.sh, keep_running: true, timeout: 2m");
}

#[test]
fn a_failing_program_is_reported_and_the_live_run_goes_on() {
    let plan = "controller: {interval: 0.1, policy: {type: command, command: exit 3, min: 1, timeout: 2m}}";
    let sandbox = scenario(plan, "SUBMIT 0 2 0.1 0");
    let summary = sandbox.ok("run -n live -p plan.yaml -f workload.def --json").json();
    assert!(summary["notes"].to_string().contains("the command policy's program failed (exit status: 3)"), "{summary}");
}
