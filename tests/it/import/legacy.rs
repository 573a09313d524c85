use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::exported;
use crate::sandbox::{Sandbox, shipped};

const WORKER_LOG: &str = "old/runlogs/demo-amqp/i-0000a002/logs/epuworker_container/ioncontainer.log";
const PRODUCER_LOG: &str = "old/runlogs/demo-amqp/i-0000b002/logs/producer1-container/ioncontainer.log";
const CONTROLLER_LOG: &str = "old/runlogs/demo-amqp/epucontrollerkill_logs/controllerkill.log";
const TORQUE_LOG: &str = "old/runlogs/demo-torque/torque-server_logs/20110707";

/// With a copy of the fixture in `old`.
fn sandbox_with(kind: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let fixture = shipped(&format!("tests/fixtures/legacy-run/{kind}"));
    assert!(Command::new("cp").args(["-r", &fixture]).arg(sandbox.path("old")).status().unwrap().success());
    sandbox
}

fn import(sandbox: &Sandbox, kind: &str, name: &str, flags: &str) -> Value {
    sandbox.ok(&format!("import -n {name} --legacy old --legacy-name demo-{kind} --json {flags}")).json()
}

fn edit(sandbox: &Sandbox, file: &str, change: impl FnOnce(&str) -> String) {
    sandbox.write(file, change(&sandbox.read(file)));
}

#[test]
fn both_kinds_of_run_give_the_values_of_the_schedule_that_made_them() {
    let expected = fs::read_to_string(shipped("tests/fixtures/legacy-run/expected.json")).unwrap();
    let expected: Value = serde_json::from_str(&expected).unwrap();
    for kind in ["amqp", "torque"] {
        let (sandbox, expected, run) = (sandbox_with(kind), &expected[kind], format!("demo-{kind}"));
        let summary = sandbox.ok(&format!("import -n {run} --legacy old --json")).json();
        assert_eq!(summary, sandbox.ok("summary --json").json());
        let totals = &expected["totals"];
        for count in ["submitted", "started", "attempts", "completed", "lost"] {
            assert_eq!(summary["jobs"][count], totals[count], "{kind} {count}");
        }
        let nodes = ["launched", "killed", "peak"].map(|figure| &summary["nodes"][figure]);
        assert_eq!(nodes, [&totals["nodes"], &totals["worker_kills"], &expected["peak_vms"]]);
        assert_eq!(summary["controller"]["kills"], totals["controller_kills"]);
        assert_eq!(summary["controller"]["down_s"].as_f64(), expected["controller_down_s"].as_f64());
        assert_eq!(summary["makespan_s"].as_f64(), expected["makespan_s"].as_f64());
        assert_eq!([&summary["cost"], &summary["lag_ms"]["p99"], &summary["nodes"]["leaked"]], [&Value::Null; 3]);

        let table = |name: &str| sandbox.ok(&format!("export --table {name}")).csv();
        let whole = |cell: &str| cell.parse::<f64>().unwrap().round() as i64;
        let waits: Value = table("jobs").iter().map(|job| (job["job"].clone(), whole(&job["wait_s"]))).collect();
        assert_eq!(waits, expected["time_to_start_s"]);
        assert_eq!(whole(&table("jobs")[0]["submit_s"]), expected["workload_start_second"]);
        let peak = table("series").iter().map(|row| whole(&row["running"])).max().unwrap();
        assert_eq!(peak, expected["peak_running_jobs"]);
        for node in table("nodes") {
            let after = |column: &str| whole(&node[column]) - whole(&node["requested_s"]);
            let found = json!({"started_after_s": after("started_s"), "ready_after_s": after("ready_s")});
            assert_eq!(found, expected["nodes"][&node["node"]]);
        }
        let killed = format!("i-0000a001 killed {}", expected["killed"]["graph_second"]);
        assert_eq!(exported(&sandbox, &run, "nodes", "node cause ended_s")[0], killed);
    }
}

#[test]
fn a_job_that_lost_its_worker_has_two_attempts() {
    let sandbox = sandbox_with("amqp");
    import(&sandbox, "amqp", "r", "");
    let attempts = exported(&sandbox, "r", "attempts", "job attempt start_s end_s outcome");
    assert_eq!(attempts[3..5], ["3 1 132 145 killed", "3 2 163 193 completed"]);
}

