//! Usage that Slurm recorded in part, wrongly or not at all.

use std::fs;

use serde_json::{Value, json};

use super::{column, recording, whitespace};
use crate::sandbox::shipped;

fn sample(name: &str) -> String {
    fs::read_to_string(shipped(&format!("tests/fixtures/accounting/sacct-{name}.txt"))).unwrap()
}

/// The report, which must come without a warning.
fn report(sacct: &str) -> Value {
    let ran = whitespace(sacct, "--json").exits(0);
    assert_eq!(ran.stderr, "");
    ran.json()
}

#[test]
fn cpu_time_that_total_cpu_lacks_is_taken_from_the_steps() {
    let by_average = "JobID|Elapsed|AllocCPUS|NTasks|TotalCPU|AveCPU\n501|02:00:00|16||00:00.400|
501.0|02:00:00|16|16|00:00:00|01:54:00\n502|01:00:00|8||01:00:00|";
    for sacct in [&sample("srun-cpu-missing"), by_average] {
        let jobs = &report(sacct)["jobs"];
        assert_eq!(column(jobs, "id"), json!(["502", "501"]));
        assert_eq!(
            json!([jobs[1]["cpu_efficiency"], jobs[1]["wasted_cpu_s"], jobs[1]["cause"]]),
            json!([0.95, 5760.0, null])
        );
    }
}

#[test]
fn a_cluster_that_gathers_no_usage_wastes_an_unknown_amount() {
    let ran = whitespace(sample("usage-not-gathered"), "--json").exits(0);
    assert!(ran.stderr.contains("gathers no usage"), "{}", ran.stderr);
    let found = ran.json();
    let totals = json!({"jobs": 3, "allocated_cpu_s": 133_200.0, "used_cpu_s": null, "wasted_cpu_s": null, "cpu_efficiency": null});
    assert_eq!((&found["totals"], &found["idle_gpu_jobs"]), (&totals, &json!([])));
    for causes in [column(&found["jobs"], "cause"), column(&found["users"], "main_cause")] {
        assert_eq!(causes, json!([null, null, null]));
    }
}

#[test]
fn a_job_that_really_idles_is_told_from_those_without_usage() {
    let idle =
        "604|u4|COMPLETED|01:00:00|1|1||00:00:00|4G||||nap\n604.batch||COMPLETED|01:00:00|1|1|1|00:00:00||900K|||batch";
    let ran = whitespace(sample("usage-not-gathered") + idle, "--json").exits(0);
    assert!(ran.stderr.contains("3 jobs for which Slurm gathered no usage (job 601,"), "{}", ran.stderr);
    assert_eq!(column(&ran.json()["jobs"], "wasted_cpu_s"), json!([3600.0, null, null, null]));
    assert_eq!(ran.json()["idle_gpu_s"], 0.0);
}

#[test]
fn memory_is_the_sum_of_the_tasks_where_the_file_has_that() {
    let sacct = sample("uneven-task-memory");
    assert_eq!(report(&sacct)["jobs"][0]["memory_efficiency"], 0.75);
    assert_eq!(report(&sacct.replace("TRESUsageInTot", "Other"))["jobs"][0]["memory_efficiency"], 4.5);
}

#[test]
fn a_job_with_impossible_figures_is_named_and_left_out_of_the_totals() {
    let ran = whitespace(sample("cpu-above-allocation") + "17|u1|FAILED|1|49710-06:28:15|00:00:01", "--json").exits(0);
    assert!(ran.stderr.contains("impossible figures") && ran.stderr.contains("(job 15, job 17)"), "{}", ran.stderr);
    for totals in [&ran.json()["totals"], &ran.json()["users"][0]] {
        assert_eq!([&totals["cpu_efficiency"], &totals["wasted_cpu_s"]], [0.25, 10_800.0]);
    }
}

#[test]
fn a_line_break_in_a_submit_line_loses_no_job() {
    let totals = &report(&sample("line-break"))["totals"];
    assert_eq!(json!([totals["jobs"], totals["wasted_cpu_s"]]), json!([2, 1_119_600.0]));
}

