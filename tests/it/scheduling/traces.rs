//! The files that sites and researchers have, as traces. The schedules were worked out by hand.

use serde_json::Value;

use super::{assert_near, attempts};
use crate::sandbox::{Sandbox, shipped};

const SCHEDULERS: [&str; 8] = ["fcfs", "easy", "conservative", "reservation", "speculative", "greedy", "drf", "pools"];

fn case(file: &str) -> String {
    let folder = if file.starts_with("sacct") || file.starts_with("pbs") { "accounting" } else { "traces" };
    format!("'{}'", shipped(&format!("tests/fixtures/{folder}/{file}")))
}

fn fcfs(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok(&format!("schedule --scheduler fcfs --json {flags}")).json()
}

/// The jobs, their mean wait and the makespan.
fn figures(summary: &Value) -> [f64; 3] {
    [&summary["jobs"]["completed"], &summary["wait_s"]["mean"], &summary["makespan_s"]].map(|it| it.as_f64().unwrap())
}

#[test]
fn each_kind_of_file_gives_its_schedule() {
    let cases = [
        ("sacct-eligible.txt", "--nodes 8", 0.0, 64_920.0),
        ("sacct-jobs.json", "--nodes 4", 2540.0, 5400.0),
        ("pbs-accounting.log", "--nodes 2", 2340.0, 5400.0),
        ("jobs-dated.csv", "--nodes 4", 800.0, 2700.0),
        ("jobs-batsim.csv", "--nodes 4", 70.25, 170.5),
        ("swf-heading-row.swf", "--nodes 8", 390.0, 900.0),
        ("swf-heading-row.swf", "--nodes 8 --format swf", 390.0, 900.0),
        ("swf-no-requests.swf", "", 950.0 / 3.0, 750.0),
    ];
    for (file, flags, wait, makespan) in cases {
        let summary = fcfs(&Sandbox::new(), &format!("-f {} {flags}", case(file)));
        assert_eq!(summary["jobs"]["completed"], 3, "{file}");
        assert_near(&summary["wait_s"]["mean"], wait, 1e-6, file);
        assert_near(&summary["makespan_s"], makespan, 0.0, file);
    }
}

#[test]
fn a_job_without_a_request_asks_for_its_run_time_unless_only_stated_ones_count() {
    let (sandbox, line) = (Sandbox::new(), format!("schedule -f {} --scheduler easy", case("swf-no-requests.swf")));
    sandbox.ok(&line).warns("warning: without time limits in the trace, every job asks for exactly its run time");
    sandbox.run(&format!("{line} --requests stated")).exits(1).warns("dropped 3 of 3 records: no requested time");
}

#[test]
fn the_time_before_a_job_is_eligible_is_reported_on_its_own() {
    let (sandbox, file) = (Sandbox::new(), case("sacct-eligible.txt"));
    sandbox.write("t.csv", "submit,eligible,nodes,walltime\n0,0,4,6h\n0,21660,4,6h\n0,43320,4,6h\n");
    for scheduler in SCHEDULERS {
        for file in [&file, "t.csv"] {
            let summary = sandbox.ok(&format!("schedule -f {file} --nodes 8 --scheduler {scheduler} --json")).json();
            assert_eq!([&summary["wait_s"]["max"], &summary["held_s"]["max"]], [0.0, 43_320.0], "{scheduler}");
        }
    }
}

#[test]
fn a_job_that_ran_for_no_time_waits_in_the_replay_as_in_the_history() {
    let sandbox = Sandbox::new();
    let row = |id, state, start, end, limit| {
        format!("{id}|{state}|2025-01-06T08:00:00|2025-01-06T08:{start}:00|2025-01-06T08:{end}:00|{limit}|1|n1\n")
    };
    let rows = [
        row(9, "COMPLETED", "00", "10", "00:10:00"),
        row(10, "COMPLETED", "10", "10", "00:10:00"),
        row(11, "CANCELLED", "10", "10", "UNLIMITED"),
    ];
    sandbox.write("sacct.txt", format!("JobID|State|Submit|Start|End|Timelimit|NNodes|NodeList\n{}", rows.concat()));
    let history = sandbox.ok("import -n real --sacct sacct.txt --json").json();
    for flags in SCHEDULERS.into_iter().chain(["easy --requests exact", "easy --simultaneous per-instant"]) {
        let replay = sandbox.ok(&format!("schedule -f sacct.txt --nodes 1 --json --scheduler {flags}")).json();
        assert_eq!([&replay["jobs"]["completed"], &history["jobs"]["submitted"]], [3, 3], "{flags}");
        // These two book each job's whole request in advance.
        let longest = if ["reservation", "speculative"].contains(&flags) { 1200.0 } else { 600.0 };
        assert_eq!([&replay["wait_s"]["p50"], &history["wait_s"]["p50"]], [600.0, 600.0], "{flags}");
        assert_eq!(replay["wait_s"]["max"], longest, "{flags}");
    }
}

#[test]
fn a_column_of_cpus_is_the_size_on_a_machine_of_cpus() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "submit,cpus,walltime\n0,64,100\n0,48,100\n0,32,100\n");
    for scheduler in SCHEDULERS {
        let line = format!("schedule -f t.csv --scheduler {scheduler} --json");
        assert_eq!(figures(&sandbox.ok(&format!("{line} --cpus 64")).json()), [3.0, 100.0, 300.0], "{scheduler}");
        sandbox.run(&format!("{line} --nodes 64")).exits(1).warns("t.csv:2: the job's size is 64 CPUs").warns("--cpus");
    }
}

