//! `pools`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::cluster_file::{ClusterFile, JobEntry};
use crate::cli::output;
use crate::engine::model::Time;
use crate::engine::model::resources::Scalar;
use crate::engine::model::wording::printable;
use crate::engine::sched::sharing::guarantees::snapshot::{Misplaced, NamedJob, Outcome};
use crate::engine::sched::sharing::guarantees::{DEFAULT_PRIORITY, Job, Load, Strategy, snapshot};
use crate::report::sharing::guarantees;
use crate::sys::exit::{Exit, OrExit};

/// What Storm gives an executor that asks for nothing.
const DEFAULT_TASK: Load = Load { cpu: Scalar::units(10), memory: Scalar::units(128) };

#[derive(Args)]
pub struct Arguments {
    /// A YAML file of nodes, users' guarantees, and running and waiting jobs
    #[arg(short, long, value_name = "STATE")]
    file: PathBuf,
    /// Who goes next [default: the file's, or classic]
    #[arg(long, ignore_case = true)]
    strategy: Option<Strategy>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let mut file = ClusterFile::read(&self.file)?;
        let strategy = self.strategy.unwrap_or(file.setup.strategy);
        file.setup.strategy = strategy;
        let outcome = run_pass(&file).or_exit(Exit::Input)?;
        if self.json {
            output::json(&guarantees::document(&outcome, strategy))?;
        } else {
            output::line(guarantees::text(&outcome, strategy))?;
        }
        for (&job, cause) in &outcome.invalid {
            output::note(printable(&format!("warning: job {} is invalid: {cause}", outcome.jobs[job].id)));
        }
        Ok(())
    }
}

fn run_pass(file: &ClusterFile) -> Result<Outcome> {
    let users: BTreeSet<&String> = file.jobs.iter().map(|job| &job.user.0).chain(file.setup.users.keys()).collect();
    let users: Vec<String> = users.into_iter().cloned().collect();
    let mut places = BTreeMap::new();
    let mut jobs = Vec::new();
    for (index, entry) in file.jobs.iter().enumerate() {
        if places.insert(&entry.id.0, index).is_some() {
            return Err(
                file.error(&format!("jobs.{index}.id"), format!("`{}` is the id of an earlier job", entry.id.0))
            );
        }
        jobs.push(read_job(file, index, entry, &users)?);
    }
    snapshot::run(&file.setup, &users, jobs).map_err(|Misplaced { id, cause }| {
        file.error(&format!("jobs.{}", places[&id]), format!("job {id} cannot be running: {cause}"))
    })
}

fn read_job(file: &ClusterFile, index: usize, entry: &JobEntry, users: &[String]) -> Result<NamedJob> {
    let error = |key: &str, cause: String| file.error(&format!("jobs.{index}.{key}"), cause);
    file.admit(&entry.user.0).map_err(|cause| error("user", cause))?;
    let defaults = file.setup.task.as_ref().map_or(DEFAULT_TASK, Load::of);
    let amount =
        |key, amount: Option<f64>, default| amount.map_or(Ok(default), Scalar::new).map_err(|cause| error(key, cause));
    let task =
        Load { cpu: amount("cpu", entry.cpu, defaults.cpu)?, memory: amount("memory", entry.memory, defaults.memory)? };
    let (tasks, node_count) = (entry.tasks.unwrap_or(1), file.setup.node_count() as usize);
    if tasks == 0 {
        return Err(error("tasks", "a job has at least one task".into()));
    }
    if let Some(node) = entry.nodes.iter().find(|node| !(1..=node_count).contains(node)) {
        return Err(error("nodes", format!("there is no node {node}; they are numbered from 1 to {node_count}")));
    }
    if !entry.nodes.is_empty() && (!entry.running || entry.nodes.len() != tasks as usize) {
        return Err(error("nodes", "only a running job has nodes, and then one for each task".into()));
    }
    let job = Job {
        user: users.partition_point(|user| *user < entry.user.0),
        priority: entry.priority.unwrap_or(DEFAULT_PRIORITY),
        submitted: Time::ZERO - entry.uptime,
        tasks,
        task,
    };
    let nodes = entry.nodes.iter().map(|node| node - 1).collect();
    Ok(NamedJob { id: entry.id.0.clone(), job, running: entry.running, nodes })
}
