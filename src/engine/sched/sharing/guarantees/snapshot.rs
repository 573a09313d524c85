//! One pass over a cluster as it stands, with every user's queues before and after.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::state::{ClusterState, Eviction};
use super::{Job, Load, Utilization};
use crate::engine::model::Time;
use crate::engine::model::sorting::SharedSort;
use crate::engine::sched::sharing::Setup;

/// The pass happens at time zero, so `job.submitted` is minus the uptime.
#[derive(Clone, Debug)]
pub struct NamedJob {
    pub id: String,
    pub job: Job,
    pub running: bool,
    /// The node of each task of a running job, from 0; empty where that is not known.
    pub nodes: Vec<usize>,
}

/// A job that is said to be running, and cannot be.
#[derive(Debug)]
pub struct Misplaced {
    pub id: String,
    pub cause: String,
}

/// Queues hold indices into `Outcome::jobs`.
#[derive(Debug)]
pub struct Queues {
    pub running: Vec<usize>,
    pub pending: Vec<usize>,
    pub attempted: Vec<usize>,
    pub invalid: Vec<usize>,
    pub used: Load,
    pub utilization: Utilization,
}

#[derive(Debug)]
pub struct UserReport {
    pub name: String,
    pub guarantee: Load,
    pub before: Queues,
    pub after: Queues,
}

#[derive(Debug)]
pub struct Outcome {
    /// By id.
    pub jobs: Vec<NamedJob>,
    pub running: Vec<usize>,
    /// They ran before the pass, and do not now.
    pub evicted: Vec<usize>,
    /// They did not run before the pass, and still do not.
    pub waiting: Vec<usize>,
    /// Why each of these waiting jobs can never run.
    pub invalid: BTreeMap<usize, String>,
    pub started: Vec<usize>,
    pub evictions: Vec<Eviction>,
    pub users: Vec<UserReport>,
}

/// Each job's `user` is an index into `users`, which are in order of name and all admitted by `setup`.
pub fn run(setup: &Setup, users: &[String], mut jobs: Vec<NamedJob>) -> Result<Outcome, Misplaced> {
    jobs.shared_sort_by(|a, b| a.id.cmp(&b.id));
    let guarantees = users.iter().map(|name| setup.user(name).guarantee);
    let mut cluster = ClusterState::new(setup.loads(), guarantees, jobs.iter().map(|named| named.job).collect());
    let misfit = |job: Job| setup.misfit_under_guarantees(job.task, job.tasks);
    let invalid: BTreeMap<usize, String> =
        jobs.iter().enumerate().filter_map(|(index, named)| Some((index, misfit(named.job)?))).collect();

    let (mut were_running, pending): (Vec<usize>, Vec<usize>) = (0..jobs.len()).partition(|&job| jobs[job].running);
    // Known places first, and then the largest tasks, which are the hardest to fit.
    were_running.shared_sort_by_key(|&job| (jobs[job].nodes.is_empty(), Reverse(jobs[job].job.task)));
    for job in were_running {
        let resumed = invalid.get(&job).cloned().map_or_else(|| resume(&mut cluster, job, &jobs[job].nodes), Err);
        resumed.map_err(|cause| Misplaced { id: jobs[job].id.clone(), cause })?;
    }
    pending.iter().for_each(|&job| cluster.submit(job));
    let queues = |cluster: &ClusterState, user: usize| {
        let tenant = &cluster.users[user];
        Queues {
            running: tenant.running.iter().map(|place| place.job).collect(),
            pending: tenant.queue.waiting(),
            attempted: Vec::new(),
            invalid: Vec::new(),
            used: tenant.used,
            utilization: tenant.utilization(),
        }
    };
    let before: Vec<Queues> = (0..users.len()).map(|user| queues(&cluster, user)).collect();

    invalid.keys().for_each(|&job| cluster.remove(job));
    let pass = cluster.pass(setup.strategy, Time::ZERO);
    let report = |(user, before): (usize, Queues)| {
        let mut after = queues(&cluster, user);
        after.attempted = std::mem::take(&mut after.pending);
        after.invalid = before.pending.iter().copied().filter(|job| invalid.contains_key(job)).collect();
        UserReport { name: users[user].clone(), guarantee: cluster.users[user].guarantee, before, after }
    };
    let users = before.into_iter().enumerate().map(report).collect();
    let (running, stopped): (Vec<usize>, Vec<usize>) = (0..jobs.len()).partition(|&job| cluster.is_running(job));
    let (evicted, waiting) = stopped.into_iter().partition(|&job| jobs[job].running);
    Ok(Outcome { jobs, running, evicted, waiting, invalid, started: pass.started, evictions: pass.evictions, users })
}

fn resume(cluster: &mut ClusterState, job: usize, nodes: &[usize]) -> Result<(), String> {
    let mut counts: BTreeMap<usize, u32> = BTreeMap::new();
    nodes.iter().for_each(|&node| *counts.entry(node).or_default() += 1);
    let task = cluster.jobs[job].task;
    if let Some((node, _)) = counts.iter().find(|&(&node, &count)| cluster.nodes.room_on(node, task) < count) {
        return Err(format!("node {} has no room for it beside the other running jobs", node + 1));
    }
    let placement = if nodes.is_empty() { cluster.find_room(job) } else { Some(counts.into_iter().collect()) };
    let no_room = "no room was found for it beside the other running jobs; if they do fit, give each its `nodes`";
    cluster.resume(job, placement.ok_or(no_room)?);
    Ok(())
}
