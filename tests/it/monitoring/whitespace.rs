//! The whitespace report from saved files.

use std::fs;

use serde_json::json;

use super::{column, recording, report, whitespace};
use crate::sandbox::Sandbox;

const DAYS: &str = "JobID|User|Partition|State|End|AllocCPUS|Elapsed|TotalCPU|JobName
1|u1|batch|COMPLETED|2024-03-01T00:00:00|128|09:00:00|5-18:14:24|wide
2|u2|batch|COMPLETED|2024-03-01T23:59:59|2|01:00:00|03:00:00|over, \"its\" share
3|u2|debug|FAILED|2024-03-01T12:00:00|4|01:00:00|01:00:00|failed
4|u2|batch|COMPLETED|2024-03-02T00:00:00|8|01:00:00|01:00:00|late
";

fn ids(options: &str) -> serde_json::Value {
    column(&whitespace(DAYS, &format!("--json --zone UTC {options}")).exits(0).json()["jobs"], "id")
}

#[test]
fn completed_jobs_and_their_users_are_ranked_by_waste() {
    let found = whitespace(DAYS, "--state completed --json").exits(0).json();
    assert_eq!(column(&found["jobs"], "id"), json!(["1", "4", "2"]));
    assert_eq!(column(&found["jobs"], "wasted_cpu_s"), json!([42.24 * 86_400.0, 25_200.0, 0.0]));
    assert_eq!(column(&found["jobs"], "cpu_efficiency"), json!([0.12, 0.125, 1.5]));
    assert_eq!(column(&found["users"], "wasted_cpu_s"), json!([3_649_536.0, 25_200.0]));
    whitespace(DAYS, "").exits(0).prints("4 finished jobs").prints("CPU-days").prints("42.2").prints("12.0%");
    assert_eq!(column(&found["users"], "main_cause"), json!([null, "one core used of several"]));
}

#[test]
fn options_select_by_state_time_user_and_partition() {
    assert_eq!(ids("--state all"), json!(["1", "4", "3", "2"]));
    assert_eq!(ids("--state failed,timeout"), json!(["3"]));
    assert_eq!(ids("--since 2024-03-01 --until 2024-03-02"), json!(["1", "3", "2"]));
    assert_eq!(ids("--user u2 --state all --partition debug"), json!(["3"]));
    whitespace(DAYS, "--state compleeted").exits(0).warns("did you mean `COMPLETED`").warns("--state all");
    whitespace(DAYS, "--since 03/01/2024").exits(2).warns("2024-03-01");
    whitespace("JobID|State\n1|COMPLETED", "--since 7d").exits(1).warns("needs the column End");
}

#[test]
fn a_report_says_what_it_covers_and_what_it_leaves_out() {
    let said = |options: &str| whitespace(DAYS, &format!("--zone UTC --state completed {options}")).exits(0);
    said("--user u2 --top 1")
        .prints("2 COMPLETED jobs of user u2 that ended from 2024-03-01 to 2024-03-02: 7 of 10 CPU-hours wasted")
        .prints("Jobs by CPU-hours wasted: the top 1 of 2")
        .warns("leaves out 1 job in other states, which wasted 3 CPU-hours; --state all");
    said("--csv --top 2")
        .warns("the top 2 of 3 rows")
        .prints("1,u1,wide,,batch,COMPLETED,2024-03-01T00:00:00Z,128,32400,");
    said("--user U2").warns("No job has the user U2; there are jobs of u1, u2");
    said("--since 2025-01-01").warns("none of the 4 jobs, which ended from 2024-03-01 to 2024-03-02");
}

#[test]
fn jobs_that_have_not_ended_are_not_said_to_have_or_to_waste_nothing() {
    let sacct = format!(
        "{DAYS}5|u1|batch|PENDING|Unknown|8|00:00:00|00:00:00|a\n6|u1|batch|RUNNING|Unknown|8|10:00:00|00:00:00|b\n"
    );
    let open = whitespace(&sacct, "--state running,pending --json").exits(0).json();
    assert_eq!((column(&open["jobs"], "id"), &open["totals"]["wasted_cpu_s"]), (json!(["6", "5"]), &json!(null)));
    whitespace(&sacct, "--state all --zone UTC").exits(0).prints("6 jobs with ends from 2024-03-01 to 2024-03-02");
}

#[test]
fn accounts_are_ranked_and_selected() {
    let sacct =
        "JobID|Account|NCPUS|Elapsed|TotalCPU\n1|bio|2|01:00|01:00\n2|physics|4|01:00|01:00\n3|bio|2|01:00|01:00";
    let accounts = &report(sacct)["accounts"];
    assert_eq!(column(accounts, "account"), json!(["physics", "bio"]));
    assert_eq!(column(accounts, "wasted_cpu_s"), json!([180.0, 120.0]));
    assert_eq!(column(&whitespace(sacct, "--account bio --json").json()["jobs"], "id"), json!(["1", "3"]));
}

