//! Torque as a batch system.

use std::io::Write;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;
use tokio::sync::OnceCell;

use super::labels::{ArrayName, Tag};
use super::system::{Array, Attempt, BatchSystem, Dialect, Ending, Node, Phase, Request, Sighting, Site};
use crate::engine::model::Time;
use crate::engine::model::event::Outcome;
use crate::hpc::torque::client::{DEFAULT_HOME, Job, Log, Torque};
use crate::hpc::torque::record::judge_exit;
use crate::hpc::torque::{TorqueId, accounting};
use crate::import::logs;
use crate::import::logs::JobHistory;
use crate::plan::hpc::{BatchPlan, parse_zone};
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::remote::Shell;

const DIALECT: Dialect = Dialect {
    reserved_flags: &["-N", "-t", "-I", "-z"],
    index_variable: "PBS_ARRAYID",
    cluster_variable: "PBS_DEFAULT",
    has_log_files: true,
    wakes_nodes: false,
    without_nodes: Some(
        "Torque has no nodes, and while it has none pbs_sched deletes jobs that ask for `nodes`; \
         create one that never gets a mom, with `qmgr -c 'create node NAME'`",
    ),
    no_node_fits: &[],
};

pub struct TorqueSystem {
    pub(super) torque: Torque,
    plan: BatchPlan,
    zone: OnceCell<TimeZone>,
}

/// A day that no zone's logs of `since` precede.
pub(super) fn day_before(since: Time) -> Result<Date> {
    Ok(TimeZone::UTC.to_datetime(Timestamp::from_microsecond(since.0)?).date().yesterday()?)
}

impl TorqueSystem {
    pub fn new(plan: &BatchPlan, shell: Shell) -> Self {
        let torque = Torque { shell, env: plan.env.clone().into_iter().collect(), timeout: plan.timeout.duration() };
        let zone = OnceCell::new_with(plan.zone.as_deref().and_then(|zone| parse_zone(zone).ok()));
        Self { torque, plan: plan.clone(), zone }
    }

    pub(super) async fn zone(&self) -> Result<&TimeZone> {
        self.zone.get_or_try_init(|| self.torque.zone()).await
    }

    pub(super) fn folder(&self, log: Log) -> String {
        log.folder(self.plan.torque_home.as_deref().unwrap_or(DEFAULT_HOME))
    }

    /// The lines that hold any of `texts`. `None` if this user may not read the log.
    async fn search(&self, log: Log, since: Time, texts: &[String]) -> Result<Option<Vec<u8>>> {
        let folder = self.folder(log);
        let mut files = self.torque.log_files(&folder, day_before(since)?).await?;
        files.retain(|file| !file.ends_with(".gz"));
        if files.is_empty() {
            return Ok(None);
        }
        self.torque.search_logs(&folder, &files, texts).await.map(Some)
    }

    async fn read_histories(&self, log: Log, lines: &[u8]) -> Result<Vec<JobHistory>> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(lines)?;
        let read = if log == Log::Accounting { logs::read_accounting } else { logs::read_server_logs };
        match read(&[file.path().to_owned()], Some(self.zone().await?)) {
            // No line is about a job that can run.
            Err(error) if Exit::of(&error) == Exit::Input => Ok(Vec::new()),
            other => Ok(other?.jobs),
        }
    }

    async fn qmgr(&self, command: String) -> Result<()> {
        self.torque.command("qmgr", &["-c", &command]).await.map(drop)
    }
}

fn ending(job: &Job) -> Ending {
    let (outcome, failure) = match job.exit_status {
        Some(status) => judge_exit(status),
        None => (Outcome::Killed, None),
    };
    let failure = failure.or_else(|| (outcome != Outcome::Completed).then(|| "deleted".to_owned()));
    Ending { at: job.ended, outcome, exit_code: job.exit_status, failure }
}

