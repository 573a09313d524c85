//! Reads the YAML file of nodes, users and jobs that `schedule --cluster` and `pools` take.

mod entries;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use anyhow::Result;

use self::entries::{Entries, JobEntry, Name, NodeEntry, TaskEntry, UserEntry};
use crate::engine::model::Time;
use crate::engine::model::cluster::NO_USER;
use crate::engine::model::resources::{CPU, MEMORY, Resources, Scalar, check_role, is_within};
use crate::engine::model::trace::Trace;
use crate::engine::model::wording::suggestion;
use crate::engine::sched::sharing::guarantees::snapshot::NamedJob;
use crate::engine::sched::sharing::guarantees::{DEFAULT_PRIORITY, Job, Load};
use crate::engine::sched::sharing::{NodeGroup, Setup, User};
use crate::plan::yaml::Document;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;

const LIMIT_MIB: u64 = 16;
const WEIGHTS: std::ops::RangeInclusive<f64> = 1e-6..=1e6;
/// What Storm gives an executor that asks for nothing.
const DEFAULT_TASK: Load = Load { cpu: Scalar::units(10), memory: Scalar::units(128) };

pub struct ClusterFile {
    pub setup: Setup,
    jobs: Vec<JobEntry>,
    admits_anyone: bool,
    document: Document,
}

impl ClusterFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = textfile::read(path, LIMIT_MIB)?;
        let starts = |line: &str, key: &str| line.trim_start().to_lowercase().starts_with(key);
        if text.lines().any(|line| ["nodename=", "partitionname=", "clustername="].iter().any(|key| starts(line, key)))
        {
            let name = textfile::name(path);
            return Err(Exit::Input.because(format!(
                "{name} is Slurm's configuration, and no cluster file; replay it with `schedule --scheduler slurm \
                 --slurm-conf {name}`"
            )));
        }
        Document::parse(&text, &textfile::name(path)).and_then(Self::of).or_exit(Exit::Input)
    }

    fn of(document: Document) -> Result<Self> {
        let entries: Entries = document.read(&[])?;
        let mut setup = Setup::new(read_nodes(&document, &entries.nodes)?);
        setup.strategy = entries.strategy;
        setup.hold = entries.hold;
        for (Name(name), entry) in &entries.users {
            let user = read_user(&document, &format!("users.{name}"), entry.as_ref().unwrap_or(&UserEntry::default()))?;
            setup.users.insert(name.clone(), user);
        }
        if let Some(entry) = &entries.other_users {
            setup.other_users = read_user(&document, "other_users", entry)?;
        }
        for (Name(name), entry) in &entries.groups {
            let path = format!("groups.{name}");
            let groups = || setup.users.values().chain([&setup.other_users]).filter_map(|user| user.group.as_deref());
            if !groups().any(|group| is_within(group, name)) {
                return Err(document.error(&path, format!("no user is in this group{}", suggestion(name, groups()))));
            }
            setup.group_weights.insert(name.clone(), read_weight(&document, &path, entry.weight)?);
        }
        if let Some(TaskEntry { cpu, memory }) = entries.task {
            setup.task = Some(read_load(&document, "task", "", cpu, memory)?.resources());
        }
        let admits_anyone = entries.users.is_empty() || entries.other_users.is_some();
        let file = Self { setup, jobs: entries.jobs, admits_anyone, document };
        file.check_reservations().map(|()| file)
    }

    /// A misspelt role would leave its resources idle without a word.
    fn check_reservations(&self) -> Result<()> {
        let roles: Vec<String> = self.setup.users.iter().map(|(name, user)| user.role(name)).collect();
        for (index, group) in self.setup.nodes.iter().enumerate().filter(|_| !self.admits_anyone) {
            if let Some(owner) =
                group.resources.reservations().find(|owner| !roles.iter().any(|role| is_within(role, owner)))
            {
                let fix = suggestion(owner, roles.iter().map(String::as_str));
                let cause = format!("the reservation is for `{owner}`, which is no user's role or group{fix}");
                return Err(self.error(&format!("nodes.{index}.resources"), cause));
            }
        }
        Ok(())
    }

    /// Refuses a trace with users whom the file does not admit.
    pub fn setup_for(self, trace: &Trace) -> Result<Setup> {
        for user in Setup::users_of(trace) {
            self.admit(user)
                .map_err(|cause| self.error("users", format!("in the trace, {cause}")))
                .or_exit(Exit::Input)?;
        }
        Ok(self.setup)
    }

    fn admit(&self, user: &str) -> Result<(), String> {
        if self.admits_anyone || self.setup.users.contains_key(user) {
            return Ok(());
        }
        if user == NO_USER {
            return Err("some jobs name no user; add `other_users: {}` to admit them".into());
        }
        let fix = suggestion(user, self.setup.users.keys().map(String::as_str));
        Err(format!("unknown user `{user}`: list them under `users`, or add `other_users: {{}}` to admit anyone{fix}"))
    }

    /// Those who are listed or have a job, in order of name.
    pub fn users(&self) -> Vec<String> {
        let users: BTreeSet<&String> = self.jobs.iter().map(|job| &job.user.0).chain(self.setup.users.keys()).collect();
        users.into_iter().cloned().collect()
    }

    /// The running and waiting jobs. Each `user` is an index into `users()`.
    pub fn jobs(&self) -> Result<Vec<NamedJob>> {
        let (users, mut ids) = (self.users(), BTreeSet::new());
        let jobs = self.jobs.iter().enumerate().map(|(index, entry)| {
            let Name(id) = &entry.id;
            if !ids.insert(id) {
                return Err(self.error(&format!("jobs.{index}.id"), format!("`{id}` is the id of an earlier job")));
            }
            self.read_job(index, entry, &users)
        });
        jobs.collect()
    }

    fn read_job(&self, index: usize, entry: &JobEntry, users: &[String]) -> Result<NamedJob> {
        let error = |key: &str, cause: String| self.error(&format!("jobs.{index}.{key}"), cause);
        self.admit(&entry.user.0).map_err(|cause| error("user", cause))?;
        let defaults = self.setup.task.as_ref().map_or(DEFAULT_TASK, Load::of);
        let amount = |key, amount: Option<f64>, default| {
            amount.map_or(Ok(default), Scalar::new).map_err(|cause| error(key, cause))
        };
        let task = Load {
            cpu: amount("cpu", entry.cpu, defaults.cpu)?,
            memory: amount("memory", entry.memory, defaults.memory)?,
        };
        let (tasks, node_count) = (entry.tasks.unwrap_or(1), self.setup.node_count() as usize);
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

    /// Points at the entry of one of `jobs()`.
    pub fn job_error(&self, id: &str, cause: impl Display) -> anyhow::Error {
        let index = self.jobs.iter().take_while(|entry| entry.id.0 != id).count();
        self.error(&format!("jobs.{index}"), cause)
    }

    fn error(&self, path: &str, cause: impl Display) -> anyhow::Error {
        self.document.error(path, cause)
    }
}

