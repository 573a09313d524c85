use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::exported;
use crate::sandbox::{Sandbox, shipped};

const QUEUED: &str = "enqueuing into batch, state 1 hop 1";
const RUN: &str = "Job Run at request of root@head";
const EXIT: &str = "Exit_status=0 resources_used.cput=0";

fn recording(name: &str) -> String {
    fs::read_to_string(shipped(&format!("tests/fixtures/torque-6.1/{name}-20261225"))).unwrap()
}

fn server_log(lines: &[(&str, &str, &str)]) -> String {
    lines.iter().map(|(time, id, text)| format!("{time};0008;PBS_Server;Job;{id};{text}\n")).collect()
}

#[test]
fn the_recorded_server_log_and_accounting_log_tell_the_same_story() {
    let sandbox = Sandbox::new();
    for (flag, name) in [("torque-log", "server_logs"), ("torque-accounting", "accounting")] {
        sandbox.write(name, recording(name));
        let summary = sandbox.ok(&format!("import -n {name} --{flag} {name} --zone America/Denver --json")).json();
        let jobs = json!({"submitted": 11, "started": 10, "completed": 7, "failed": 3, "cancelled": 2, "unfinished": 1, "lost": 0,
            "duplicated": 0, "attempts": 12});
        assert_eq!(summary["jobs"], jobs, "{name}");
        assert!(summary["nodes"]["launched"].is_null() && summary["controller"]["kills"].is_null());
        let notes = summary["notes"].to_string();
        assert!(notes.contains("2026-12-25T15:13:30") && !notes.contains("Skipped"), "{notes}");
        assert_eq!(
            exported(&sandbox, name, "attempts", "job outcome").join(", "),
            "0 completed, 1 completed, 2 failed, 3 killed, 4[1] completed, 4[2] completed, 4[3] completed, \
             6 killed, 6 completed, 7 killed, 7 completed, 8 unknown"
        );
        assert_eq!(exported(&sandbox, name, "jobs", "job state cause")[7], "5 failed deleted while it waited");
    }
    assert_eq!(exported(&sandbox, "server_logs", "jobs", "wait_s")[0], "11.344");
    assert_eq!(exported(&sandbox, "accounting", "jobs", "wait_s user")[0], "11 games");
    let rerun = &exported(&sandbox, "accounting", "attempts", "node start_s end_s")[9..11];
    assert_eq!(rerun, ["worker2 82 152", "worker1 152 155"]);
}

#[test]
fn accounting_follows_its_epoch_fields_in_any_zone() {
    let sandbox = Sandbox::new().with_env("TZ", "Asia/Tokyo");
    sandbox.write("log", recording("accounting"));
    sandbox.ok("import -n right --torque-accounting log --zone America/Denver");
    sandbox.ok("import -n bare --torque-accounting log");
    sandbox.ok("import -n wrong --torque-accounting log --zone UTC").prints("contradict --zone");
    for table in ["jobs", "attempts"] {
        let export = |run: &str| sandbox.ok(&format!("export -n {run} --table {table}")).stdout;
        assert_eq!([export("bare"), export("wrong")], [export("right"), export("right")]);
    }
}

#[test]
fn accounting_needs_no_zone_when_the_clocks_go_back() {
    let sandbox = Sandbox::new();
    // 01:50 MDT, then 01:10 and 01:20 MST.
    let log = "11/03/2024 01:50:00;S;1.h;ctime=1730620200 start=1730620200\n\
        11/03/2024 01:10:00;R;1.h;\n\
        11/03/2024 01:20:00;S;1.h;ctime=1730620200 start=1730622000\n";
    sandbox.write("log", log);
    sandbox.ok("import -n r --torque-accounting log");
    assert_eq!(exported(&sandbox, "r", "attempts", "start_s end_s"), ["0 1200", "1800 "]);
}

