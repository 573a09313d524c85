//! A log gives the same jobs to `import` and to a replay, by every route. The figures were worked out by hand.

use serde_json::{Value, json};

use super::attempts;
use crate::sandbox::{Sandbox, shipped};

const SACCT: &str = "--sacct";
const PBS: &str = "--torque-accounting";

/// The history's summary and the replay's, which must be the same from the file, the run and the run's table.
fn replay(flag: &str, log: &str, machine: &str) -> (Value, Value) {
    let sandbox = Sandbox::new();
    sandbox.write("log", log);
    let history = sandbox.ok(&format!("import -n real {flag} log --json")).json();
    sandbox.write("jobs.csv", sandbox.ok("export -n real --table jobs").stdout);
    let routes = [("file", "-f log"), ("run", "--from-run real"), ("table", "-f jobs.csv")];
    let [file, run, table] = routes.map(|(name, source)| {
        let ran = sandbox.ok(&format!("schedule -n {name} {source} {machine} --scheduler fcfs --json"));
        assert!(!ran.stderr.contains("ignored the column"), "{}", ran.stderr);
        let summary = ran.json();
        (
            attempts(&sandbox, name),
            json!([summary["jobs"]["completed"], summary["wait_s"]["mean"], summary["makespan_s"]]),
        )
    });
    assert_eq!([&run, &table], [&file, &file]);
    (history, file.1)
}

/// A record whose seconds count from 1700000040.
fn record(second: u32, kind: &str, id: u32, text: &str) -> String {
    format!("11/14/2023 22:{}:{:02};{kind};{id}.s;{text}\n", 14 + second / 60, second % 60)
}

fn ended(id: u32, [created, start, end]: [u32; 3], more: &str) -> String {
    let [ctime, start, last] = [created, start, end].map(|second| 1_700_000_040 + second);
    record(
        end,
        "E",
        id,
        &format!("user=u{id} ctime={ctime} start={start} exec_host=n1/0*8 end={last} Exit_status=0 {more}"),
    )
}

#[test]
fn a_requeued_job_is_one_job_with_all_its_work_and_an_overrun_ends_at_the_limit() {
    let log = "JobID|State|Submit|Start|End|Timelimit|NNodes|NCPUS
        1|NODE_FAIL|1700000000|1700000000|1700000100|00:02:00|1|8
        1|COMPLETED|1700000100|1700000300|1700000500|00:05:00|1|8
        2|TIMEOUT|1700000010|1700000100|1700000175|00:01:00|1|2
        3|CANCELLED|1700000020|None|1700000030|00:01:00|1|2
        4|REQUEUED|1700000020|1700000020|1700000030|00:01:00|1|2\n";
    for (machine, wait, makespan) in
        [("--nodes 1", 145.0, 360.0), ("--cpus 9", 145.0, 360.0), ("--cpus 10", 0.0, 300.0)]
    {
        assert_eq!(replay(SACCT, log, machine).1, json!([2, wait, makespan]), "{machine}");
    }
}

#[test]
fn a_real_cluster_s_history_and_its_replay_hold_the_same_jobs() {
    let log = std::fs::read_to_string(shipped("tests/fixtures/slurm-22.05/sacct-duplicates.txt")).unwrap();
    for machine in ["--nodes 4", "--cpus 16"] {
        let (history, replayed) = replay(SACCT, &log, machine);
        assert_eq!([&history["jobs"]["submitted"], &replayed[0]], [75, 75]);
    }
}

#[test]
fn nodes_are_never_taken_for_cpus() {
    let sandbox = Sandbox::new();
    sandbox.write("log", "JobID|State|Submit|Start|End|NNodes\n1|COMPLETED|1700000000|1700000000|1700000100|2\n");
    sandbox.ok("import -n real --sacct log");
    sandbox.write("jobs.csv", sandbox.ok("export -n real --table jobs").stdout);
    for source in ["--from-run real", "-f jobs.csv"] {
        sandbox.run(&format!("schedule {source} --scheduler fcfs --cpus 16")).exits(1).warns("its CPUs are not known");
    }
}

#[test]
fn suspended_time_is_no_run_time_with_or_without_its_records() {
    let start = record(0, "S", 6, "ctime=1700000040 start=1700000040");
    let ends = ended(7, [100, 100, 1000], "") + &ended(6, [0, 0, 1100], "resources_used.walltime=00:03:20");
    for records in [record(100, "z", 6, "") + &record(1000, "r", 6, ""), String::new()] {
        let (history, replayed) = replay(PBS, &format!("{start}{records}{ends}"), "--nodes 1");
        assert_eq!(json!([history["sharing"]["users"]["u6"]["work_s"], replayed]), json!([200.0, [2, 50.0, 1100.0]]));
    }
}

#[test]
fn a_cray_s_job_is_as_wide_as_its_compute_nodes() {
    let size = "Resource_List.mppnppn=2 Resource_List.mppwidth=64 Resource_List.ncpus=1 Resource_List.nodect=1";
    let log = ended(1, [0, 0, 100], size) + &ended(2, [0, 0, 100], size);
    for (machine, makespan) in
        [("--nodes 63", 200.0), ("--nodes 64", 100.0), ("--cpus 127", 200.0), ("--cpus 128", 100.0)]
    {
        assert_eq!(replay(PBS, &log, machine).1[2], makespan, "{machine}");
    }
}

#[test]
fn an_unreadable_line_leaves_no_verdict_if_it_may_be_a_job_s() {
    let row = |id: u32| format!("{id}|COMPLETED|2024-01-01T00:00:00|2024-01-01T00:00:10|2024-01-01T00:01:10|1|a\n");
    let sacct =
        |line: &str| (SACCT, format!("JobID|State|Submit|Start|End|NNodes|JobName\n{}{line}\n{}", row(1), row(3)));
    let pbs = |line: &str| (PBS, ended(1, [0, 0, 10], "") + line);
    let damaged = [
        sacct("2|FAILED|2024-01-01T00:00:00"),
        sacct("ED|2024-01-01T00:00:00|2024-01-01T00:00:10|2024-01-01T00:01:10|1|a"),
        sacct("2#FAILED#2024-01-01T00:00:00#1#a"),
        sacct("2|FAILED|x|x|x|1|a"),
        pbs("11/14/2023 22:14:20#E#2.s#user=a end=1700000060 Exit_status=1\n"),
        pbs("11/14/2023 22:14:20;E;2.s;user=a en\n"),
    ];
    let harmless = [
        sacct("\nJobs of 2024\n[u@head ~]$ sacct -P -s FAILED -S 08:00 | sort | less\n[u@head ~]$"),
        sacct("1.batch|FAILED|2024-01-01T00:00:00"),
        pbs("Jobs of 2024\n\n11/14/2023 22:14:20;X;2.s;user=a ctime=1700000040\nroot@head:~#\n"),
        pbs("11/14/2023 22:14:20;E;2.s;user=a en"),
    ];
    for (logs, verdict) in [(&damaged[..], "unknown"), (&harmless, "pass")] {
        for (flag, log) in logs {
            let sandbox = Sandbox::new();
            sandbox.write("log", log);
            for command in [&format!("import -n r {flag}"), "schedule --scheduler fcfs --nodes 2 -f"] {
                assert_eq!(sandbox.ok(&format!("{command} log --json")).json()["verdict"], verdict, "{command} {log}");
            }
        }
    }
}
