//! Reads the YAML file of nodes, users and jobs that `schedule --cluster` and `pools` take.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use crate::engine::model::Span;
use crate::engine::model::cluster::NO_USER;
use crate::engine::model::resources::{CPU, MEMORY, Resources, Scalar, check_role, is_within};
use crate::engine::model::trace::Trace;
use crate::engine::model::wording::suggestion;
use crate::engine::sched::sharing::guarantees::{Load, Strategy};
use crate::engine::sched::sharing::{Hold, NodeGroup, Setup, User};
use crate::plan::yaml::Document;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;

const LIMIT_MIB: u64 = 16;
const WEIGHTS: std::ops::RangeInclusive<f64> = 1e-6..=1e6;

pub struct ClusterFile {
    pub setup: Setup,
    pub jobs: Vec<JobEntry>,
    admits_anyone: bool,
    document: Document,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a cluster's `nodes` and `users`")]
struct Entries {
    /// `Document` has checked it.
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(default)]
    strategy: Strategy,
    #[serde(default)]
    hold: Hold,
    nodes: Vec<NodeEntry>,
    #[serde(default)]
    users: BTreeMap<Name, Option<UserEntry>>,
    other_users: Option<UserEntry>,
    #[serde(default)]
    groups: BTreeMap<Name, GroupEntry>,
    #[serde(default, deserialize_with = "stated")]
    task: Option<TaskEntry>,
    #[serde(default)]
    jobs: Vec<JobEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "nodes such as {count: 4, cpu: 100, memory: 1000}")]
struct NodeEntry {
    #[serde(default, deserialize_with = "stated")]
    count: Option<u32>,
    #[serde(default, alias = "cpus")]
    cpu: f64,
    #[serde(default, alias = "mem")]
    memory: f64,
    #[serde(default)]
    resources: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a request such as {cpu: 100, memory: 1000}")]
struct TaskEntry {
    #[serde(default, alias = "cpus")]
    cpu: f64,
    #[serde(default, alias = "mem")]
    memory: f64,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a user's settings, such as {weight: 2, cpu: 200, memory: 2000} or {}")]
struct UserEntry {
    #[serde(default, deserialize_with = "stated")]
    weight: Option<f64>,
    #[serde(default, deserialize_with = "stated")]
    group: Option<Name>,
    #[serde(default, alias = "cpus", deserialize_with = "stated")]
    cpu: Option<f64>,
    #[serde(default, alias = "mem", deserialize_with = "stated")]
    memory: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a group's settings, such as {weight: 2}")]
struct GroupEntry {
    #[serde(default, deserialize_with = "stated")]
    weight: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a job such as {id: a1, user: a, cpu: 100, memory: 1000}")]
pub struct JobEntry {
    pub id: Name,
    pub user: Name,
    #[serde(default, deserialize_with = "stated")]
    pub priority: Option<i64>,
    #[serde(default)]
    pub uptime: Span,
    #[serde(default, deserialize_with = "stated")]
    pub tasks: Option<u32>,
    #[serde(default, alias = "cpus", deserialize_with = "stated")]
    pub cpu: Option<f64>,
    #[serde(default, alias = "mem", deserialize_with = "stated")]
    pub memory: Option<f64>,
    #[serde(default)]
    pub running: bool,
    #[serde(default)]
    pub nodes: Vec<usize>,
}

/// A key without a value is a mistake, and must not mean the default. A user without one just has no settings.
fn stated<'de, T: Deserialize<'de>, D: Deserializer<'de>>(value: D) -> Result<Option<T>, D::Error> {
    let empty = || serde::de::Error::custom("the value is empty; give it one, or remove the key");
    Option::deserialize(value)?.map(Some).ok_or_else(empty)
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.trim().is_empty() { Err("the name is empty") } else { Ok(Self(name.trim().to_owned())) }
    }
}

impl ClusterFile {
    pub fn read(path: &Path) -> Result<Self> {
        let text = textfile::read(path, LIMIT_MIB)?;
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

    pub fn admit(&self, user: &str) -> Result<(), String> {
        if self.admits_anyone || self.setup.users.contains_key(user) {
            return Ok(());
        }
        if user == NO_USER {
            return Err("some jobs name no user; add `other_users: {}` to admit them".into());
        }
        let fix = suggestion(user, self.setup.users.keys().map(String::as_str));
        Err(format!("unknown user `{user}`: list them under `users`, or add `other_users: {{}}` to admit anyone{fix}"))
    }

    pub fn error(&self, path: &str, cause: impl Display) -> anyhow::Error {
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
