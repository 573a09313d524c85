//! `summary` and `export`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use super::{store, with_demo};
use crate::sandbox::{Ran, Sandbox};

#[test]
fn a_summary_ends_with_the_verdict_and_exits_0_whatever_it_is() {
    let sandbox = Sandbox::new();
    sandbox.run("summary").exits(1).warns("no runs yet");
    store(&sandbox, "bad", ["1|u1|COMPLETED|0|1|2", "2|u1|FAILED|0|3|9"]);
    let text = sandbox.ok("summary").warns("Using the latest run, `bad`").prints("2 submitted, 1 completed, 1 failed");
    assert!(text.stdout.ends_with("\nVerdict: fail (over the limit: max_failed)\n"), "{}", text.stdout);
    let summary = sandbox.ok("summary -n bad --json").json();
    assert_eq!([&summary["format"], &summary["source"]], [&json!(1), &json!("imported")]);
    assert_eq!(summary["wait_s"], json!({"mean": 2.0, "p50": 1.0, "p95": 3.0, "p99": 3.0, "max": 3.0}));
    sandbox.run("summary --replay 2").exits(1).warns("no replay 2");
}

#[test]
fn each_table_has_its_columns_and_leaves_unknown_values_empty() {
    let sandbox = with_demo();
    let nodes = sandbox.ok("export --table nodes").stdout;
    let killed = "node,host,requested_s,started_s,ready_s,draining_s,ended_s,cause,attempts\n\
        i-0000a001,192.0.2.11,0,40,70,,145,killed,2\n";
    assert!(nodes.starts_with(killed), "{nodes}");

    store(&sandbox, "open", ["1|u1|COMPLETED|0|1|4", "2|u2|RUNNING|0|4|", "3|u2|PENDING|6||"]);
    let tables = [
        ("attempts", "job,attempt,node,start_s,end_s,outcome\n1,1,,1,4,completed\n2,1,,4,,unknown\n"),
        (
            "jobs",
            "job,state,submit_s,start_s,end_s,wait_s,attempts,completions,width,user,cause,run_s,request_s,held_s,ncpus,ngpus,\
             output\n1,completed,0,1,4,1,1,1,1,u1,,3,,,,,\n2,unfinished,0,4,,4,1,0,1,u2,,,,,,,\n\
             3,unfinished,6,,,,0,0,1,u2,,,,,,,\n",
        ),
        (
            "series",
            "time_s,submitted,queued,running,completed,workers,controllers\n\
             0,2,2,0,0,,\n1,2,1,1,0,,\n4,2,0,1,1,,\n6,3,1,1,1,,\n",
        ),
    ];
    for (table, expected) in tables {
        assert_eq!(sandbox.ok(&format!("export --table {table}")).stdout, expected);
    }
}

#[test]
fn a_name_cannot_be_a_spreadsheet_formula() {
    let sandbox = Sandbox::new();
    store(&sandbox, "r", ["1|=SUM(1,2)|COMPLETED|0|1|2"]);
    assert_eq!(sandbox.ok("export --table jobs").csv()[0]["user"], "'=SUM(1,2)");
}

#[test]
fn closing_the_pipe_early_is_no_error() {
    let sandbox = Sandbox::new();
    store(&sandbox, "r", (0..10_000).map(|job| format!("{job}|u1|COMPLETED|0|1|2")));
    let mut export = sandbox.command("export -n r --table jobs");
    let mut export = export.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(export.stdout.take().unwrap()).lines().next().unwrap().unwrap().starts_with("job,"));
    assert_eq!(Ran::from(export.wait_with_output().unwrap()).exits(0).stderr, "");
}
