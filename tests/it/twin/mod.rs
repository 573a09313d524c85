//! `schedule --scheduler slurm` and `gather`.

mod configuration;
mod published;
mod real_slurm;
mod recorded;
mod scheduling;
mod what_ifs;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};

/// At the start of an hour.
const EPOCH: u64 = 1_800_000_000;
const TWO_NODES: &str = "\
ClusterName=c
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
PriorityType=priority/multifactor
AccountingStorageEnforce=limits
NodeName=n[1-2] CPUs=4 RealMemory=4000
PartitionName=main Nodes=ALL Default=YES DefMemPerCPU=100
";

/// Each job is its second of submission, its run time, its limit in minutes, and `Column=value` words.
fn history(jobs: &[(u64, u64, u64, &str)]) -> String {
    let usual =
        "User=ann Account=a Partition=main QOS=normal NNodes=1 NCPUS=4 ReqMem= ReqGRES= Constraints= State=COMPLETED";
    let pairs = |text| str::split_whitespace(text).filter_map(|word| word.split_once('='));
    let mut text =
        format!("JobID|Submit|ElapsedRaw|TimelimitRaw|{}\n", Vec::from_iter(pairs(usual).map(|it| it.0)).join("|"));
    for ((submit, run, limit, own), id) in jobs.iter().zip(1..) {
        let cells = pairs(usual).map(|(column, usual)| pairs(own).find(|it| it.0 == column).map_or(usual, |it| it.1));
        text += &format!("{id}|{}|{run}|{limit}|{}\n", EPOCH + submit, Vec::from_iter(cells).join("|"));
    }
    text
}

struct Twin(Sandbox);

impl Twin {
    /// `more` is added to a cluster of two nodes with four CPUs.
    fn new(more: &str, database: &str, jobs: &[(u64, u64, u64, &str)]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("slurm.conf", format!("{TWO_NODES}{more}\n"));
        sandbox.write("db.txt", format!("add account a,b\nadd user ann,bob account=a,b\n{database}\n"));
        sandbox.write("jobs.txt", history(jobs));
        Self(sandbox)
    }

    fn run(&self, flags: &str) -> Ran {
        let files = "-f jobs.txt --slurm-conf slurm.conf --associations db.txt";
        self.0.run(&format!("schedule --scheduler slurm {files} --slurm-version 22.05 {flags}"))
    }

    fn summary(&self, flags: &str) -> Value {
        self.run(&format!("--json {flags}")).json()
    }

    /// The last start of each job, in whole hundreds of seconds, which leaves out the delays of the loops.
    fn starts(&self, flags: &str) -> Vec<u64> {
        self.run(&format!("-n run {flags}")).exits(0);
        let starts = starts(&self.0, "run").into_values().map(|start| start as u64 / 100 * 100).collect();
        std::fs::remove_dir_all(self.0.run_dir("run")).unwrap();
        starts
    }
}

fn starts(sandbox: &Sandbox, run: &str) -> BTreeMap<u64, f64> {
    let rows = sandbox.ok(&format!("export -n {run} --table attempts")).csv();
    rows.iter().map(|row| (row["job"].parse().unwrap(), row["start_s"].parse().unwrap())).collect()
}

fn mean(samples: &Value) -> f64 {
    let samples = samples.as_array().unwrap();
    samples.iter().map(|sample| sample.as_f64().unwrap()).sum::<f64>() / samples.len() as f64
}
