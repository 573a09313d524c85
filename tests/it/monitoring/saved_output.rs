//! Recorded output of real clusters.

use std::fs;

use serde_json::{Value, json};

use super::{column, metric, recording};
use crate::sandbox::{Sandbox, provided};

fn monitor(option: &str, path: &str) -> Value {
    Sandbox::new().ok(&format!("monitor {option} '{path}' --zone UTC --json")).json()
}

fn pick(value: &Value, pointers: &str) -> Value {
    pointers.split_whitespace().map(|pointer| value.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn sdiag_labels_belong_to_their_sections() {
    let sdiag = &monitor("--sdiag", &recording("sdiag-under-load.txt"))["sdiag"];
    assert_eq!(
        pick(sdiag, "/server_threads /agent_queue /window_s /jobs/submitted /jobs/started"),
        json!([3, 0, 261, 81, 25])
    );
    let scheduler = "/cycles /last_cycle_us /mean_cycle_us /mean_depth /last_queue_length";
    assert_eq!(pick(&sdiag["main"], scheduler), json!([265, 11979, 134, 0, 39]));
    assert_eq!(pick(&sdiag["backfill"], scheduler), json!([6, 8555, 2966, 10, 38]));
    assert_eq!(sdiag["rpcs_by_user"][1], json!({"name": "nobody", "count": 3, "total_us": 8232}));
    assert_eq!(monitor("--sdiag", &recording("sdiag-idle.txt"))["sdiag"]["backfill"]["mean_cycle_us"], Value::Null);
    assert!(monitor("--sdiag", &recording("sdiag-after-load.txt"))["sdiag"]["jobs"]["completed"].as_u64() > Some(21));
}

#[test]
fn output_that_holds_no_diagnostics_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("monitor --sdiag '{}'", recording("controller-down.txt"))).exits(1).warns("Unable to contact");
    for (saved, cause) in [("", "it is empty"), ("{\"statistics\":", "line 1"), ("\nJobs started: many", "line 2")] {
        sandbox.write("saved", saved);
        sandbox.run("monitor --sdiag saved").exits(1).warns("saved").warns(cause);
    }
}

#[test]
fn both_layouts_of_squeue_count_array_tasks_by_user() {
    for file in ["squeue.txt", "squeue-format.txt"] {
        let jobs = &monitor("--squeue", &recording(file))["jobs"];
        assert_eq!(pick(jobs, "/running /pending"), json!([5, 12]), "{file}");
        assert_eq!(column(&jobs["users"], "user"), json!(["root", "nobody", "games"]), "{file}");
        assert_eq!(column(&jobs["users"], "pending"), json!([10, 2, 0]), "{file}");
    }
}

#[test]
fn squeue_reads_in_the_formats_that_people_type() {
    let sandbox = Sandbox::new();
    let formats = [
        "JOBID NAME USER STATE\n1234567 two words physics RUNNING\n",
        "jobid,name,user,state\r1234567,a,b,physics,RUNNING\r",
        "JOBID\tUSER\tST\r\n1234567\tphysics\tR\r\n",
        "JOBID           USER ST\n1234567      physics  R\n",
    ];
    for saved in formats {
        sandbox.write("squeue", saved);
        let users = &sandbox.ok("monitor --squeue squeue --json").json()["jobs"]["users"];
        assert_eq!(*users, json!([{"user": "physics", "running": 1, "pending": 0}]), "{saved}");
    }
    sandbox.write("squeue", "JOBID|USER\n1|physics\n");
    sandbox.run("monitor --squeue squeue").exits(1).warns("line 2");
}

#[test]
fn a_node_in_two_partitions_counts_once() {
    let cores = |allocated| json!({"total": 6.0, "allocated": allocated, "used": null});
    assert_eq!(monitor("--sinfo", &recording("sinfo-nodes.txt"))["nodes"]["cores"], cores(6.0));
    let nodes = &monitor("--sinfo", &recording("sinfo-node-down.txt"))["nodes"];
    assert_eq!(pick(nodes, "/cores /states"), json!([cores(0.0), {"down": 1, "idle": 2}]));
}