fn read_load(document: &Document, path: &str, what: &str, cpu: f64, memory: f64) -> Result<Load> {
    let amount = |key, amount| {
        Scalar::new(amount).map_err(|cause| document.error(&format!("{path}.{key}"), format!("{what}{cause}")))
    };
    Ok(Load { cpu: amount(CPU, cpu)?, memory: amount(MEMORY, memory)? })
}

fn read_nodes(document: &Document, entries: &[NodeEntry]) -> Result<Vec<NodeGroup>> {
    let mut groups = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        let path = format!("nodes.{index}");
        let error = |cause: String| document.error(&format!("{path}.resources"), cause);
        let listed: Resources = entry.resources.parse().map_err(error)?;
        let resources = read_load(document, &path, "", entry.cpu, entry.memory)?.resources().plus(&listed);
        for (name, _) in resources.scalars() {
            Scalar::new(resources.scalar(name).value())
                .map_err(|cause| error(format!("the total {name} of {cause}")))?;
        }
        if Load::of(&resources) == Load::default() {
            return Err(document.error(&path, "a node needs some cpu or memory"));
        }
        groups.push(NodeGroup { count: entry.count.unwrap_or(1), resources });
    }
    let count: u64 = groups.iter().map(|group| u64::from(group.count)).sum();
    if !(1..=Setup::MOST_NODES.into()).contains(&count) {
        return Err(document.error("nodes", format!("a cluster has 1 to {} nodes, not {count}", Setup::MOST_NODES)));
    }
    groups.retain(|group| group.count > 0);
    Ok(groups)
}

fn read_weight(document: &Document, path: &str, weight: Option<f64>) -> Result<f64> {
    match weight.unwrap_or(1.0) {
        weight if WEIGHTS.contains(&weight) => Ok(weight),
        weight => {
            let cause = format!("a weight is positive, from {} to {}, not {weight}", WEIGHTS.start(), WEIGHTS.end());
            Err(document.error(&format!("{path}.weight"), cause))
        }
    }
}

fn read_user(document: &Document, path: &str, entry: &UserEntry) -> Result<User> {
    let group = entry.group.as_ref().map(|Name(group)| group.clone());
    group.as_deref().map_or(Ok(()), check_role).map_err(|cause| document.error(&format!("{path}.group"), cause))?;
    let (cpu, memory) = (entry.cpu.unwrap_or(0.0), entry.memory.unwrap_or(0.0));
    let guarantee = read_load(document, path, "the guarantee ", cpu, memory)?;
    Ok(User { weight: read_weight(document, path, entry.weight)?, group, guarantee })
}
