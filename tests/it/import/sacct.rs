use super::exported;
use crate::sandbox::{Sandbox, shipped};

fn recording(name: &str) -> String {
    shipped(&format!("tests/fixtures/slurm-22.05/{name}.txt"))
}

/// Rows of `id state submit start end`, with times as seconds past a whole minute and `-` for none.
fn import(sandbox: &Sandbox, rows: &[&str]) -> String {
    let cell = |(column, word): (usize, &str)| match word {
        "-" => "Unknown".to_owned(),
        _ if column >= 2 => format!("2024-03-01T08:00:{word:0>2}"),
        _ => word.to_owned(),
    };
    let rows = rows.iter().map(|row| row.split(' ').enumerate().map(cell).collect::<Vec<_>>().join("|") + "\n");
    sandbox.write("sacct.txt", format!("JobID|State|Submit|Start|End\n{}", rows.collect::<String>()));
    sandbox.ok("import -n r --sacct sacct.txt --zone UTC").stdout
}

#[test]
fn a_node_failure_and_then_success_is_one_job_with_two_attempts() {
    let sandbox = Sandbox::new();
    let summary = sandbox.ok(&format!("import -n r --sacct '{}' --json", recording("sacct-duplicates"))).json();
    let counts = ["submitted", "completed", "failed", "attempts"].map(|count| &summary["jobs"][count]);
    assert_eq!(counts, [75, 72, 3, 77]);
    let attempts = exported(&sandbox, "r", "attempts", "job node start_s end_s outcome");
    for attempt in ["15 n1 14 43 killed", "15 n2 164 167 completed", "6_2 n1 2 6 completed", "10 n3 9 84 timeout"] {
        assert!(attempts.contains(&attempt.to_owned()), "{attempt} in {attempts:?}");
    }
    let jobs = exported(&sandbox, "r", "jobs", "job wait_s width user");
    assert!(jobs.contains(&"15 1 1 root".to_owned()) && jobs.contains(&"17 1 2 root".to_owned()), "{jobs:?}");
}

#[test]
fn steps_and_epoch_times_change_nothing() {
    let sandbox = Sandbox::new();
    let [plain, allocations, dated, epoch] = ["sacct", "sacct-X", "sacct-duplicates", "sacct-epoch"].map(|name| {
        sandbox.ok(&format!("import -n {name} --sacct '{}' --zone UTC", recording(name)));
        exported(&sandbox, name, "jobs", "job state submit_s start_s end_s")
    });
    assert_eq!(plain, allocations);
    assert_eq!(dated, epoch);
    sandbox.ok("summary -n sacct").prints("only with --duplicates");
}

#[test]
fn each_state_settles_its_job_or_leaves_it_open() {
    let sandbox = Sandbox::new();
    let rows = [
        "1 CANCELLED 0 9 9",
        "2 PREEMPTED 0 1 5",
        "3 REQUEUED 0 1 5",
        "4 NODE_FAIL 0 1 5",
        "4 PENDING 5 - -",
        "5 RUNNING 0 2 -",
        "6 EXPEDITING 0 - -",
        "7_[1-2,10%2] PENDING 0 50 -",
        "8 RESIZING 0 1 4",
        "8 COMPLETED 4 4 7",
    ];
    let summary = import(&sandbox, &rows);
    assert!(summary.contains("unknown states count as unfinished: EXPEDITING"), "{summary}");
    assert!(summary.contains("count as failed are 1 CANCELLED, 1 PREEMPTED"), "{summary}");
    assert_eq!(
        exported(&sandbox, "r", "jobs", "job state attempts").join(", "),
        "1 failed 0, 2 failed 1, 3 unfinished 1, 4 unfinished 1, 5 unfinished 1, 6 unfinished 0, \
         7_1 unfinished 0, 7_2 unfinished 0, 7_10 unfinished 0, 8 completed 1"
    );
    assert_eq!(exported(&sandbox, "r", "attempts", "job start_s end_s outcome")[4], "8 1 7 completed");
}

#[test]
fn joined_files_count_each_attempt_once_and_a_reused_id_twice() {
    let sandbox = Sandbox::new();
    let rows = ["1 COMPLETED 0 2 5", "1 PENDING 0 - -", "1 RUNNING 0 2 -", "1 COMPLETED 0 2 5", "1 FAILED 30 31 32"];
    import(&sandbox, &rows);
    assert_eq!(exported(&sandbox, "r", "jobs", "job state attempts"), ["1 completed 1", "1#2 failed 1"]);
}

#[test]
fn a_truncated_row_is_counted_and_missing_columns_are_named() {
    let sandbox = Sandbox::new();
    assert!(import(&sandbox, &["1 COMPLETED 0 2 5", "2 COMPL"]).contains("1 unreadable line skipped (line 3"));
    sandbox.write("few.txt", "JobID|State|Elapsed\n1|COMPLETED|00:01:00\n");
    sandbox.run("import -n few --sacct few.txt").exits(1).warns("lacks the column Start or End;");
    sandbox.write("late.txt", "JobID|State|End|Elapsed\n1|COMPLETED|2024-03-01T08:00:00|00:01:00\n");
    let summary = sandbox.ok("import -n late --sacct late.txt --json").prints("no submission for 1 job").json();
    assert!(summary["wait_s"]["mean"].is_null() && summary["makespan_s"] == 60.0, "{summary}");
    sandbox.write("huge.txt", "JobID|State|Submit|Start|End\n1_[0-4000000000]|PENDING|1709280000||\n");
    sandbox.run("import -n huge --sacct huge.txt").exits(1).warns("exceeds the limit");
}