#[test]
fn gpus_are_counted_or_there_is_a_warning_and_a_job_fails_where_there_are_none() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "submit,node_num,cpu_num,gpu_num,duration\n0,1,1,2,60\n0,1,1,2,60\n");
    let row = |id| format!("{id}|COMPLETED|2025-01-06T08:00:00|00:01:00|cpu=1,gres/gpu=2,node=1\n");
    sandbox.write("sacct.txt", format!("JobID|State|Submit|Elapsed|AllocTRES\n{}{}", row(1), row(2)));
    sandbox.write("some.yaml", "nodes: [{cpu: 8, memory: 64, resources: 'gpus:2'}]");
    sandbox.write("none.yaml", "nodes: [{cpu: 8, memory: 64}]");
    for file in ["t.csv", "sacct.txt"] {
        let run = |flags: &str| sandbox.ok(&format!("schedule -f {file} --json --scheduler {flags}"));
        let counted = run("drf --cluster some.yaml");
        assert!(figures(&counted.json()) == [2.0, 30.0, 120.0] && !counted.stderr.contains("GPUs"));
        for flags in ["easy --cpus 8", "easy --nodes 2", "drf --nodes 2", "pools --cluster some.yaml"] {
            run(flags).warns("warning: 2 jobs ask for GPUs, which this replay does not count");
        }
        for scheduler in ["easy", "drf", "pools"] {
            let summary = run(&format!("{scheduler} --cluster none.yaml")).prints("no node has any gpus").json();
            assert_eq!(summary["jobs"]["failed"], 2, "{scheduler}");
        }
    }
}

#[test]
fn dates_that_fit_both_orders_need_the_flag() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.csv",
        "Submitted,Nodes,Duration,Remark\n1/2/2025 8:00,2E+00,60,\"two\nlines\"\n2/2/2025 8:00,1,60,\n",
    );
    let line = "-f t.csv --nodes 2 --zone UTC";
    sandbox
        .run(&format!("schedule --scheduler fcfs {line}"))
        .exits(1)
        .warns("--dates day-first or --dates month-first");
    for (order, days) in [("day-first", 1.0), ("month-first", 31.0)] {
        assert_eq!(figures(&fcfs(&sandbox, &format!("{line} --dates {order}"))), [2.0, 0.0, days * 86_400.0 + 60.0]);
    }
}

#[test]
fn a_stored_run_and_its_table_of_jobs_replay_as_the_trace_did() {
    let sandbox = Sandbox::new();
    // A job that is killed once, one that is too wide at first, and one that is held.
    let rows = "a,0,0,2,30,20;40,=u\n7,1,1,9,10,10,v\nc,2,5,1,50,60,v\n";
    sandbox.write("t.csv", format!("id,submit,eligible,nodes,walltime,requests,user\n{rows}"));
    fcfs(&sandbox, "-n small -f t.csv --nodes 2");
    sandbox.write("jobs.csv", sandbox.ok("export -n small --table jobs").stdout);
    let sources = [("trace", "-f t.csv"), ("run", "--from-run small"), ("table", "-f jobs.csv")];
    let [trace, run, table] = sources.map(|(name, source)| {
        let summary = fcfs(&sandbox, &format!("-n {name} {source} --nodes 9"));
        (attempts(&sandbox, name), summary["held_s"].clone(), summary["sharing"].clone())
    });
    assert_eq!([&run, &table], [&trace, &trace]);
    assert_eq!(trace.0["a"].len(), 2);
    fcfs(&sandbox, "-n again --from-run small");
    assert_eq!(attempts(&sandbox, "again"), attempts(&sandbox, "small"));
}

#[test]
fn an_import_replays_as_its_file_does() {
    let (sandbox, file) = (Sandbox::new(), case("pbs-accounting.log"));
    sandbox.ok(&format!("import -n real --torque-accounting {file}"));
    sandbox.write("jobs.csv", sandbox.ok("export -n real --table jobs").stdout);
    for source in ["--from-run real", "-f jobs.csv"] {
        assert_eq!(figures(&fcfs(&sandbox, &format!("{source} --nodes 2"))), [3.0, 2340.0, 5400.0], "{source}");
    }
    sandbox.run("schedule --from-run real --scheduler fcfs").exits(2).warns("run real does not say how large");
}

#[test]
fn the_load_factor_gives_more_jobs_in_the_same_time() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", "id,submit,nodes,walltime\na,0,1,10\nb,100,1,10\n");
    let at = |factor| figures(&fcfs(&sandbox, &format!("-f t.csv --nodes 1 --load-factor {factor}")));
    assert_eq!([at("1"), at("3")], [[2.0, 0.0, 110.0], [6.0, 10.0, 130.0]]);
    assert_eq!([at("2.5")[0], at("0.5")[0]], [5.0, 1.0]);
    sandbox.run("schedule -f t.csv --nodes 1 --scheduler easy --load-factor 0.1").exits(1).warns("gives 0 jobs");
}
