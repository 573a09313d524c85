//! Accounting as real clusters and spreadsheets write it.

use std::process::Command;

use serde_json::{Value, json};

use super::{exported, sample};
use crate::sandbox::{Ran, Sandbox};

fn import(sandbox: &Sandbox, text: &str, options: &str) -> Ran {
    sandbox.write("sacct", text);
    sandbox.run(&format!("import -n r --sacct sacct --zone UTC --json {options}"))
}

fn summary(text: &str) -> Value {
    import(&Sandbox::new(), text, "").exits(0).json()
}

fn counts(summary: &Value) -> Value {
    ["submitted", "completed", "failed", "attempts"].iter().map(|count| summary["jobs"][count].clone()).collect()
}

#[test]
fn jobs_that_share_an_id_stay_apart_and_their_failures_count() {
    let sandbox = Sandbox::new();
    let text = sample("accounting/sacct-reused-ids.txt");
    let found = import(&sandbox, &text, "").exits(0).json();
    assert_eq!((counts(&found), &found["verdict"]), (json!([5, 3, 2, 6]), &json!("fail")));
    assert_eq!(exported(&sandbox, "r", "jobs", "job"), ["east:1", "west:1", "east:2", "east:2#2", "east:3"]);
    // The times alone tell the same.
    let bare = |line: &str| {
        line.split('|')
            .enumerate()
            .filter(|(at, _)| ![0, 3].contains(at))
            .map(|(_, cell)| cell.to_owned())
            .collect::<Vec<_>>()
            .join("|")
            + "\n"
    };
    assert_eq!(counts(&summary(&text.lines().map(bare).collect::<String>())), json!([5, 3, 2, 6]));
}

#[test]
fn only_a_submission_that_follows_an_end_is_a_requeue() {
    let jobs = |state: &str, name: &str, again: u32| {
        let [submit, start, end] = [0, 5, 9].map(|later| 1_700_001_000 + again + later);
        let rows = format!("1|a|{state}|1700000000|1700000010|1700001000\n1|{name}|COMPLETED|{submit}|{start}|{end}");
        summary(&format!("JobID|JobName|State|Submit|Start|End\n{rows}"))["jobs"]["submitted"].clone()
    };
    assert_eq!([jobs("PREEMPTED", "a", 400), jobs("REQUEUED", "b", 0), jobs("FAILED", "a", 30)], [1, 1, 1]);
    assert_eq!([jobs("NODE_FAIL", "a", 5_000_000), jobs("FAILED", "a", 3600), jobs("FAILED", "b", 0)], [2, 2, 2]);
}

#[test]
fn a_job_waits_from_when_it_is_eligible() {
    let found = summary(&sample("accounting/sacct-eligible.txt"));
    assert_eq!([&found["wait_s"]["mean"], &found["wait_s"]["max"], &found["held_s"]["max"]], [60.0, 60.0, 43_320.0]);
}

#[test]
fn suspended_time_is_no_work_with_or_without_its_column() {
    let text = sample("accounting/sacct-suspended.txt");
    for text in [text.replace("|Suspended|", "|Other|"), text] {
        let users = &summary(&text)["sharing"]["users"];
        assert_eq!([&users["u1"]["work_s"], &users["u2"]["work_s"]], [3600.0, 32_400.0]);
    }
}

#[test]
fn a_real_cluster_s_held_and_dependent_jobs_read_the_same_from_its_table_and_its_json() {
    let [table, json] = ["txt", "json"].map(|kind| {
        let sandbox = Sandbox::new();
        let found = import(&sandbox, &sample(&format!("slurm-22.05/sacct-held.{kind}")), "").exits(0).json();
        assert_eq!((counts(&found), &found["jobs"]["cancelled"]), (json!([17, 5, 2, 7]), &json!(1)));
        assert_eq!([&found["wait_s"]["max"], &found["held_s"]["max"]], [1.0, 17.0]);
        (exported(&sandbox, "r", "jobs", "job state submit_s start_s end_s"), exported(&sandbox, "r", "jobs", "cause"))
    });
    assert_eq!(table.0, json.0);
    // The job ran `exit 137`.
    assert_eq!([&table.1[1], &json.1[1]], ["FAILED, exit code 9 or, before Slurm 25.11, 137", "FAILED"]);
}

