//! Kinds of Slurm output that have tripped other tools.

use serde_json::{Value, json};

use super::{column, report};
use crate::sandbox::Sandbox;

fn only_job(sacct: &str) -> Value {
    let report = report(sacct);
    assert_eq!(report["jobs"].as_array().unwrap().len(), 1);
    report["jobs"][0].clone()
}

fn monitor(option: &str, saved: &str) -> crate::sandbox::Ran {
    let sandbox = Sandbox::new();
    sandbox.write("saved", saved);
    sandbox.run(&format!("monitor {option} saved --json"))
}

#[test]
fn a_pipe_in_a_name_shifts_no_column() {
    let job =
        only_job("JobID|JobName|AllocCPUS|State|Elapsed|TotalCPU\n11|sort a | uniq|2|COMPLETED|00:10:00|00:15:00");
    assert_eq!(json!([job["name"], job["cpus"], job["cpu_efficiency"]]), json!(["sort a | uniq", 2, 0.75]));
}

#[test]
fn a_limit_that_is_a_word_gives_no_time_efficiency() {
    for limit in ["UNLIMITED", "Partition_Limit", "INVALID"] {
        let found = report(&format!(
            "JobID|AllocCPUS|State|Elapsed|Timelimit|TotalCPU\n12|4|COMPLETED|01:00:00|{limit}|02:00:00"
        ));
        let job = &found["jobs"][0];
        assert_eq!(json!([job["cpu_efficiency"], job["time_efficiency"], found["warnings"]]), json!([0.5, null, []]));
    }
}

#[test]
fn the_peaks_of_successive_steps_do_not_add_up() {
    let job =
        only_job("JobID|State|ReqMem|MaxRSS|NTasks\n14|COMPLETED|8G||\n14.0|COMPLETED||6G|1\n14.1|COMPLETED||4G|1");
    assert_eq!(
        json!([job["memory_efficiency"], job["cpu_efficiency"], job["wasted_cpu_s"]]),
        json!([0.75, null, null])
    );
}

#[test]
fn max_rss_is_per_task() {
    let sacct = "JobID|State|ReqMem|MaxRSS|NTasks\n15|COMPLETED|10G||\n15.batch|COMPLETED||10M|1\n15.0|COMPLETED||2G|4";
    assert_eq!(only_job(sacct)["memory_efficiency"], 0.8);
}

#[test]
fn each_requeued_attempt_counts() {
    let found = report(
        "JobID|AllocCPUS|State|Submit|Elapsed|TotalCPU
17|2|REQUEUED|2024-03-01T08:00:00|01:00:00|00:30:00
17|2|COMPLETED|2024-03-01T09:00:00|00:30:00|01:00:00",
    );
    assert_eq!(column(&found["jobs"], "cpu_efficiency"), json!([0.25, 1.0]));
    assert_eq!(json!([found["totals"]["allocated_cpu_s"], found["totals"]["wasted_cpu_s"]]), json!([10_800.0, 5400.0]));
}

#[test]
fn a_throttled_array_counts_its_tasks() {
    let found = report("JobID|State\n18_[3-7,10%2]|PENDING");
    assert_eq!(json!([found["jobs"][0]["tasks"], found["totals"]["jobs"]]), json!([6, 6]));
    assert_eq!(monitor("--squeue", "JobID|State\n18_[3-7,10%2]|PENDING").exits(0).json()["jobs"]["pending"], 6);
}

#[test]
fn no_cpu_time_wastes_nothing_and_has_no_efficiency() {
    let job = only_job("JobID|State|NCPUS|CPUTime|TotalCPU\n21|COMPLETED|4|00:00:00|00:00:00");
    assert_eq!(json!([job["wasted_cpu_s"], job["cpu_efficiency"]]), json!([0.0, null]));
}

#[test]
fn empty_squeue_output_means_no_jobs() {
    assert_eq!(monitor("--squeue", "").exits(0).json()["jobs"], json!({"running": 0, "pending": 0, "users": []}));
}

#[test]
fn a_mean_that_sdiag_omits_is_absent() {
    let text = "Main schedule statistics (microseconds):\n\tLast cycle:   50\n\tTotal cycles: 2\n\tMean cycle:   40
Backfilling stats (WARNING: data obtained in the middle of backfilling execution.)
\tTotal cycles: 0\n\tLast cycle when: N/A\n\tLast cycle: 0\n";
    let sdiag = &monitor("--sdiag", text).exits(0).json()["sdiag"];
    assert_eq!(json!([sdiag["main"]["last_cycle_us"], sdiag["main"]["mean_cycle_us"]]), json!([50, 40]));
    assert_eq!(json!([sdiag["backfill"]["cycles"], sdiag["backfill"]["mean_cycle_us"]]), json!([0, null]));
}

#[test]
fn sdiag_numbers_read_the_same_as_objects_and_as_integers() {
    let object = |number| json!({"set": true, "infinite": false, "number": number});
    for (now, since) in [(object(1_700_000_600), object(1_700_000_000)), (json!(1_700_000_600), json!(1_700_000_000))] {
        let saved = json!({"statistics": {"req_time": now, "req_time_start": since, "jobs_started": 30}});
        let sdiag = &monitor("--sdiag", &saved.to_string()).exits(0).json()["sdiag"];
        assert_eq!(json!([sdiag["window_s"], sdiag["jobs"]["started_per_minute"]]), json!([600, 3.0]));
    }
}

#[test]
fn fused_sinfo_columns_are_read_by_width_or_refused() {
    let header = "NODELIST            ALLOCMEM            MEMORY              CPUS(A/I/O/T)       STATE\n";
    let row = "batch-highmem-rack070                   64000               0/8/0/8             idle\n";
    let nodes = &monitor("--sinfo", &format!("{header}{row}")).exits(0).json()["nodes"];
    assert_eq!(nodes["memory_bytes"], json!({"total": 64_000.0 * 1_048_576.0, "allocated": 0.0, "used": null}));
    assert_eq!(json!([nodes["cores"]["total"], nodes["states"]]), json!([8.0, {"idle": 1}]));
    monitor("--sinfo", row).exits(1).warns("no header line");
}