#[test]
fn json_gives_the_usage_that_the_table_gives() {
    let [table, json] = ["txt", "json"].map(|kind| {
        let found = whitespace(fs::read(recording(&format!("sacct-held.{kind}"))).unwrap(), "--top 4 --json").json();
        ["id", "name", "memory_efficiency", "cause"].map(|field| column(&found["jobs"], field))
    });
    assert_eq!((&table[1], &table), (&json!(["requeued", "suspended", "requeued", "busy"]), &json));
}

#[test]
fn every_finished_job_is_ranked_but_for_the_monitor_s_probes() {
    let sacct = "JobID|State|NCPUS|Elapsed|TotalCPU|JobName\n1|COMPLETED|2|01:00|01:00|a\n2|TIMEOUT|8|09:00|00:01|b
3|CANCELLED by 7|4|01:00|01:00|c\n4|COMPLETED|99|09:00|00:01|epumgmt-probe-0a1b2c3d\n5|RUNNING|9|09:00|00:00|d";
    let ids = |options: &str| column(&whitespace(sacct, &format!("--json {options}")).exits(0).json()["jobs"], "id");
    assert_eq!([ids(""), ids("--state finished,running")], [json!(["2", "3", "1"]), json!(["2", "3", "1", "5"])]);
}

#[test]
fn gpus_that_are_never_seen_in_use_are_not_being_measured() {
    let job = |id: u32, used: &str, percent: u32| {
        format!("{id}|01:00:00|{used}|cpu=1,gres/gpu=1|\n{id}.0|01:00:00|||mem=1G,gres/gpuutil={percent}\n")
    };
    let busy: String = (1..30).map(|id| job(id, "00:59:00", 0)).collect();
    let sacct = format!("JobID|Elapsed|TotalCPU|AllocTRES|TRESUsageInTot\n{busy}{}", job(30, "00:00:01", 0));
    let ran = whitespace(&sacct, "--json").exits(0);
    assert!(ran.stderr.contains("GPU use is 0% in all 30 jobs"), "{}", ran.stderr);
    assert_eq!(column(&ran.json()["idle_gpu_jobs"], "id"), json!(["30"]));
    assert_eq!(report(&(sacct + &job(31, "00:59:00", 80)))["idle_gpu_s"], 30.0 * 3600.0);
}

#[test]
fn dates_in_doubt_stop_only_a_report_that_selects_by_them() {
    let sacct = "JobID,NCPUS,Elapsed,TotalCPU,End\n1,2E+00,1:00:00,12:30:00 AM,3/1/2026 14:05";
    let ran = whitespace(sacct, "--json").exits(0);
    assert!(ran.stderr.contains("--dates day-first"), "{}", ran.stderr);
    assert_eq!(json!([ran.json()["jobs"][0]["end"], ran.json()["totals"]["wasted_cpu_s"]]), json!([null, 5400.0]));
    assert!(whitespace(sacct, "--since 2026-02-01").exits(1).stderr.contains("--dates day-first"));
    let jobs = |order: &str| {
        whitespace(sacct, &format!("--since 2026-02-01 --json --dates {order}")).json()["totals"]["jobs"].clone()
    };
    assert_eq!([jobs("month-first"), jobs("day-first")], [1, 0]);
}

#[test]
fn an_srun_step_that_filled_memory_in_no_time_has_unknown_use() {
    let sacct = |memory: &str| {
        format!("JobID|NCPUS|Elapsed|TotalCPU|MaxRSS\n1|32|10:00:00|00:00.400|\n1.0|32|10:00:00|00:00:00|{memory}\n")
    };
    let ran = whitespace(sacct("9G"), "--json").exits(0).warns("(job 1); save the column TRESUsageInTot");
    assert_eq!(json!([ran.json()["jobs"][0]["cause"], ran.json()["totals"]["wasted_cpu_s"]]), json!([null, null]));
    assert_eq!(report(&sacct("900K"))["totals"]["wasted_cpu_s"], 1_151_999.6);
}

#[test]
fn one_job_s_extra_threads_do_not_make_up_for_another_s_waste() {
    let totals = &report("JobID|NCPUS|Elapsed|TotalCPU\n1|1|01:00:00|01:54:00\n2|1|01:00:00|00:30:00\n")["totals"];
    assert_eq!([&totals["used_cpu_s"], &totals["wasted_cpu_s"], &totals["cpu_efficiency"]], [5400.0, 1800.0, 0.75]);
}
