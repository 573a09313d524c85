//! Which worker each node is. A run's own workers tag their nodes. On an existing cluster, each stretch of time in
//! which a node is up is a worker: `n1`, then `n1.2`.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cluster::Cluster;
use super::labels::{Stage, Tag};
use super::logged_jobs::LoggedJobs;
use super::poll::Poll;
use super::submit_log::{Entry, SubmitLog};
use super::system::{Ending, Node, Phase, Site};
use crate::engine::model::event::{EndCause, Event, Outcome};
use crate::engine::model::{Time, WorkerId};
use crate::evidence::{Heartbeat, WorkerState};

/// The worker that the node was at `time`, which is cut to the second.
pub fn worker_at(submit_log: &SubmitLog, node: &str, time: Time) -> Option<WorkerId> {
    let mut workers = submit_log.workers(node).iter();
    workers.rfind(|(since, _)| since.seconds().floor() <= time.seconds()).map(|(_, worker)| worker.clone())
}

/// The tag, if one of this run's workers wrote it.
pub fn own_tag<'a>(cluster: &Cluster, node: &'a Node) -> Option<&'a Tag> {
    node.tag.as_ref().filter(|tag| tag.run == cluster.run_id())
}

fn states<'a>(poll: &Poll, workers: impl Iterator<Item = (&'a Node, WorkerId, Time)>) -> Vec<WorkerState> {
    let mut loads: FxHashMap<&str, u32> = FxHashMap::default();
    let running = poll.jobs.iter().filter(|job| job.phase == Phase::Running);
    running
        .filter_map(|job| job.attempt.as_ref()?.node.as_deref())
        .for_each(|node| *loads.entry(node).or_default() += 1);
    let state = |(node, worker, started): (&Node, WorkerId, Time)| {
        let (name, busy) = (node.name.clone(), loads.get(node.name.as_str()).copied().unwrap_or(0));
        let (host, sent, draining) = (Some(name.clone()), poll.asked, node.closed);
        WorkerState { beat: Heartbeat { worker, name, host, pid: None, started, sent, busy, draining }, heard: sent }
    };
    workers.map(state).collect()
}

/// The run's own workers whose nodes are up. One that someone else has closed counts as silent.
pub fn own_workers(cluster: &Cluster, poll: &Poll) -> Vec<WorkerState> {
    let workers = poll.nodes.iter().filter(|node| node.responds).filter_map(|node| {
        let tag = own_tag(cluster, node)?;
        let is_up = tag.stage == Stage::Draining || (tag.stage == Stage::Serving && !node.closed);
        is_up.then(|| (node, tag.worker.clone(), tag.since))
    });
    states(poll, workers)
}

/// The nodes of an existing cluster that are up.
pub fn site_workers(cluster: &Cluster, logged: &LoggedJobs, poll: &Poll) -> Vec<WorkerState> {
    let submit_log = cluster.submit_log.borrow();
    let workers = poll.nodes.iter().filter(|node| is_up(node)).filter_map(|node| {
        let (since, worker) = submit_log.workers(&node.name).last()?;
        logged.worker_end(worker).is_none().then(|| (node, worker.clone(), *since))
    });
    states(poll, workers)
}

/// When each node last completed a job. A node that was only marked down can return without a new daemon.
fn latest_successes(poll: &Poll) -> FxHashMap<&str, Time> {
    let mut latest = FxHashMap::default();
    for job in &poll.jobs {
        if let Phase::Ended(Ending { at: Some(at), outcome: Outcome::Completed, .. }) = job.phase
            && let Some(node) = job.attempt.as_ref().and_then(|attempt| attempt.node.as_deref())
        {
            latest.entry(node).and_modify(|known: &mut Time| *known = at.max(*known)).or_insert(at);
        }
    }
    latest
}

fn is_up(node: &Node) -> bool {
    node.responds && (node.busy || !node.closed)
}

#[derive(Default)]
pub struct NodeOwners {
    /// Workers whose nodes have been seen down.
    fallen: FxHashSet<WorkerId>,
    last_poll: Option<Time>,
}

impl NodeOwners {
    pub fn update(&mut self, cluster: &Cluster, site: &Site, logged: &LoggedJobs, poll: &Poll) -> Result<()> {
        if !cluster.is_elastic() {
            return self.follow_site(cluster, site, logged, poll);
        }
        // A node takes jobs before its worker has seen it come up, and the worker may be killed in between.
        for worker in own_workers(cluster, poll).into_iter().filter(|worker| !logged.was_ready(&worker.beat.worker)) {
            let at = poll.asked.max(logged.worker_start(&worker.beat.worker).unwrap_or(poll.asked));
            cluster.recorder.record_at(at, Event::WorkerReady { worker: worker.beat.worker })?;
        }
        let mut submit_log = cluster.submit_log.borrow_mut();
        for (node, tag) in poll.nodes.iter().filter_map(|node| Some((node, own_tag(cluster, node)?))) {
            if submit_log.workers(&node.name).iter().all(|(_, worker)| *worker != tag.worker) {
                let (node, worker) = (node.name.clone(), tag.worker.clone());
                submit_log.add(&Entry::Joined { node, worker, since: tag.since - site.ahead })?;
            }
        }
        Ok(())
    }

    fn follow_site(&mut self, cluster: &Cluster, site: &Site, logged: &LoggedJobs, poll: &Poll) -> Result<()> {
        let (mut submit_log, recorder) = (cluster.submit_log.borrow_mut(), &cluster.recorder);
        // A node that is new may have come up, and started jobs, at any time since then.
        let previous = self.last_poll.replace(poll.asked).unwrap_or(poll.asked - cluster.poll_period());
        let successes = latest_successes(poll);
        let names: Option<FxHashSet<String>> = cluster.plan.node_names().map(FromIterator::from_iter);
        for node in
            poll.nodes.iter().filter(|node| names.as_ref().map_or(node.in_queue, |names| names.contains(&node.name)))
        {
            let lives = submit_log.workers(&node.name).len();
            let last =
                submit_log.workers(&node.name).last().map(|(_, worker)| (worker.clone(), logged.worker_end(worker)));
            let alive_at = node.alive_at.max(successes.get(node.name.as_str()).copied()).map(|at| at - site.ahead);
            let since = match last {
                Some((worker, end)) if !is_up(node) => {
                    if self.fallen.insert(worker.clone()) && end.is_none() {
                        recorder.record_at(poll.asked, Event::WorkerEnded { worker, cause: EndCause::Gone })?;
                    }
                    continue;
                }
                // Until the batch system notices a node's death, it shows the node as up.
                Some((worker, Some(end)))
                    if end < poll.asked && (self.fallen.contains(&worker) || alive_at > Some(end)) =>
                {
                    previous.max(end)
                }
                None if is_up(node) => previous.max(cluster.launched),
                _ => continue,
            };
            let worker =
                WorkerId::new(if lives == 0 { node.name.clone() } else { format!("{}.{}", node.name, lives + 1) });
            recorder
                .record_at(since, Event::WorkerStarted { worker: worker.clone(), host: Some(node.name.clone()) })?;
            recorder.record_at(since, Event::WorkerReady { worker: worker.clone() })?;
            submit_log.add(&Entry::Joined { node: node.name.clone(), worker, since })?;
        }
        Ok(())
    }
}