fn sighting(job: Job) -> Option<Sighting> {
    let (phase, remark) = match job.state.as_str() {
        "Q" | "W" | "T" => (Phase::Waiting, None),
        "H" => (Phase::Waiting, Some("is held".to_owned())),
        "R" | "S" => (Phase::Running, None),
        "E" => (Phase::Unclear, None),
        "C" => (Phase::Ended(ending(&job)), None),
        other => (Phase::Unclear, Some(format!("is in the unknown state `{other}`"))),
    };
    // A job that was queued again keeps the start of its last attempt.
    let start = job.started.filter(|_| phase == Phase::Running || (job.state == "C" && job.exit_status.is_some()));
    let attempt = start.map(|start| Attempt { serial: job.starts.max(1), start, node: job.node });
    let (number, index) = (job.id.number, job.id.index().unwrap_or(0));
    Some(Sighting { array: ArrayName::parse(&job.name)?, number, index, phase, attempt, remark })
}

fn past_sightings(array: &Array, index: u32, job: JobHistory) -> Vec<Sighting> {
    let sighting = |phase, attempt| Sighting {
        array: array.name.clone(),
        number: array.number,
        index,
        phase,
        attempt,
        remark: None,
    };
    let attempts = job.attempts.into_iter().zip(1..).filter_map(|(past, serial)| {
        let start = past.start.or(past.end.map(|(at, _)| at))?;
        let ending = |(at, outcome)| Ending { at: Some(at), outcome, exit_code: past.exit_code, failure: None };
        let node = past.worker.as_ref().map(ToString::to_string);
        Some(sighting(past.end.map(ending).map_or(Phase::Running, Phase::Ended), Some(Attempt { serial, start, node })))
    });
    let mut sightings: Vec<Sighting> = attempts.collect();
    if let Some((at, cause)) = job.failure {
        match sightings.last_mut() {
            Some(Sighting { phase: Phase::Ended(last), .. }) => last.failure = Some(cause),
            _ => {
                let ending = Ending { at: Some(at), outcome: Outcome::Killed, exit_code: None, failure: Some(cause) };
                sightings.push(sighting(Phase::Ended(ending), None));
            }
        }
    }
    sightings
}

#[async_trait(?Send)]
impl BatchSystem for TorqueSystem {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    async fn survey(&self) -> Result<(Option<u32>, bool)> {
        self.torque.command("qstat", &["-t", "-x"]).await?;
        let (mut has_history, since) = (false, day_before(clock::now())?);
        for log in Log::ALL {
            has_history |= !self.torque.log_files(&self.folder(log), since).await?.is_empty();
        }
        // A site may keep qmgr from its users.
        Ok((self.torque.array_limit().await.ok().flatten(), has_history))
    }

    async fn identity(&self) -> Result<String> {
        self.torque.chosen_server().await
    }

    async fn check_destination(&self) -> Result<()> {
        match self.plan.last_flag(&["-q"]).or(self.plan.name.as_deref()) {
            Some(name) if self.torque.lacks_queue(name).await? => {
                bail!("Unknown queue `{name}`; `qstat -Q` lists them")
            }
            _ => Ok(()),
        }
    }

    async fn submit(&self, request: &Request<'_>) -> Result<(u64, String)> {
        let options = [
            ("-N", Some(request.name.to_string())),
            ("-t", (request.count > 1).then(|| format!("0-{}", request.count - 1))),
            ("-l", request.time_limit.map(|limit| format!("walltime={}", limit.seconds().ceil()))),
            ("-q", self.plan.name.clone()),
            ("-A", self.plan.account.clone()),
        ];
        let mut args = vec!["-S", "/bin/sh", "-r", "y", "-m", "n", "-j", "oe", "-o", "/dev/null"];
        args.extend(options.iter().filter_map(|(flag, value)| Some([*flag, value.as_deref()?])).flatten());
        args.extend(self.plan.flags.iter().map(String::as_str));
        self.torque.qsub(&args, request.script).await.map(|(id, warnings)| (id.number, warnings))
    }

    async fn jobs(&self, _site: &Site, run: &str) -> Result<Vec<Sighting>> {
        Ok(self.torque.jobs(&ArrayName::prefix(run)).await?.into_iter().filter_map(sighting).collect())
    }

