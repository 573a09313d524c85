//! A published run of real Slurm: 500 jobs on ten nodes, by the University at Buffalo's CCR.

use super::mean;
use crate::sandbox::{Sandbox, provided};

#[test]
#[ignore = "needs public data; run scripts/test"]
fn public_data_micro_cluster_waits_are_those_of_the_real_run() {
    let folder = format!("{}/slurm-public/micro-cluster-run", provided("EPUMGMT_PUBLIC_DATA"));
    let files =
        format!("-f {folder}/sacct.txt --slurm-conf {folder}/slurm.conf --associations {folder}/sacctmgr.script");
    let line = format!("schedule --scheduler slurm {files} --slurm-version 17.11 --seeds 20 --zone UTC --json");
    let summary = Sandbox::new().ok(&line).json();
    let (seeds, trust) = (&summary["twin"]["seeds"], &summary["twin"]["trust"]);
    assert_eq!(summary["jobs"]["completed"], 500);
    assert_eq!(mean(&trust["real"]["mean_wait_s"]).round(), 12_301.0);
    let overall = [("mean_wait_s", 12_301.0, 0.04), ("p50_wait_s", 12_881.5, 0.06), ("makespan_s", 51_464.0, 0.03)];
    let users = [15_037.0, 14_812.0, 14_197.0, 8_013.0, 8_608.0].into_iter().zip(1..);
    let users = users.map(|(real, user)| (&seeds["users"][format!("user{user}")], real, 0.12));
    for (own, real, tolerance) in
        overall.map(|(name, real, tolerance)| (&seeds[name], real, tolerance)).into_iter().chain(users)
    {
        assert!((mean(own) / real - 1.0).abs() <= tolerance, "{} is too far from {real}", mean(own));
    }
    assert!(trust["mean_start_error_s"].as_f64().unwrap() < 2800.0, "{trust}");
    assert!(trust["correlation"].as_f64().unwrap() > 0.85, "{trust}");
    assert!(trust["starts"]["named"].as_u64().unwrap() > 440, "{trust}");
}