#[test]
fn metrics_escape_labels_and_leave_out_what_is_unknown() {
    let sandbox = Sandbox::new();
    sandbox.write("squeue", "JOBID|USER|STATE\n1|a\"} 9\\<script>|RUNNING\n");
    let metrics =
        sandbox.ok(&format!("monitor --metrics --squeue squeue --sdiag '{}'", recording("sdiag-idle.txt"))).stdout;
    assert_eq!(metric(&metrics, r#"slurm_user_jobs{user="a\"} 9\\<script>",state="running"}"#), Some(1.0));
    assert_eq!(metric(&metrics, r#"slurm_scheduler_cycles_total{scheduler="backfill"}"#), Some(0.0));
    assert!(!metrics.contains(r#"scheduler="backfill",statistic="mean""#) && !metrics.contains("slurm_cores"));
    assert!(metrics.ends_with("# EOF\n"));
}

#[test]
fn every_recording_of_sacct_reads_without_a_warning() {
    for file in ["sacct.txt", "sacct-epoch.txt", "sacct-duplicates.txt", "sacct-while-running.txt"] {
        let text = fs::read_to_string(recording(file)).unwrap();
        let allocations = text.lines().skip(1).filter(|line| !line.split('|').next().unwrap().contains('.')).count();
        let report = super::report(&text);
        assert_eq!(
            (report["jobs"].as_array().unwrap().len(), &report["warnings"]),
            (allocations, &json!([])),
            "{file}"
        );
        assert!(column(&report["jobs"], "name").as_array().unwrap().contains(&json!("name|with pipe")), "{file}");
    }
}

#[test]
#[ignore = "needs EPUMGMT_PUBLIC_DATA"]
fn public_data_of_sacct_gives_the_expected_efficiencies() {
    let folder = format!("{}/slurm-public", provided("EPUMGMT_PUBLIC_DATA"));
    let expected = fs::read_to_string(format!("{folder}/sacct-expected.tsv")).unwrap();
    assert_eq!(expected.lines().count(), 13);
    for line in expected.lines().skip(1) {
        let cells: Vec<&str> = line.split('\t').collect();
        let report = super::report(&fs::read_to_string(format!("{folder}/{}", cells[0])).unwrap());
        let job = report["jobs"].as_array().unwrap().iter().find(|job| job["id"] == cells[1]).unwrap();
        let fields = [
            ("cpu_efficiency", 100.0),
            ("memory_efficiency", 100.0),
            ("time_efficiency", 100.0),
            ("wasted_cpu_s", 1.0),
        ];
        for ((field, scale), wanted) in fields.into_iter().zip(&cells[2..]) {
            let found = job[field].as_f64().map_or("none".to_owned(), |value| format!("{:.3}", value * scale));
            assert_eq!(found, *wanted, "{field} of {line}");
        }
        assert_eq!(report["warnings"], json!([]), "{line}");
    }
}

#[test]
#[ignore = "needs EPUMGMT_PUBLIC_DATA"]
fn public_data_of_sdiag_reads_from_2013_to_26_05() {
    let fields = "/window_s /server_threads /jobs/submitted /main/cycles /main/mean_cycle_us /main/exits \
                  /backfill/cycles /backfill/mean_cycle_us /backfill/jobs_since_start /backfill/mean_table_size";
    let exits = |ended| {
        json!({"end_job_queue": ended, "default_queue_depth": 0, "max_job_start": 0, "licenses": 0, "max_rpc_cnt": 0,
               "max_sched_time": 0})
    };
    let cases = [
        ("2013.txt", json!([4042, 3, 8, 71, 1192, {}, 6, 5922, 0, null])),
        ("2017.txt", json!([32641, 3, 9706, 34585, 74593, {}, 529, 1_960_820, 111_544, null])),
        ("2024.txt", json!([6616, 3, 0, 88, 198, {}, 0, null, 3, null])),
        ("23.02.4.json", json!([2371, 3, 5824, 3818, 30921, {}, 72, 2_382_553, 2488, null])),
        ("24.05.5.json", json!([9611, 2, 1, 162, 66, exits(162), 0, null, 0, null])),
        ("24.11.7.txt", json!([86, 1, 15, 5, 779, exits(5), 0, null, 0, null])),
        ("26.05.2.txt", json!([97, 1, 14, 5, 796, exits(5), 0, null, 0, null])),
    ];
    for (file, wanted) in cases {
        let path = format!("{}/slurm-public/sdiag-{file}", provided("EPUMGMT_PUBLIC_DATA"));
        assert_eq!(pick(&monitor("--sdiag", &path)["sdiag"], fields), wanted, "{file}");
    }
}