#[test]
fn without_states_no_job_is_called_completed_and_one_without_an_end_wastes_nothing() {
    let sacct = "JobID|NCPUS|Elapsed|TotalCPU|End\n1|9|01:00|00:00|Unknown\n2|2|01:00|01:00|1709280000";
    let ran =
        whitespace(sacct, "--state completed").exits(0).warns("no State column").prints("60 of 120 CPU-seconds wasted");
    assert!(ran.stdout.starts_with("2 jobs "), "{}", ran.stdout);
}

#[test]
fn the_top_of_a_long_file_is_the_start_of_the_whole_ranking() {
    let rows = (1..2000).map(|id| format!("{id}|u{}|{}|01:00:00|00:30:00\n", id % 7, id * 7919 % 251 + 1));
    let sacct: String = ["JobID|User|NCPUS|Elapsed|TotalCPU\n".to_owned()].into_iter().chain(rows).collect();
    let (all, top) = (report(&sacct), whitespace(&sacct, "--json").exits(0).json());
    assert_eq!(top["jobs"].as_array().unwrap()[..], all["jobs"].as_array().unwrap()[..15]);
    assert_eq!((&top["totals"], &top["users"], &top["jobs"][0]["cpus"]), (&all["totals"], &all["users"], &json!(251)));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let each_line = |change: &dyn Fn(&str) -> String| DAYS.lines().map(|line| change(line) + "\n").collect::<String>();
    let spreadsheet = |delimiter: &str| {
        each_line(&|line| {
            line.split('|').map(|cell| format!("\"{}\"", cell.replace('"', "\"\""))).collect::<Vec<_>>().join(delimiter)
        })
    };
    let (header, rows) = DAYS.split_once('\n').unwrap();
    let texts = [
        each_line(&|line| format!("{line}|")),
        each_line(&|line| line.rsplit('|').collect::<Vec<_>>().join("|")),
        format!("{}\n{rows}", header.to_lowercase()),
        format!("\u{feff}$ sacct -P\r\n\r\n{}\r\n", DAYS.replace('\n', "\r\n")),
        DAYS.replace('\n', "\r"),
        DAYS.replace('|', "^|^"),
        DAYS.replace('|', "\t"),
        spreadsheet(","),
        spreadsheet(";"),
    ];
    let utf16 = format!("\u{feff}{DAYS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let wanted = report(DAYS);
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let found = whitespace(&bytes, "--state all --json").exits(0).json();
        assert_eq!(found, wanted, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn what_is_not_parsable_sacct_output_is_refused_with_advice() {
    whitespace("", "").exits(1).warns("sacct.txt").warns("empty");
    whitespace("1|COMPLETED\n", "").exits(1).warns("--noheader");
    whitespace("JobID State\n1 COMPLETED\n", "").exits(1).warns("only spaces").warns("-P");
    whitespace("{\n  \"jobs\": [{\n    \"job_id\": 1,\n    \"steps\": []\n  }]\n}\n", "")
        .exits(1)
        .warns("it has no `time`, so it is not from sacct");
    whitespace("JobID|State\nnothing\n", "").exits(1).warns("line 2");
    whitespace("JobID|State\n", "").exits(0).prints("0 finished jobs");
}

#[test]
fn an_unreadable_cell_makes_only_its_figures_unknown() {
    let sacct = "JobID|NCPUS|Elapsed|Timelimit|TotalCPU|ReqMem|MaxRSS
1|2|01:00:00|02:00:00|lots|1G|\n1.0|2|01:00:00||lots||1M\n1.1|2|01:00:00||lots||big";
    let job = &whitespace(sacct, "--json").exits(0).prints("line 2: TotalCPU is `lots`").json()["jobs"][0];
    let figures = json!([job["cpu_efficiency"], job["wasted_cpu_s"], job["memory_efficiency"], job["time_efficiency"]]);
    assert_eq!(figures, json!([null, null, null, 0.5]));
}

#[test]
fn usage_that_slurm_did_not_record_is_not_waste() {
    let ran = whitespace(fs::read(recording("sacct-X.txt")).unwrap(), "--json").exits(0);
    assert!(ran.stderr.contains("usage is empty") && ran.stderr.contains("-X"), "{}", ran.stderr);
    assert_eq!(json!([ran.json()["jobs"][0]["id"], ran.json()["jobs"][0]["wasted_cpu_s"]]), json!(["10", null]));
    for (file, state) in [("sacct-while-running.txt", "running"), ("sacct-duplicates.txt", "node_fail")] {
        let found = whitespace(fs::read(recording(file)).unwrap(), &format!("--json --top 2 --state {state}")).json();
        assert_eq!(column(&found["jobs"], "wasted_cpu_s"), json!([null, null]), "{state}");
    }
}

#[test]
fn plain_causes_are_named_and_others_are_not() {
    let found = report(
        "JobID|NCPUS|NNodes|NTasks|Elapsed|TotalCPU|SubmitLine
1|128|1||01:00:00|00:59:00|
2|64|4||01:00:00|15:50:00|
3|32|1||01:00:00|03:58:00|sbatch -n 32 --wrap='mpirun -np 4 ./a'
4|32|1||01:00:00|12:00:00|sbatch -n 32 --wrap='mpirun -np 4 ./threaded'
5|16|1||01:00:00|03:00:00|
5.0|16|1|3|01:00:00|03:00:00|
6|2|1||01:00:00|00:00:01|
7|1|1||01:00:00|00:55:00|",
    );
    let causes = json!([
        "128 cores asked for, one used",
        "4 nodes asked for, one node's cores used",
        "32 cores asked for, but mpirun -np 4",
        null,
        "16 cores asked for, 3 tasks started",
        "almost no CPU use",
        null
    ]);
    assert_eq!(column(&found["jobs"], "cause"), causes);
}

#[test]
fn gpu_jobs_are_idle_by_measured_use_or_else_by_idle_cpus() {
    let found = report(
        "JobID|Elapsed|TotalCPU|AllocTRES|TRESUsageInTot
1|02:00:00|02:00:00|cpu=1,gres/gpu=4|
1.0|02:00:00|02:00:00||cpu=02:00:00,gres/gpuutil=0
2|02:00:00|00:00:01|cpu=1,gres/gpu=4|
2.0|02:00:00|00:00:01||gres/gpuutil=85
3|01:00:00|00:00:01|cpu=1,gres/gpu=1|
4|01:00:00|01:00:00|cpu=1,gres/gpu=1|
5|01:00:00|00:00:01|cpu=1|",
    );
    assert_eq!(column(&found["idle_gpu_jobs"], "id"), json!(["1", "3"]));
    assert_eq!(column(&found["idle_gpu_jobs"], "gpu_s"), json!([28_800.0, 3600.0]));
    assert_eq!(found["idle_gpu_s"], 32_400.0);
    assert_eq!(column(&found["idle_gpu_jobs"], "gpu_utilization"), json!([0.0, null]));
}

#[test]
fn nodes_are_ranked_by_idle_allocated_cores_with_their_jobs() {
    let sandbox = Sandbox::new();
    sandbox.write("sacct", DAYS);
    sandbox.write(
        "sinfo",
        "NODELIST|STATE|CPUS(A/I/O/T)|CPU_LOAD\nn1|mixed|8/56/0/64|7.5\nn2|allocated|64/0/0/64|1.0
n3|allocated|64/0/0/64|70\nn4|allocated*|64/0/0/64|0.0\nn5|mixed|9/0/0/9|N/A\n",
    );
    sandbox.write("squeue", "JOBID|USER|STATE|CPUS|NODES|NODELIST\n7|u1|RUNNING|128|2|n[2-3]\n8|u2|RUNNING|8|1|n1\n");
    let rows = sandbox.ok("whitespace --sacct sacct --sinfo sinfo --squeue squeue --csv nodes").csv();
    let seen: Vec<_> = rows.iter().map(|row| [&*row["name"], &row["idle_cpus"], &row["jobs"]]).collect();
    assert_eq!(seen, [["n2", "63", "7 (u1, 128 cores, 2 nodes)"], ["n1", "0.5", "8 (u2, 8 cores, 1 node)"]]);
}

#[test]
fn names_stay_text_in_pages_spreadsheets_and_terminals() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "sacct",
        "JobID|User|NCPUS|Elapsed|TotalCPU|JobName\n1|<i>|9|01:00|00:01|<script>alert(\"x\")</script>
2|@u|2|01:00|00:01|=SUM(A1,\"b\")\n3|u|1|01:00|00:01|\u{1b}[2J",
    );
    assert!(!sandbox.ok("whitespace --sacct sacct --html out/report.html").stdout.contains('\u{1b}'));
    let page = sandbox.read("out/report.html");
    assert!(!page.contains("<script") && !page.contains("<i>") && page.contains("script&#62;alert("), "{page}");
    assert!(page.contains("<a href=\"#job-2\">2</a>") && page.contains("<section id=\"job-2\">\n<h3>Job 2</h3>"));
    let rows = sandbox.ok("whitespace --sacct sacct --csv").csv();
    assert_eq!([&rows[0]["name"], &rows[1]["name"]], ["<script>alert(\"x\")</script>", "'=SUM(A1,\"b\")"]);
    assert_eq!(sandbox.ok("whitespace --sacct sacct --csv users").csv()[1]["user"], "'@u");
}
