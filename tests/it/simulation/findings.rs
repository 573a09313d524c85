//! Findings: each planted cause is named, and what a finding says of a change is so.

use serde_json::{Value, json};

use super::{scenario, simulate};
use crate::sandbox::shipped;

/// Jobs of `length` seconds, one every `gap`.
fn steady(count: u32, gap: u32, length: u32) -> String {
    (0..count).map(|job| format!("SUBMIT {} 1 {length} {job}\n", job * gap)).collect()
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap())
}

fn check<'a>(summary: &'a Value, name: &Value) -> Option<&'a Value> {
    summary["checks"].as_array().unwrap().iter().find(|check| check["name"] == *name)
}

/// The first finding. Each remedy is simulated as a user would, and must give what it says.
#[track_caller]
fn planted(plan: &str, workload: &str, name: &str, cause: &str) -> Value {
    let summary = simulate(&scenario(plan, workload), "").exits(6).json();
    let findings = summary["findings"].as_array().unwrap();
    assert_eq!((&findings[0]["check"], &findings[0]["cause"]), (&json!(name), &json!(cause)), "{findings:#?}");
    for failed in summary["checks"].as_array().unwrap().iter().filter(|check| check["verdict"] == "fail") {
        assert!(failed["detail"].as_str().is_some_and(|detail| !detail.is_empty()), "{failed}");
        assert!(findings.iter().any(|finding| finding["check"] == failed["name"]), "{failed}");
    }
    for finding in findings {
        for remedy in finding["remedies"].as_array().unwrap() {
            let is_left_out =
                |line: &&str| texts(&remedy["without"]).any(|what| format!("{line} ").starts_with(&format!("{what} ")));
            let kept = Vec::from_iter(workload.lines().filter(|line| !is_left_out(line))).join("\n");
            let flags: String = texts(&remedy["set"]).map(|set| format!(" --set '{set}'")).collect();
            let again = simulate(&scenario(plan, &kept), &flags).json();
            let check = check(&again, &finding["check"]);
            assert_eq!(check.map_or(&Value::Null, |check| &check["value"]), &remedy["value"], "{finding:#}");
            assert_eq!(check.is_none_or(|check| check["verdict"] == "pass"), remedy["passes"], "{finding:#}");
            assert!(finding["text"].as_str().unwrap().contains("Simulated") && finding["simulated"] == true);
        }
    }
    findings[0].clone()
}

#[track_caller]
fn assert_says(finding: &Value, words: &str) {
    assert!(finding["text"].as_str().unwrap().contains(words), "no {words:?} in {finding:#}");
}

#[test]
fn one_kill_among_harmless_faults_is_singled_out() {
    let plan = "pool: {boot: 2m}\ncontroller: {policy: {n: 2}}\nchecks: {max_wait: 20s}";
    let workload = steady(100, 10, 15) + "PAUSE 42 1 1\nKILL_CONTROLLER 100 1\nKILL 302.5 1\nKILL 2000 1\n";
    let finding = planted(plan, &workload, "max_wait", "fault");
    assert_says(&finding, "The KILL at 5m2.5s causes it.");
    assert_eq!(finding["remedies"][0]["without"], json!(["KILL 302.5 1"]));
    let (from, to) = (finding["from_s"].as_f64().unwrap(), finding["to_s"].as_f64().unwrap());
    assert!((302.0..423.0).contains(&from) && (423.0..700.0).contains(&to), "{finding:#}");
}

#[test]
fn a_kind_of_fault_is_named_where_no_single_one_is_to_blame() {
    let plan = "controller: {policy: {n: 1}}\nchecks: {max_wait: 20s}";
    let workload = steady(20, 30, 5) + "KILL 7 1\nPAUSE 100 1 60\nPAUSE 400 1 60\n";
    assert_says(&planted(plan, &workload, "max_wait", "fault"), "The PAUSE faults cause it.");
}

#[test]
fn outages_and_a_shortage_are_faults() {
    let plan = "controller: {restart_after: 10m, policy: {type: torque-on-demand}}\nchecks: {max_wait: 1m}";
    for fault in ["KILL_CONTROLLER 5 1", "NO_CAPACITY 5 600", "METRICS_DOWN 5 600", "BROKER_DOWN 5 600"] {
        let finding = planted(plan, &format!("{fault}\nSUBMIT 10 4 30 0\n"), "max_wait", "fault");
        assert_eq!(finding["remedies"][0]["without"], json!([fault]));
    }
}