    async fn history(&self, arrays: &[Array], since: Time) -> Result<Vec<Sighting>> {
        let id_starts = |array: &Array| ['.', '[', ';'].map(|next| format!(";{}{next}", array.number));
        let texts: Vec<String> = arrays.iter().flat_map(id_starts).collect();
        let arrays: FxHashMap<u64, &Array> = arrays.iter().map(|array| (array.number, array)).collect();
        for log in Log::ALL {
            let Some(lines) = self.search(log, since, &texts).await? else { continue };
            // Of the jobs that have had one id, the last is this run's.
            let mut jobs = std::collections::BTreeMap::new();
            for job in self.read_histories(log, &lines).await? {
                let index = job.label.as_deref().and_then(TorqueId::parse).and_then(TorqueId::index).unwrap_or(0);
                jobs.insert((job.number, index), job);
            }
            let past = jobs
                .into_iter()
                .filter_map(|((number, index), job)| Some(past_sightings(arrays.get(&number)?, index, job)));
            return Ok(past.flatten().collect());
        }
        Ok(Vec::new())
    }

    async fn find_in_history(&self, name: &ArrayName, since: Time) -> Result<Option<u64>> {
        let texts = [format!(" jobname={name} "), format!(" jobname={name}-")];
        let lines = self.search(Log::Accounting, since, &texts).await?.unwrap_or_default();
        let lines = String::from_utf8_lossy(&lines);
        Ok(lines.lines().find_map(|line| Some(accounting::parse(line).ok()?.record?.id.number)))
    }

    async fn cancel(&self, arrays: &[Array]) -> Result<()> {
        let id = |array: &Array| format!("{}{}", array.number, if array.count > 1 { "[]" } else { "" });
        let ids: Vec<String> = arrays.iter().map(id).collect();
        self.torque.command("qdel", &ids.iter().map(String::as_str).collect::<Vec<_>>()).await.map(drop)
    }

    async fn nodes(&self) -> Result<Vec<Node>> {
        let nodes = self.torque.nodes().await?.into_iter().map(|node| {
            let is = |wanted: &str| node.states.iter().any(|state| state.contains(wanted));
            Node {
                responds: !is("down") && !is("unknown"),
                closed: is("offline"),
                busy: !node.jobs.is_empty(),
                alive_at: node.reported,
                in_queue: true,
                tag: Tag::parse(&node.note),
                name: node.name,
                host: None,
            }
        });
        Ok(nodes.collect())
    }

    fn daemon(&self, _made: bool, _slots: u32) -> String {
        // With -q a mom forgets the jobs of the one before it.
        "PATH=$PATH:/usr/sbin:/usr/local/sbin exec pbs_mom -D -q".to_owned()
    }

    async fn tag_node(&self, node: &str, tag: &Tag) -> Result<bool> {
        let exists = self.torque.nodes().await?.iter().any(|listed| listed.name == node);
        if exists {
            self.torque.command("pbsnodes", &["-N", &tag.to_string(), node]).await?;
        }
        Ok(exists)
    }

    async fn make_node(&self, node: &str, slots: u32) -> Result<()> {
        self.qmgr(format!("create node {node} np={slots}")).await
    }

    async fn open_node(&self, node: &str) -> Result<()> {
        self.torque.command("pbsnodes", &["-c", node]).await.map(drop)
    }

    async fn close_node(&self, node: &str) -> Result<()> {
        self.torque.command("pbsnodes", &["-o", node]).await.map(drop)
    }

    /// Torque leaves a dead node's jobs running for ever, and without `-f` asks the dead mom for permission.
    async fn evict_node(&self, node: &str) -> Result<()> {
        let look =
            async || -> Result<_> { Ok(self.torque.nodes().await?.into_iter().find(|listed| listed.name == node)) };
        let jobs_there = async || -> Result<Vec<String>> {
            Ok(look().await?.into_iter().flat_map(|listed| listed.jobs).map(|id| id.to_string()).collect())
        };
        // A new node is offline until its mom has reported, and Torque refuses to change its state before that.
        if look().await?.is_some_and(|listed| !listed.states.iter().any(|state| state == "offline")) {
            self.close_node(node).await?;
        }
        let jobs = jobs_there().await?;
        if jobs.is_empty() {
            return Ok(());
        }
        let args: Vec<&str> = ["-f"].into_iter().chain(jobs.iter().map(String::as_str)).collect();
        match self.torque.command("qrerun", &args).await {
            Err(error) if !jobs_there().await?.is_empty() => Err(error).context("cannot rerun a dead node's jobs"),
            _ => Ok(()),
        }
    }

    async fn delete_node(&self, node: &str) -> Result<()> {
        self.qmgr(format!("delete node {node}")).await
    }
}
