//! Our own recordings of real Slurm, in tests/fixtures/twin.

use super::{Twin, mean};
use crate::sandbox::{Sandbox, shipped};

#[test]
fn the_mean_wait_is_that_of_real_slurm_with_cloud_nodes_tiers_and_limits() {
    for (name, flags) in [("power-saving", "--boot-time 21"), ("tiers", ""), ("limits", ""), ("run-minutes", "")] {
        let folder = shipped(&format!("tests/fixtures/twin/{name}"));
        let files = format!(
            "-f {folder}/sacct.txt.gz --slurm-conf {folder}/slurm.conf --associations {folder}/associations.txt"
        );
        let line = format!("schedule --scheduler slurm {files} --slurm-version 22.05 --seeds 10 --json {flags}");
        let twin = Sandbox::new().ok(&line).json()["twin"].take();
        let ratio = mean(&twin["seeds"]["mean_wait_s"]) / mean(&twin["trust"]["real"]["mean_wait_s"]);
        assert!((0.85..1.15).contains(&ratio), "{name}: {ratio}");
    }
}

#[test]
fn depth_oblivious_factors_are_those_of_sshare() {
    let table = std::fs::read_to_string(shipped("tests/fixtures/twin/depth-oblivious.txt")).unwrap();
    let twin = Twin::new("PriorityWeightFairshare=1000\nPriorityFlags=DEPTH_OBLIVIOUS", "", &[]);
    twin.0.write("db.txt", &table);
    twin.0
        .write("jobs.txt", "JobID|User|Account|Submit|Start|ElapsedRaw|NCPUS\n1|root|root|1800000000|1800000000|0|1\n");
    let own = twin.summary("--priorities-at 60")["shares"].take();
    let rows = table.lines().skip(1).map(|row| Vec::from_iter(row.trim().split('|')));
    let users = Vec::from_iter(rows.filter(|row| !row[1].is_empty()));
    assert_eq!(users.len(), 7);
    for row in users {
        let share = own.as_array().unwrap().iter().find(|it| it["account"] == row[0] && it["user"] == row[1]).unwrap();
        let error = share["fair_share"].as_f64().unwrap() - row[4].parse::<f64>().unwrap();
        assert!(error.abs() < 1e-5, "{share} against {row:?}");
    }
}