#[test]
fn a_pool_that_is_too_small_without_its_faults_gets_the_least_size_that_passes() {
    let plan = "pool: {price_per_hour: 1}\ncontroller: {policy: {n: 4}}\nchecks: {p95_wait: 5s}";
    let finding = planted(plan, &(steady(200, 10, 69) + "KILL 500 1\n"), "p95_wait", "capacity");
    assert_says(&finding, "without the faults it still fails");
    assert_eq!(finding["remedies"][0]["set"], json!(["controller.policy.n=7"]));
    assert!(finding["jobs"].as_array().unwrap().iter().all(|job| job.as_u64() > Some(170)), "{finding:#}");
}

#[test]
fn the_maximum_of_the_policy_or_of_the_pool_is_named() {
    for (plan, key) in [
        ("controller: {policy: {type: torque-on-demand, max: 2}}", "controller.policy.max=8"),
        ("pool: {max_nodes: 2}\ncontroller: {policy: {type: torque-on-demand}}", "pool.max_nodes=8"),
    ] {
        let finding =
            planted(&format!("{plan}\nchecks: {{max_wait: 30s}}"), "SUBMIT 10 8 100 0", "max_wait", "pool_maximum");
        assert_eq!(finding["remedies"][0]["set"], json!([key]));
        assert_says(&finding, "sat at its maximum of 2 workers");
    }
}

#[test]
fn slow_starts_are_named() {
    let plan = "pool: {boot: 4m}\ncontroller: {policy: {type: torque-on-demand}}\nchecks: {p95_wait: 30s}";
    assert_says(&planted(plan, "SUBMIT 10 8 100 0", "p95_wait", "boot"), "240 s to start");
}

#[test]
fn the_scalers_own_rule_is_named_by_its_key() {
    for (policy, key) in [
        ("{type: keda, polling_interval: 10m, target: 1}", "polling_interval"),
        ("{type: hpa, metric: jobs, target: 10, stabilization: 1h}", "target"),
        (
            "{type: hpa, metric: jobs, target: 1, scale_up_workers: 1, scale_up_percent: 10, stabilization: 1h}",
            "behavior.scaleUp",
        ),
        ("{type: sensor, cooldown: 2m, scale_up_by: 2}", "scale_up_by"),
    ] {
        let plan = format!("controller: {{scale_in: drain, policy: {policy}}}\nchecks: {{max_wait: 90s}}");
        let finding = planted(&plan, "SUBMIT 10 10 300 0", "max_wait", "scaler");
        assert!(finding["remedies"][0]["set"].to_string().contains(key), "{finding:#}");
    }
}

#[test]
fn a_maximum_that_the_scaler_never_feels_is_not_blamed() {
    let plan = "controller: {interval: 5s, policy: {type: queue-length, high_water: 0, low_water: 0, max: 20}}\n\
                checks: {max_wait: 2s}";
    assert_says(&planted(plan, "SUBMIT 11 40 10 0", "max_wait", "scaler"), "at least 40 workers");
}

#[test]
fn a_manifest_gets_the_keys_of_a_manifest() {
    let manifest = shipped("plans/kubernetes/hpa.yaml");
    let policy = format!("{{type: kubernetes, manifest: '{manifest}', metrics: {{queue_messages: jobs}}}}");
    let plan = format!("controller: {{policy: {policy}}}\nworker: {{grace: 1h}}\nchecks: {{max_wait: 2m}}");
    assert_says(&planted(&plan, "SUBMIT 10 10 300 0", "max_wait", "scaler"), "external.target.averageValue=1");
}

#[test]
fn delivery_comes_before_the_fault_that_brought_it_out() {
    let kill = "SUBMIT 0 1 20 0\nKILL 10 1";
    let hidden = "queue: {type: sqs, visibility_timeout: 1h}\nchecks: {max_turnaround: 1m}";
    let short = "queue: {type: sqs, visibility_timeout: 30}\nworker: {ack: late}\nchecks: {max_duplicated: 0}";
    let greedy = "queue: {type: amqp}\nworker: {ack: late, prefetch: 4}\nchecks: {max_wait: 60s}";
    let hasty = "controller: {policy: {type: keda}}\ndeadline: 1h";
    for (plan, workload, name, key) in [
        ("queue: {type: amqp}\nworker: {framework: celery}", kill, "max_lost", "worker.ack=late"),
        (hidden, kill, "max_turnaround", "queue.visibility_timeout=5s"),
        (short, "SUBMIT 0 1 40 0", "max_duplicated", "queue.visibility_timeout=1m"),
        (greedy, "SUBMIT 0 1 600 0\nSUBMIT 0 7 10 1", "max_wait", "worker.prefetch=1"),
        (hasty, "SUBMIT 0 1 600 0", "max_unfinished", "worker.grace=12m"),
    ] {
        assert_eq!(planted(plan, workload, name, "delivery")["remedies"][0]["set"], json!([key]));
    }
}