#[test]
fn an_exit_code_is_exact_in_a_file_that_shows_high_ones() {
    let sandbox = Sandbox::new();
    import(
        &sandbox,
        "JobID|State|ExitCode|End|Elapsed\n1|FAILED|9:0|1700000000|00:01\n2|FAILED|137:0|1700000000|00:01",
        "",
    )
    .exits(0);
    assert_eq!(exported(&sandbox, "r", "jobs", "cause"), ["FAILED, exit code 9", "FAILED, exit code 137"]);
}

#[test]
fn the_newer_json_is_read_on_one_line_of_any_length_and_refused_if_cut() {
    let text = sample("accounting/sacct-jobs.json");
    for text in [text.clone(), text.replace('\n', &" ".repeat(5 << 20))] {
        let found = summary(&text);
        assert_eq!((counts(&found), &found["wait_s"]["mean"]), (json!([3, 2, 1, 3]), &json!(2570.0)));
    }
    assert!(import(&Sandbox::new(), &text[..text.len() / 2], "").exits(1).stderr.contains("cut short"));
    assert!(
        import(&Sandbox::new(), r#"{"status": "success"}"#, "").exits(1).stderr.contains("without the list `jobs`")
    );
}

#[test]
fn a_cancelled_job_fails_no_import() {
    let rows =
        "1|u1|COMPLETED|1700000000|1700000001|1700000009\n2|u1|CANCELLED by 1001|1700000000|1700000001|1700000005
3|u1|CANCELLED by 0|1700000000|None|1700000005";
    let found = summary(&format!("JobID|User|State|Submit|Start|End\n{rows}"));
    assert_eq!(json!([found["jobs"]["failed"], found["jobs"]["cancelled"], found["verdict"]]), json!([2, 2, "pass"]));
    assert!(found["notes"].to_string().contains("Root cancelled 1 job of other users"), "{found}");
}

const SAVED: &str = "JobID,JobName,State,Submit,Start,End,Elapsed,NNodes
1,\"two\nlines\",COMPLETED,3/1/2026 14:05,3/1/2026 14:07,3/1/2026 14:07,0:00:40,2E+00
2,b,COMPLETED,3/2/2026 11:59 PM,3/3/2026 12:01 AM,3/3/2026 1:01 AM,1:00:00,1.28E+02
";

#[test]
fn a_table_that_a_spreadsheet_saved_keeps_its_rows_sizes_and_dates() {
    let settled = format!("{SAVED}3,c,PENDING,3/13/2026 9:00,Unknown,Unknown,0:00:00,1");
    for (text, options) in [(SAVED, "--dates month-first"), (&settled, "")] {
        let sandbox = Sandbox::new();
        import(&sandbox, text, options).exits(0);
        assert_eq!(exported(&sandbox, "r", "jobs", "wait_s end_s width")[..2], ["120 160 2", "120 125760 128"]);
    }
}

#[test]
fn dates_that_fit_both_orders_or_not_the_named_one_are_refused() {
    assert!(import(&Sandbox::new(), SAVED, "").exits(1).stderr.contains("--dates day-first or --dates month-first"));
    let refusal = import(&Sandbox::new(), &SAVED.replace("3/3/", "3/30/"), "--dates day-first").exits(1).stderr;
    assert!(refusal.contains("`3/30/2026 12:01 AM` is not day-first"), "{refusal}");
    assert!(Sandbox::new().run("import -n r --torque-log log --dates day-first").exits(2).stderr.contains("--dates"));
}

#[test]
fn an_array_that_cannot_fit_in_memory_is_refused_before_it_is_made() {
    let sandbox = Sandbox::new();
    sandbox.write("sacct", "JobID|State|Submit|Start|End\n1_[0-3999999]|PENDING|1709280000||\n");
    let mut capped = Command::new("sh");
    capped.args(["-c", "ulimit -v 2000000; exec \"$0\" import -n r --sacct sacct", env!("CARGO_BIN_EXE_epumgmt")]);
    let refusal = Ran::from(sandbox.prepare(capped).output().unwrap()).exits(3).stderr;
    assert!(refusal.contains("importing 4000000 jobs of sacct takes about 2.40 GB"), "{refusal}");
}
