//! Slurm as a batch system.

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use tokio::sync::OnceCell;

use super::labels::{ArrayName, Tag};
use super::system::{Array, Attempt, BatchSystem, Dialect, Ending, Node, Phase, Request, Sighting, Site};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::submit::Task;
use crate::hpc::slurm::{Slurm, State};
use crate::plan::hpc::BatchPlan;
use crate::sys::clock;
use crate::sys::remote::Shell;

/// Keeps a command line well below every limit.
const IDS_AT_ONCE: usize = 2000;
/// By then accounting has heard of the requeue that follows a node's failure.
const ACCOUNTING_LAG: Span = Span::secs(30);
/// A job that waits longer for its node to start is worth a notice.
const QUIET_POWER_UP: Span = Span::secs(20);
/// Parts of the reasons for which a job waits until someone steps in, by the names in Slurm's `job_state_reason.c`.
#[rustfmt::skip]
const STUCK: &[&str] = &[
    "held", "holdmaxrequeue", "neversatisfied", "deadline", "badcon", "invalid", "notallowed", "accountingpolicy",
    "partitiontime", "partitionnodelimit", "partitionconfig", "partitiondown", "partitioninactive",
    "perjob", "pernode", "qosmin", "maxmemperlimit", "grpwall", "reservationdeleted", "reqnodenotavail",
];
const DIALECT: Dialect = Dialect {
    reserved_flags: &[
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
    ],
    index_variable: "SLURM_ARRAY_TASK_ID",
    cluster_variable: "SLURM_CONF",
    has_log_files: false,
    wakes_nodes: true,
    without_nodes: None,
    no_node_fits: &["PartitionConfig", "ReqNodeNotAvail"],
};

pub struct SlurmSystem {
    slurm: Slurm,
    plan: BatchPlan,
    partitions_by_variable: OnceCell<Option<String>>,
}

impl SlurmSystem {
    pub fn new(plan: &BatchPlan, shell: Shell) -> Self {
        let slurm = Slurm::new(shell).with_timeout(plan.timeout.duration());
        Self {
            slurm: plan.env.iter().fold(slurm, |slurm, (name, value)| slurm.with_env(name, value)),
            plan: plan.clone(),
            partitions_by_variable: OnceCell::new(),
        }
    }

    /// The partitions that the jobs ask for, with commas between them.
    async fn partitions(&self) -> Result<Option<&str>> {
        match partitions(&self.plan) {
            None => {
                Ok(self.partitions_by_variable.get_or_try_init(|| self.slurm.default_partitions()).await?.as_deref())
            }
            named => Ok(named),
        }
    }

    async fn set_state(&self, node: &str, changes: &[&str]) -> Result<()> {
        self.slurm.update_node(node, changes).await.map(drop)
    }
}

/// The partitions that the command line of `sbatch` asks for.
fn partitions(plan: &BatchPlan) -> Option<&str> {
    plan.last_flag(&["-p", "--partition"]).or(plan.name.as_deref())
}

fn is_stuck(reason: &str) -> bool {
    let reason = reason.to_lowercase();
    // A group's minutes are a budget that is spent, while its "run minutes" come back as jobs end.
    let is_spent = reason.contains("grp") && reason.contains("minutes") && !reason.contains("runminutes");
    is_spent || STUCK.iter().any(|part| reason.contains(part))
}

fn phase(task: &Task) -> (Phase, Option<String>) {
    match &task.state {
        State::Pending => {
            (Phase::Waiting, is_stuck(&task.reason).then(|| format!("waits with the reason `{}`", task.reason)))
        }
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
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    async fn survey(&self) -> Result<(Option<u32>, bool)> {
        let limits = self.slurm.limits().await?;
        Ok((Some(limits.array_size), limits.has_accounting))
    }

    async fn identity(&self) -> Result<String> {
        self.slurm.cluster_name().await
    }

    async fn check_destination(&self) -> Result<()> {
        let Some(wanted) = self.partitions().await? else { return Ok(()) };
        let known = self.slurm.partition_names().await?;
        // A site that shows no partitions proves nothing.
        match wanted.split(',').find(|name| !known.is_empty() && known.iter().all(|known| known != name)) {
            Some(name) => {
                let origin = if partitions(&self.plan).is_none() { " in SBATCH_PARTITION" } else { "" };
                bail!("invalid partition `{name}`{origin}; the partitions are {}", known.join(", "))
            }
            None => Ok(()),
        }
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
        past.shared_sort_by_key(|job| (job.job(), job.attempt.as_ref().map_or(Time::NEVER, |attempt| attempt.start)));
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
        let wanted = self.partitions().await?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reasons_that_do_not_pass_by_themselves_are_stuck() {
        let stuck = "PartitionNodeLimit PartitionInactive DependencyNeverSatisfied QOSNotAllowed AccountNotAllowed \
            QOSMinCpuNotSatisfied QOSMinGRES JobHoldMaxRequeue AssocMaxMemPerNode MaxMemPerLimit AssocGrpCPUMinutesLimit \
            QOSGrpBillingMinutes QOSGrpWallLimit ReservationDeleted ReservationInvalid JobHeldUser QOSMaxCpuPerJobLimit";
        let passing = "None Priority Resources Dependency BeginTime Licenses Reservation JobArrayTaskLimit \
            QOSMaxNodePerUserLimit QOSMaxJobsPerUserLimit AssocGrpCpuLimit AssocGrpCPURunMinutesLimit \
            MaxCpuRunMinsPerAccount MaxNodePerAccount Cleaning";
        assert_eq!(stuck.split(' ').find(|reason| !is_stuck(reason)), None);
        assert_eq!(passing.split(' ').find(|reason| is_stuck(reason)), None);
    }

    #[test]
    fn the_partition_is_the_one_that_sbatch_would_take() {
        let partition = |flags: &[&str]| {
            let flags = flags.iter().map(ToString::to_string).collect();
            partitions(&BatchPlan { name: Some("named".into()), flags, ..BatchPlan::default() }).map(str::to_owned)
        };
        assert_eq!(partition(&["--qos=low"]).as_deref(), Some("named"));
        for flags in [&["-p", "x"][..], &["-px"], &["--partition", "x"], &["-p", "y", "--partition=x"]] {
            assert_eq!(partition(flags).as_deref(), Some("x"), "{flags:?}");
        }
    }
}