#[test]
fn jobs_and_costs_have_causes_of_their_own() {
    assert_says(&planted("job: {failure_rate: 0.2}", "SUBMIT 0 30 1 0", "max_failed", "job"), "job.retries=5");
    for name in ["max_turnaround", "max_makespan"] {
        assert_says(&planted(&format!("checks: {{{name}: 1m}}"), "SUBMIT 0 1 100 0", name, "job"), "No pool can pass");
    }
    let plan = "pool: {price_per_hour: 1}\ncontroller: {policy: {n: 10}}\nchecks: {max_cost: 3}";
    assert_says(&planted(plan, "SUBMIT 0 2 1h 0", "max_cost", "surplus"), "with 3 workers");
    assert_says(&planted(plan, "SUBMIT 0 4 1h 0", "max_cost", "job"), "it would cost 4.00");
}

#[test]
fn a_killed_job_that_could_have_been_requeued_is_named() {
    let plan = "queue: {type: amqp}\nworker: {framework: celery, ack: late}";
    let summary = simulate(&scenario(plan, "SUBMIT 0 1 20 0\nKILL_JOB 10 1"), "").exits(6).json();
    let finding =
        |place: usize| (&summary["findings"][place]["cause"], &summary["findings"][place]["remedies"][0]["set"]);
    assert_eq!(finding(0), (&json!("fault"), &json!([])), "{summary:#}");
    assert_eq!(finding(1), (&json!("delivery"), &json!(["worker.on_job_kill=requeue"])));
}

#[test]
fn a_live_failure_that_no_simulation_shows_is_given_no_cause() {
    let sandbox = scenario("job: {command: sleep 4}\nchecks: {max_makespan: 3s}", "SUBMIT 0 1 0 0");
    let finding = sandbox.run("run -p plan.yaml -f workload.def --json").exits(6).json()["findings"][0].take();
    assert_eq!((&finding["cause"], &finding["remedies"]), (&json!("unknown"), &json!([])));
    assert_says(&finding, "something that it leaves out");
}

#[test]
fn two_causes_of_which_neither_is_enough_are_both_named() {
    let plan = "queue: {type: amqp, consumer_timeout: 1d}\nsimulation: {redelivery: 400}\ncontroller: {policy: {n: 1}}\n\
                checks: {max_turnaround: 150s}";
    let summary = simulate(&scenario(plan, "SUBMIT 0 1 100 0\nKILL 10 1\nSUBMIT 1000 5 100 1"), "").exits(6).json();
    let causes = Vec::from_iter(summary["findings"].as_array().unwrap().iter().map(|finding| &finding["cause"]));
    assert_eq!(causes, ["delivery", "capacity"], "{summary:#}");
    assert_eq!(
        summary["findings"][1]["remedies"][0]["set"],
        json!(["simulation.redelivery=0", "controller.policy.n=5"])
    );
}

#[test]
fn a_run_that_passes_has_no_finding_whatever_happened_to_its_jobs() {
    let plan = "queue: {type: amqp}\nworker: {framework: celery, ack: late}\nchecks: {p95_wait: 1m}";
    let summary = simulate(&scenario(plan, "SUBMIT 0 4 20 0\nKILL 10 1"), "").exits(0).json();
    assert_eq!(summary["findings"], json!([]));
    assert!(summary["notes"].to_string().contains("job 0 started again"), "{summary}");
}

#[test]
fn a_stored_run_gives_the_same_findings_everywhere() {
    let sandbox = scenario("controller: {policy: {n: 1}}\nchecks: {max_wait: 5s}", "SUBMIT 0 3 10 0");
    let findings = simulate(&sandbox, "-n small").exits(6).json()["findings"].take();
    assert_eq!(sandbox.ok("summary -n small --json").json()["findings"], findings);
    let remedy = "with 3 workers (controller.policy.n=3) it passes";
    sandbox
        .ok("summary -n small")
        .prints("max_wait: Too little capacity")
        .prints(remedy)
        .prints("job 2 the most with 20 s");
    sandbox.ok("report -n small -o -").prints(remedy);
    sandbox.write("home/runs/small/plan.yaml", "novelty: 1");
    sandbox.ok("summary -n small").prints("It was worst from 0s to 20s").prints("plan or workload cannot be read");
}

