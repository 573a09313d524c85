//! Slurm as a batch system.

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::labels::{ArrayName, Tag};
use super::system::{Array, Attempt, BatchSystem, Ending, Node, Phase, Request, Sighting, Site};
use crate::clock;
use crate::model::{Span, Time};
use crate::plan::batch::BatchPlan;
use crate::remote::Shell;
use crate::slurm::batch::Task;
use crate::slurm::{Slurm, State};

/// Keeps a command line well below every limit.
const IDS_AT_ONCE: usize = 2000;
/// By then accounting has heard of the requeue that follows a node's failure.
const ACCOUNTING_LAG: Span = Span::secs(30);
/// A job that waits longer for its node to start is worth a notice.
const QUIET_POWER_UP: Span = Span::secs(20);
/// Parts of the reasons for which a job waits until someone steps in.
const STUCK: [&str; 7] = ["held", "partitiontime", "partitionconfig", "partitiondown", "invalid", "badcon", "perjob"];
/// Among them, the reason of a job that no node of its partition fits. It is no news where nodes come on demand.
pub const NO_NODE_FITS: &str = "PartitionConfig";

pub struct SlurmSystem {
    slurm: Slurm,
    plan: BatchPlan,
}

impl SlurmSystem {
    pub fn new(plan: &BatchPlan, shell: Shell) -> Self {
        let slurm = Slurm::new(shell).with_timeout(plan.timeout.duration());
        Self {
            slurm: plan.env.iter().fold(slurm, |slurm, (name, value)| slurm.with_env(name, value)),
            plan: plan.clone(),
        }
    }

    async fn set_state(&self, node: &str, changes: &[&str]) -> Result<()> {
        self.slurm.update_node(node, changes).await.map(drop)
    }
}

fn phase(task: &Task) -> (Phase, Option<String>) {
    let is_stuck = || STUCK.iter().any(|part| task.reason.to_lowercase().contains(part));
    match &task.state {
        State::Pending => (Phase::Waiting, is_stuck().then(|| format!("waits with the reason `{}`", task.reason))),
        State::Configuring => {
            let node = task.node.as_ref().filter(|_| task.start.is_some_and(|at| clock::now() - at > QUIET_POWER_UP));
            (Phase::Waiting, node.map(|node| format!("waits for the node {node} to power up")))
        }
        State::Running | State::Suspended => (Phase::Running, None),
        State::Completing | State::Resizing => (Phase::Unclear, None),
        State::Other(word) => (Phase::Unclear, Some(format!("is in the unknown state `{word}`"))),
        state => {
            let exit_code = task.exit_code.filter(|_| matches!(state, State::Completed | State::Failed));
            let (outcome, failure) = (state.outcome(), state.failure(exit_code));
            (Phase::Ended(Ending { at: task.end, outcome, exit_code, failure }), None)
        }
    }
}

/// One for each job that the row stands for, if it is epumgmt's.
fn sightings(task: &Task) -> Vec<Sighting> {
    let (Some(array), Ok(number)) = (ArrayName::parse(&task.name), task.id.base().parse()) else { return Vec::new() };
    let (phase, remark) = phase(task);
    // A waiting job's start is a forecast, and a job that was cancelled while it waited has no node.
    let start = task.start.filter(|_| task.node.is_some() && matches!(phase, Phase::Running | Phase::Ended(_)));
    // Accounting does not count restarts, and Slurm starts no job twice in a second.
    let attempt = start.map(|start| Attempt { serial: start.seconds() as u32, start, node: task.node.clone() });
    let job = Sighting { array, number, index: 0, phase, attempt, remark };
    match task.id.as_str() == task.id.base() {
        true => vec![job],
        false => task.id.indexes().map(|index| Sighting { index, ..job.clone() }).collect(),
    }
}

fn id_lists(arrays: &[Array]) -> impl Iterator<Item = Vec<String>> {
    arrays.chunks(IDS_AT_ONCE).map(|arrays| arrays.iter().map(|array| array.number.to_string()).collect())
}