#[test]
fn waits_are_right_across_midnight_and_both_changes_of_the_clocks() {
    let cases = [
        ("12/31/2023 23:59:50", "01/01/2024 00:00:20", "30"),
        ("03/10/2024 01:59:00", "03/10/2024 03:01:00", "120"),
        ("11/03/2024 01:50:00", "11/03/2024 01:10:00", "1200"),
        ("11/03/2024 00:30:00", "11/03/2024 02:30:00", "10800"),
    ];
    let sandbox = Sandbox::new();
    for (index, (queued, started, wait)) in cases.into_iter().enumerate() {
        sandbox.write("log", server_log(&[(queued, "1.head.a.edu", QUEUED), (started, "1.head", RUN)]));
        sandbox.ok(&format!("import -n r{index} --torque-log log --zone America/Denver"));
        assert_eq!(exported(&sandbox, &format!("r{index}"), "jobs", "wait_s"), [wait], "{queued}");
    }
    sandbox.write("log", server_log(&[(cases[2].0, "1.head", QUEUED), (cases[2].1, "2.head", QUEUED)]));
    sandbox.ok("import -n wrong --torque-log log --zone UTC").prints("Time runs backwards");
}

#[test]
fn a_folder_of_days_may_hold_packed_and_repeated_logs() {
    let sandbox = Sandbox::new().with_env("TZ", "America/Denver");
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(server_log(&[("12/31/2023 23:59:50", "1.h", QUEUED)]).as_bytes()).unwrap();
    sandbox.write("logs/20231231.gz", packed.finish().unwrap());
    let (start, end) = ("01/01/2024 00:00:20", "01/01/2024 00:01:00");
    let day = server_log(&[(start, "1.h", RUN), (end, "1.h", EXIT)]);
    sandbox.write("logs/20240101", &day);
    sandbox.write("logs/20240101.copy", day.replace('\n', "\r\n"));
    sandbox
        .ok("import -n r --torque-log logs")
        .prints("this machine's (America/Denver)")
        .prints("2024-01-01T06:59:50Z");
    assert_eq!(exported(&sandbox, "r", "jobs", "job state wait_s attempts completions"), ["1 completed 30 1 1"]);
}

#[test]
fn retries_limits_reused_ids_and_jobs_from_before_the_log_are_told_apart() {
    let lines = [
        ("1.h", EXIT),
        ("2.h", RUN),
        ("3.h", QUEUED),
        ("3.h", RUN),
        ("3.h", "Exit_status=-3"),
        ("3.h", RUN),
        ("3.h", "Exit_status=-11 resources_used.cput=9"),
        ("3.h", "enqueuing into batch, state 6 hop 1"),
        ("3.h", "dequeuing from batch, state COMPLETE"),
        ("4.h", QUEUED),
        ("4.h", "dequeuing from batch, state COMPLETE"),
        ("3.h", QUEUED),
    ];
    let at = |second| format!("01/01/2024 00:00:{second:02}");
    let log: String =
        lines.iter().zip(0..).map(|((id, text), second)| server_log(&[(&at(second), id, text)])).collect();
    let sandbox = Sandbox::new();
    sandbox.write("log", log);
    sandbox
        .ok("import -n r --torque-log log")
        .prints("no submission for 2 jobs")
        .prints("an end but no start for 1 job");
    let expected = [
        "1 completed  0 ",
        "2 unfinished  1 ",
        "3 failed 1 2 over its walltime limit, exit status -11",
        "3#2 unfinished  0 ",
        "4 failed  0 left the queue without running",
    ];
    assert_eq!(exported(&sandbox, "r", "jobs", "job state wait_s attempts cause"), expected);
}

#[test]
fn a_truncated_record_is_counted_and_the_end_record_makes_up_for_it() {
    let sandbox = Sandbox::new();
    let log = recording("accounting");
    let line = log.lines().find(|line| line.contains(";S;0.head")).unwrap();
    sandbox.write("log", log.replace(line, &line[..line.find(" start=").unwrap() + 12]));
    sandbox.ok("import -n r --torque-accounting log").prints("1 truncated or unreadable line, starting at log line 9");
    assert_eq!(exported(&sandbox, "r", "attempts", "job start_s end_s")[0], "0 11 15");
}

#[test]
fn a_file_of_another_kind_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("accounting", recording("accounting"));
    sandbox.write("server", recording("server_logs"));
    sandbox.write("notes", "hello\n");
    sandbox.write("empty", "");
    sandbox.run("import -n r --torque-log accounting").exits(1).warns("which --torque-accounting reads");
    sandbox.run("import -n r --torque-accounting server").exits(1).warns("which --torque-log reads");
    sandbox.run("import -n r --torque-log notes").exits(1).warns("notes line 1 is `hello`");
    sandbox.run("import -n r --torque-log empty").exits(1).warns("found no job in empty");
    sandbox.run("import -n r --torque-log missing").exits(1).warns("cannot read missing");
    assert!(!sandbox.run_dir("r").exists());
}