#[test]
fn reading_a_run_never_starts_its_scaler() {
    let policy = json!({"type": "command", "max": 1, "period": 10, "command": "touch asked; echo '{\"size\": 5}'"});
    let plan = json!({"controller": {"policy": policy}, "checks": {"max_wait": 5}});
    let sandbox = scenario(&plan.to_string(), "SUBMIT 0 3 10 0");
    simulate(&sandbox, "-n own").exits(6);
    std::fs::remove_file(sandbox.path("asked")).unwrap();
    let finding = sandbox.ok("summary -n own --json").json()["findings"][0].take();
    assert_eq!((&finding["cause"], &finding["simulated"]), (&json!("pool_maximum"), &json!(false)), "{finding:#}");
    assert!(!sandbox.path("asked").exists());
}

#[test]
fn a_large_run_is_simulated_again_only_around_its_worst_time() {
    let calm: String = (0..400).map(|step| format!("SUBMIT {} 100 1 {}\n", step * 100, step * 100)).collect();
    let plan = "pool: {slots: 50, boot: 1m}\ncontroller: {policy: {n: 1}}\nchecks: {max_wait: 10s}";
    let finding = simulate(&scenario(plan, &(calm + "KILL 29990 1\n")), "").exits(6).json()["findings"][0].take();
    assert_says(&finding, "The KILL at 8h19m50s causes it. Simulated on only the 9900 jobs from 7h40m to");

    let finding = simulate(&scenario(plan, "SUBMIT 0 40000 1 0"), "").exits(6).json()["findings"][0].take();
    assert_eq!((&finding["cause"], &finding["simulated"]), (&json!("unknown"), &json!(false)));
    assert_says(&finding, "too large");
}

#[test]
fn a_live_run_is_explained_with_its_own_delays() {
    let sandbox = scenario("controller: {policy: {n: 1}}\nchecks: {max_wait: 29m}", "SUBMIT 0 3 30m 0");
    let summary =
        sandbox.run("run -n live -p plan.yaml -f workload.def --speed 900 --json --junit live.xml").exits(6).json();
    let finding = &summary["findings"][0];
    assert_eq!(
        (&finding["cause"], &finding["remedies"][0]["set"]),
        (&json!("capacity"), &json!(["controller.policy.n=3"]))
    );
    assert_says(finding, "Simulated with the run's own delays");
    assert!(sandbox.read("live.xml").contains("with 3 workers"));
    let decisions = sandbox.ok("export -n live --table decisions").csv();
    assert_eq!(["ready", "wanted", "launched"].map(|column| &*decisions[0][column]), ["0", "1", "1"]);
}

#[test]
fn each_decision_has_what_the_controller_saw_and_what_limited_it() {
    let burst = "SUBMIT 10 8 100 0";
    for (plan, workload, expected) in [
        ("controller: {policy: {type: torque-on-demand, max: 2}}", burst, "11,8,0,0,0,8,2,2,0,0,maximum"),
        ("pool: {max_nodes: 3}\ncontroller: {policy: {type: slurm-idle}}", burst, "11,8,0,0,0,8,3,3,0,0,max_nodes"),
        ("controller: {policy: {type: slurm-idle, resume_rate: 5}}", burst, "11,8,0,0,0,8,5,5,0,0,rate"),
        ("controller: {policy: {type: hpa, metric: jobs, target: 1}}", burst, "15,7,1,1,0,8,4,3,0,0,rate"),
        (
            "controller: {policy: {type: sensor}}",
            "METRICS_DOWN 5 60\nSUBMIT 70 1 1 0",
            "6,0,0,1,0,1,1,0,0,0,no_metrics",
        ),
        ("controller: {policy: {type: sensor}}", burst, "12,6,2,2,0,3,2,0,0,0,cooldown"),
        (
            "pool: {boot: 1m}\ncontroller: {policy: {type: queue-length, high_water: 2}}",
            burst,
            "12,8,0,0,1,2,1,0,0,0,booting",
        ),
        (
            "controller: {policy: {n: 1}}",
            "NO_CAPACITY 0 60\nKILL 10 1\nSUBMIT 10 1 1 0",
            "14,1,0,0,0,1,0,0,0,0,backoff",
        ),
    ] {
        let sandbox = scenario(plan, workload);
        simulate(&sandbox, "-n run");
        let header = "time_s,waiting,running,ready,booting,wanted,size,launched,removed,given_up,limit\n";
        sandbox.ok("export -n run --table decisions").prints(header).prints(&format!("\n{expected}\n"));
    }
}