#[async_trait(?Send)]
impl BatchSystem for SlurmSystem {
    fn reserved_flags(&self) -> &'static [&'static str] {
        &[
            "-J",
            "--job-name",
            "-a",
            "--array",
            "-M",
            "--clusters",
            "-W",
            "--wait",
            "--wrap",
            "--test-only",
            "-Q",
            "--quiet",
        ]
    }

    fn index_variable(&self) -> &'static str {
        "SLURM_ARRAY_TASK_ID"
    }

    async fn survey(&self) -> Result<(Option<u32>, bool)> {
        let limits = self.slurm.limits().await?;
        Ok((Some(limits.array_size), limits.has_accounting))
    }

    async fn submit(&self, request: &Request<'_>) -> Result<(u64, String)> {
        let mut args = vec![format!("--job-name={}", request.name), "--output=/dev/null".into(), "--requeue".into()];
        args.extend((request.count > 1).then(|| format!("--array=0-{}", request.count - 1)));
        args.extend(request.time_limit.map(|limit| format!("--time={}", (limit.seconds() / 60.0).ceil())));
        args.extend(self.plan.name.iter().map(|name| format!("--partition={name}")));
        args.extend(self.plan.account.iter().map(|account| format!("--account={account}")));
        let args: Vec<&str> = args.iter().chain(&self.plan.flags).map(String::as_str).collect();
        let submitted = self.slurm.sbatch(&args, request.script).await?;
        Ok((submitted.id.base().parse().context("sbatch printed no job id")?, submitted.warnings))
    }

    async fn jobs(&self, site: &Site, run: &str) -> Result<Vec<Sighting>> {
        let (tasks, prefix) = (self.slurm.tasks(&site.user).await?, ArrayName::prefix(run));
        Ok(tasks.iter().filter(|task| task.name.starts_with(&prefix)).flat_map(sightings).collect())
    }

    async fn history(&self, arrays: &[Array], _since: Time) -> Result<Vec<Sighting>> {
        let mut tasks = Vec::new();
        for ids in id_lists(arrays) {
            tasks.extend(self.slurm.past_tasks(&[&format!("--jobs={}", ids.join(","))]).await?);
        }
        for task in tasks.iter_mut().filter(|task| matches!(task.state, State::NodeFail | State::Preempted)) {
            if task.end.is_none_or(|end| clock::now() - end < ACCOUNTING_LAG) {
                task.state = State::Requeued;
            }
        }
        let mut past: Vec<Sighting> = tasks.iter().flat_map(sightings).collect();
        past.sort_by_key(|job| (job.job(), job.attempt.as_ref().map_or(Time::NEVER, |attempt| attempt.start)));
        Ok(past)
    }

    async fn find_in_history(&self, name: &ArrayName, since: Time) -> Result<Option<u64>> {
        let age = format!("--starttime=now-{}", (clock::now() - since).seconds().max(0.0).ceil());
        let tasks = self.slurm.past_tasks(&[&format!("--name={name}"), &age]).await?;
        Ok(tasks.iter().filter_map(|task| task.id.base().parse().ok()).min())
    }

    async fn cancel(&self, arrays: &[Array]) -> Result<()> {
        for ids in id_lists(arrays) {
            self.slurm.scancel(&ids.iter().map(String::as_str).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    async fn nodes(&self) -> Result<Vec<Node>> {
        let wanted = self.plan.name.as_deref();
        let nodes = self.slurm.node_records().await?.into_iter().map(|node| {
            let is = |states: &[&str]| node.states.iter().any(|state| states.contains(&state.as_str()));
            let is_in = |name: &str| node.partitions.iter().any(|partition| partition == name);
            Node {
                responds: !is(&[
                    "DOWN",
                    "NOT_RESPONDING",
                    "UNKNOWN",
                    "FUTURE",
                    "POWERED_DOWN",
                    "POWERING_UP",
                    "POWERING_DOWN",
                ]),
                closed: is(&["DOWN", "DRAIN", "FAIL"]),
                busy: node.cpus_allocated > 0 || is(&["COMPLETING"]),
                alive_at: node.daemon_started,
                in_queue: wanted.is_none_or(|names| names.split(',').any(is_in)),
                tag: Tag::parse(&node.comment),
                name: node.name,
                host: node.host,
            }
        });
        Ok(nodes.collect())
    }

    fn daemon(&self, made: bool, slots: u32) -> String {
        let dynamic = if made { format!(" -Z --conf CPUs={slots}") } else { String::new() };
        format!(r#"PATH=$PATH:/usr/sbin:/usr/local/sbin exec slurmd -D -N "$1"{dynamic}"#)
    }

    async fn tag_node(&self, node: &str, tag: &Tag) -> Result<bool> {
        self.slurm.update_node(node, &[&format!("comment={tag}")]).await
    }

    async fn make_node(&self, _node: &str, _slots: u32) -> Result<()> {
        Ok(())
    }

    async fn open_node(&self, node: &str) -> Result<()> {
        self.set_state(node, &["state=resume"]).await
    }

    async fn close_node(&self, node: &str) -> Result<()> {
        self.set_state(node, &["state=drain", "reason=epumgmt: its worker is leaving"]).await
    }

    async fn evict_node(&self, node: &str) -> Result<()> {
        self.set_state(node, &["state=down", "reason=epumgmt: it has no worker"]).await
    }

    async fn delete_node(&self, node: &str) -> Result<()> {
        self.slurm.scontrol(&["delete", &format!("nodename={node}")]).await.map(drop)
    }
}