#[test]
fn logs_fetched_twice_and_saved_on_windows_read_the_same() {
    let sandbox = sandbox_with("amqp");
    let clean = import(&sandbox, "amqp", "clean", "");
    sandbox.write(&format!("{WORKER_LOG}.1"), sandbox.read(WORKER_LOG));
    edit(&sandbox, WORKER_LOG, |log| format!("\u{feff}{}", log.replace('\n', "\r\n\r\n")));
    edit(&sandbox, CONTROLLER_LOG, |log| log.repeat(2));
    let mut copied = import(&sandbox, "amqp", "copied", "");
    copied["run"] = "clean".into();
    assert_eq!(copied, clean);
}

#[test]
fn a_truncated_line_is_counted_and_leaves_its_job_unfinished() {
    let sandbox = sandbox_with("amqp");
    edit(&sandbox, WORKER_LOG, |log| log[..log.len() - 40].to_owned());
    let summary = import(&sandbox, "amqp", "r", "");
    assert_eq!([&summary["jobs"]["completed"], &summary["jobs"]["unfinished"]], [11, 1]);
    assert_eq!(summary["verdict"], "unknown");
    sandbox.ok("summary").prints(&format!("Skipped 1 truncated or unreadable line, starting at {WORKER_LOG} line 11"));
}

#[test]
fn events_match_by_their_whole_name_and_controller_times_need_no_fraction() {
    let sandbox = sandbox_with("amqp");
    edit(&sandbox, PRODUCER_LOG, |log| {
        format!("{log}{}", log.replace("job_sent", "job_sent_ack").replace("\"jobid\": ", "\"jobid\": 7"))
    });
    edit(&sandbox, CONTROLLER_LOG, |log| log.replace("18:04:35.250000", "18:04:36"));
    let summary = import(&sandbox, "amqp", "r", "");
    assert_eq!(summary["jobs"]["submitted"], 12);
    assert_eq!(summary["controller"]["down_s"], 45.75);
}

#[test]
fn an_id_sent_again_is_a_retry_within_a_replay_and_a_new_job_in_the_next() {
    let sandbox = sandbox_with("amqp");
    edit(&sandbox, PRODUCER_LOG, |log| {
        let first = log.lines().find(|line| line.contains("job_sent")).unwrap();
        format!("{log}{}\n", first.replace("\"minute\": 1", "\"minute\": 30"))
    });
    assert_eq!(import(&sandbox, "amqp", "retried", "")["jobs"]["submitted"], 12);
    edit(&sandbox, CONTROLLER_LOG, |log| format!("{log}EPU_CONTROLLER_START 2011-07-07 18:30:00\n"));
    import(&sandbox, "amqp", "twice", "");
    assert_eq!(exported(&sandbox, "twice", "jobs", "job state")[..2], ["0 completed", "0#2 unfinished"]);
}

#[test]
fn a_worker_whose_logs_are_missing_is_named_as_a_gap() {
    let sandbox = sandbox_with("amqp");
    fs::remove_file(sandbox.path(WORKER_LOG)).unwrap();
    assert_eq!(import(&sandbox, "amqp", "r", "")["verdict"], "unknown");
    sandbox.ok("summary").prints("The logs of 1 worker were never fetched");
}

#[test]
fn torques_log_is_placed_in_the_run_whatever_its_zone() {
    let sandbox = sandbox_with("torque");
    edit(&sandbox, TORQUE_LOG, |log| log.replace(" 11:0", " 23:3"));
    for (name, flags) in [("found", ""), ("named", "--zone Asia/Kolkata"), ("offset", "--zone UTC+5:30")] {
        import(&sandbox, "torque", name, flags);
        assert_eq!(exported(&sandbox, name, "jobs", "job submit_s wait_s")[3], "104 99.75 32", "{name}");
    }
    sandbox.ok("summary -n found").prints("placed at UTC+05:30");
    import(&sandbox, "torque", "wrong", "--zone -07:00");
    sandbox.ok("summary -n wrong").prints("falls outside the run");
}

#[test]
fn a_wrong_folder_or_name_says_what_is_there_and_stores_nothing() {
    let sandbox = sandbox_with("amqp");
    sandbox.run("import -n demo --legacy old").exits(1).warns("no run `demo`").warns("it has demo-amqp");
    sandbox.run("import -n demo --legacy old/logs").exits(1).warns("var/epumgmt");
    sandbox.run("import -n demo --legacy old --legacy-name ..").exits(1).warns("no run `..`");
    sandbox.run("import -n demo").exits(2);
    sandbox.run("import -n demo --legacy old --sacct x").exits(2);
    sandbox.run("import -n demo --legacy old --zone Mars/Tharsis").exits(2).warns("America/Denver");
    assert!(!sandbox.run_dir("demo").exists());
    sandbox.ok("import -n demo-amqp --legacy old");
    sandbox.run("import -n demo-amqp --legacy old").exits(1).warns("already exists");
}
