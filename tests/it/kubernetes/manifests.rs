//! The `kubernetes` policy, simulated.

use serde_json::{Value, json};

use super::{DEPLOYMENT, external_metric, hpa, scaled_object};
use crate::sandbox::{Ran, Sandbox};
use crate::simulation::simulate;

const BURSTS: &str = "SUBMIT 5 60 8 0\nSUBMIT 400 30 8 100\nKILL 420 1\n";
const RABBITMQ: &str =
    "{type: rabbitmq, metadata: {host: 'amqp://u:hunter2@broker', queueName: q, mode: QueueLength, value: '5'}}";

/// `keys` are the policy's further ones.
fn scenario(manifest: &str, keys: &str, workload: &str) -> Sandbox {
    let plan = format!("controller: {{policy: {{type: kubernetes, manifest: worker.yaml, {keys}}}}}");
    let sandbox = crate::sandbox::scenario(&plan, workload);
    sandbox.write("worker.yaml", manifest);
    sandbox
}

fn figures(ran: Ran) -> Value {
    let summary = ran.json();
    json!([summary["nodes"], summary["wait_s"], summary["jobs"]])
}

#[test]
fn a_manifest_and_the_short_keys_are_one_model() {
    let cases = [
        (hpa(&external_metric(2)), "metrics: {queue: jobs}", "{type: hpa, metric: jobs, target: 2, max: 20}"),
        (scaled_object("minReplicaCount: 1", RABBITMQ), "", "{type: keda, min: 1}"),
    ];
    for (scaler, keys, policy) in cases {
        let sandbox = scenario(&format!("{DEPLOYMENT}---\n{scaler}"), keys, BURSTS);
        let short = simulate(&sandbox, &format!("--set 'controller.policy={policy}'"));
        assert_eq!(figures(simulate(&sandbox, "").exits(0)), figures(short));
    }
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved() {
    let (scaler, read) =
        (scaled_object("", RABBITMQ), |text: &str| figures(simulate(&scenario(text, "", BURSTS), "").exits(0)));
    let plain = format!("{DEPLOYMENT}---\n{scaler}");
    let mut items: Vec<Value> =
        [DEPLOYMENT, &scaler, &hpa("")].iter().map(|text| serde_yaml::from_str(text).unwrap()).collect();
    items[1]["status"] = json!({"hpaName": "keda-hpa-scaler"});
    items[2]["metadata"] =
        json!({"name": "keda-hpa-scaler", "ownerReferences": [{"kind": "ScaledObject", "name": "scaler"}]});
    let listing = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let others = [
        plain.replace('\n', "\r"),
        format!("---\n# Source: chart/empty.yaml\n---\n{scaler}--- # next\nkind: Service\n---\n{DEPLOYMENT}...\n"),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        serde_yaml::to_string(&listing).unwrap(),
        listing.to_string(),
    ];
    others.iter().for_each(|other| assert_eq!(read(other), read(&plain), "{other}"));
}

#[test]
fn each_trigger_counts_what_keda_counts() {
    // One job runs on the one pod that there is, and two wait. The peak is what the trigger counts until second 15.
    let peak = |kind: &str, metadata: &str| {
        let manifest = scaled_object("minReplicaCount: 1", &format!("{{type: {kind}, metadata: {{{metadata}}}}}"));
        simulate(&scenario(&manifest, "", "SUBMIT 1 3 20 0"), "").json()["nodes"]["peak"].as_u64().unwrap()
    };
    let (waiting, jobs, unacknowledged) = (2, 3, 1);
    assert_eq!(peak("rabbitmq", "protocol: amqp, queueLength: '1'"), waiting);
    assert_eq!(peak("rabbitmq", "host: 'https://broker', mode: QueueLength, value: '1'"), jobs);
    assert_eq!(peak("rabbitmq", "protocol: http, excludeUnacknowledged: 'true', queueLength: '1'"), waiting);
    assert_eq!(peak("redis", "listName: q, listLength: '1'"), waiting);
    assert_eq!(peak("redis-streams", "stream: q, streamLength: '1'"), jobs);
    assert_eq!(peak("redis-streams", "stream: q, consumerGroup: g, pendingEntriesCount: '1'"), unacknowledged);
    assert_eq!(peak("redis-streams", "stream: q, consumerGroup: g, lagCount: '1'"), waiting);
    assert_eq!(peak("aws-sqs-queue", "queueURL: q, queueLength: '1'"), jobs);
    assert_eq!(peak("aws-sqs-queue", "queueURL: q, queueLength: '1', scaleOnInFlight: 'false'"), waiting);
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    let paused = "{name: scaler, annotations: {autoscaling.keda.sh/paused: 'true'}}";
    let beside = |other: &str| format!("{}---\n{other}", scaled_object("", RABBITMQ));
    let cases = [
        (beside("kind: ResourceQuota\nspec: {hard: {pods: '10'}}"), "a ResourceQuota below the autoscaler's maximum"),
        (beside("kind: VerticalPodAutoscaler\nspec: {targetRef: {name: worker}}"), "a VerticalPodAutoscaler that"),
        (scaled_object("", "{type: cron, metadata: {}}"), "worker.yaml:12: spec.triggers.0.type: the `cron` trigger"),
        (scaled_object("", &RABBITMQ.replace("QueueLength", "MessageRate")), "the mode `MessageRate` is not"),
        (scaled_object("", "{type: rabbitmq, metadata: {hostFromEnv: HOST}}"), "`protocol`"),
        (scaled_object("advanced: {scalingModifiers: {formula: a}}", RABBITMQ), "scalingModifiers"),
        (scaled_object("cooldownperiod: 5", RABBITMQ), "did you mean `cooldownPeriod`"),
        (scaled_object("", RABBITMQ).replace("{name: scaler}", paused), "autoscaling.keda.sh/paused is not"),
        (scaled_object("", &format!("{RABBITMQ}, {}", RABBITMQ.replace(": q,", ": r,"))), "several queues"),
        (hpa(&external_metric(1)), "metrics: {queue: jobs}"),
        (hpa(""), "a pod's cpu is not modelled"),
        (hpa("minReplicas: 0"), "HPAScaleToZero"),
        (hpa("").replace("kind: Deployment", "kind: StatefulSet"), "StatefulSet"),
        (hpa("") + "---\n" + &scaled_object("", RABBITMQ), "keep one of them"),
        (hpa("minReplicas: {{ .Values.min }}: x"), "helm template"),
    ];
    for (scaler, cause) in cases {
        let ran = simulate(&scenario(&format!("{DEPLOYMENT}---\n{scaler}"), "", BURSTS), "").exits(2).warns(cause);
        assert!(!ran.stderr.contains("hunter2"));
    }
}

#[test]
fn a_sweep_reaches_into_the_manifest_and_prints_its_winner_as_a_patch() {
    let scaler = scaled_object("", RABBITMQ).replace("{name: scaler}", "{name: scaler, namespace: jobs}");
    let sandbox = scenario(&format!("{DEPLOYMENT}---\n{scaler}"), "", BURSTS);
    let line = "sweep -p plan.yaml -f workload.def --seeds 1 --set checks.p95_wait=70 \
                --set controller.policy.manifest.spec.cooldownPeriod=1m \
                --set controller.policy.manifest.spec.triggers.0.metadata.value=2,50";
    let operations = json!([
        {"op": "replace", "path": "/spec/triggers/0/metadata/value", "value": "2"},
        {"op": "add", "path": "/spec/cooldownPeriod", "value": 60},
    ]);
    assert_eq!(sandbox.ok(&format!("{line} --json")).json()["patches"][0]["operations"], operations);
    let printed = sandbox.ok(line).stdout;
    let command = shlex::split(printed.lines().find(|line| line.contains("kubectl")).unwrap()).unwrap();
    assert_eq!(command[..7], ["kubectl", "patch", "scaledobject", "scaler", "--type", "json", "-p"]);
    assert_eq!(serde_json::from_str::<Value>(&command[7]).unwrap(), operations);
    assert_eq!(command[8..], ["--namespace", "jobs"]);
    for (key, cause) in [("spec.triggers.1.name", "that list has 1"), ("Deployment.spec.replics", "no such key")] {
        simulate(&sandbox, &format!("--set controller.policy.manifest.{key}=2")).exits(2).warns(cause);
    }
}

#[test]
fn a_run_keeps_its_manifest_and_no_page_shows_it() {
    let sandbox = scenario(&scaled_object("", &RABBITMQ.replace("queueName: q", "queueName: s3cret")), "", BURSTS);
    simulate(&sandbox, "-n kept").exits(0);
    std::fs::remove_file(sandbox.path("worker.yaml")).unwrap();
    sandbox.ok("simulate -p home/runs/kept/plan.yaml -f workload.def");
    assert!(!sandbox.ok("report -n kept -o -").stdout.contains("s3cret"));
}

#[test]
fn scale_down_policies_release_two_pods_a_minute() {
    let sandbox = scenario("", "", "SUBMIT 14 8 590 0\nSUBMIT 1200 0 0 0\n");
    sandbox.write(
        "plan.yaml",
        "controller: {policy: {type: keda, metric: jobs, target: 1, min: 1, max: 8, stabilization: 0, \
         scale_up_workers: 100, behavior: {scaleDown: {policies: [{type: Pods, value: 2, periodSeconds: 60}]}}}}",
    );
    simulate(&sandbox, "-n run").exits(0);
    let mut ends: Vec<u32> =
        sandbox.ok("export -n run --table nodes").csv().iter().map(|row| row["ended_s"].parse().unwrap()).collect();
    ends.sort_unstable();
    assert_eq!(ends, [615, 615, 675, 675, 735, 735, 795, 1200]);
}

#[test]
fn a_cooldown_outlives_the_controller() {
    let ends_at = |fault: &str| {
        let workload = format!("SUBMIT 1 1 5 0\n{fault}SUBMIT 900 0 0 0\n");
        let sandbox = scenario(&scaled_object("", RABBITMQ), "", &workload);
        simulate(&sandbox, "-n run --set controller.restart_after=30").exits(0);
        sandbox.ok("export -n run --table nodes").csv()[0]["ended_s"].clone()
    };
    assert_eq!([ends_at(""), ends_at("KILL_CONTROLLER 210 1\n")], ["330", "330"]);
}

fn outcomes(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    simulate(sandbox, &format!("-n run {flags}"));
    let attempts = sandbox.ok("export -n run --table attempts").csv();
    sandbox.ok("remove -n run");
    attempts.iter().map(|attempt| format!("{} at {}", attempt["outcome"], attempt["end_s"])).collect()
}

#[test]
fn a_pod_has_its_grace_period_unless_the_plan_says_otherwise() {
    // KEDA takes the busy pod away at second 60.
    let sandbox = scenario(
        &format!("{DEPLOYMENT}---\n{}", scaled_object("cooldownPeriod: 30", RABBITMQ)),
        "",
        "SUBMIT 1 1 100 0",
    );
    let (short, longer) = (
        "--set 'controller.policy={type: keda, cooldown: 30}'",
        "Deployment.spec.template.spec.terminationGracePeriodSeconds",
    );
    let cases = [
        (String::new(), "killed at 90"),
        (format!("--set controller.policy.manifest.{longer}=50"), "killed at 110"),
        ("--set worker.grace=100".to_owned(), "completed at 130"),
        (short.to_owned(), "killed at 90"),
        (format!("{short} --set controller.scale_in=drain"), "completed at 130"),
        (format!("{short} --set controller.scale_in=kill"), "killed at 60"),
    ];
    for (flags, first) in cases {
        assert_eq!(outcomes(&sandbox, &flags)[0], first, "{flags}");
    }
}

#[test]
fn keda_does_not_see_a_job_that_was_acknowledged_at_its_start() {
    let trigger = "{type: rabbitmq, metadata: {protocol: http, queueLength: '1'}}";
    let sandbox = scenario(&scaled_object("cooldownPeriod: 30", trigger), "", "SUBMIT 1 1 100 0");
    assert_eq!(outcomes(&sandbox, "--set worker.ack=late"), ["completed at 130"]);
    assert_eq!(outcomes(&sandbox, "--set worker.ack=early"), ["killed at 90"]);
}

#[test]
fn each_pod_of_a_scaled_job_takes_one_job_simulated_and_live() {
    let manifest = format!(
        "apiVersion: keda.sh/v1alpha1\nkind: ScaledJob\nmetadata: {{name: worker}}\n\
         spec: {{jobTargetRef: {{template: {{}}}}, pollingInterval: 10, maxReplicaCount: 2, triggers: [{}]}}",
        RABBITMQ.replace("'5'", "'1'")
    );
    let sandbox = scenario(&manifest, "", "SUBMIT 1 6 5 0");
    assert_eq!(outcomes(&sandbox, ""), [15, 15, 25, 25, 35, 35].map(|end| format!("completed at {end}")));
    sandbox.ok("run -n live -p plan.yaml -f workload.def --speed 20");
    let attempts = sandbox.ok("export -n live --table attempts").csv();
    let workers = std::collections::BTreeSet::from_iter(attempts.iter().map(|attempt| &attempt["node"]));
    assert_eq!((attempts.len(), workers.len()), (6, 6));
}

#[test]
fn a_trigger_on_another_queue_than_the_runs_gets_a_note() {
    let sandbox = scenario(&format!("{DEPLOYMENT}---\n{}", scaled_object("", RABBITMQ)), "", BURSTS);
    let has_note = |queue: &str| {
        let flags = format!(
            "--set 'pool={{type: kubernetes, manifest: worker.yaml}}' --set 'queue={{type: amqp, name: {queue}}}'"
        );
        simulate(&sandbox, &flags).json()["notes"].to_string().contains("KEDA would not see the jobs")
    };
    assert_eq!(["q", "other"].map(has_note), [false, true]);
}

#[test]
fn a_folder_of_manifests_reads_as_its_files_joined_and_an_error_names_the_file() {
    let scaler = scaled_object("", RABBITMQ);
    let sandbox = scenario(&format!("{DEPLOYMENT}---\n{scaler}"), "", BURSTS);
    let with_folder = || simulate(&sandbox, "--set controller.policy.manifest=k8s");
    std::fs::create_dir(sandbox.path("k8s")).unwrap();
    with_folder().exits(2).warns("has no .yaml");
    sandbox.write("k8s/deployment.yml", DEPLOYMENT.trim_end());
    sandbox.write("k8s/scaler.yaml", format!("\u{feff}---\n{scaler}"));
    sandbox.write("k8s/README.md", "# Not: a: manifest");
    sandbox.write("k8s/._scaler.yaml", "\0\x05");
    assert_eq!(figures(with_folder().exits(0)), figures(simulate(&sandbox, "")));
    sandbox.write("k8s/scaler - Copy.YAML", &scaler);
    with_folder().exits(2).warns("(k8s/scaler - Copy.YAML:").warns("(k8s/scaler.yaml:");
    sandbox.write("k8s/service.yaml", "---\nkind: Service\nmetadata: a: b\n");
    with_folder().exits(2).warns("k8s/service.yaml:3: this is not valid YAML");
    sandbox.write("k8s/kustomization.yaml", "");
    with_folder().exits(2).warns("kubectl kustomize");
}

#[test]
fn a_setting_mends_a_plan_that_would_be_refused() {
    let sandbox = scenario(&format!("{DEPLOYMENT}---\n{}", scaled_object("", RABBITMQ)), "", BURSTS);
    sandbox.write("plan.yaml", "pool: {slots: 0}\ncontroller: {policy: {type: kubernetes, manifest: missing.yaml}}");
    let manifest = "--set controller.policy.manifest=worker.yaml";
    simulate(&sandbox, "--set pool.slots=2").exits(2).warns("cannot read missing.yaml");
    simulate(&sandbox, "--set controller.policy.manifest.ScaledObject.spec.cooldownPeriod=1")
        .exits(2)
        .warns("missing.yaml");
    simulate(&sandbox, manifest).exits(2).warns("a worker has 1 to");
    simulate(&sandbox, &format!("--set pool.slots=2 {manifest}")).exits(0);
    sandbox.ok(&format!("sweep -p plan.yaml -f workload.def --seeds 1 --set pool.slots=1,2 {manifest}"));
    sandbox.write("plan.yaml", "pool: {slots: 0}");
    sandbox.ok("launch -p plan.yaml --dry-run --set pool.slots=1");
    simulate(&sandbox, "--set pool.boot=1").exits(2).warns("error: plan.yaml:1: pool.slots");
}
