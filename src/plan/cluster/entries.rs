//! The keys of a cluster file.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::engine::model::Span;
use crate::engine::sched::sharing::Hold;
use crate::engine::sched::sharing::guarantees::Strategy;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a cluster's `nodes` and `users`")]
pub struct Entries {
    /// `Document` has checked it.
    #[serde(rename = "format")]
    _format: Option<u32>,
    #[serde(default)]
    pub strategy: Strategy,
    #[serde(default)]
    pub hold: Hold,
    pub nodes: Vec<NodeEntry>,
    #[serde(default)]
    pub users: BTreeMap<Name, Option<UserEntry>>,
    pub other_users: Option<UserEntry>,
    #[serde(default)]
    pub groups: BTreeMap<Name, GroupEntry>,
    #[serde(default, deserialize_with = "stated")]
    pub task: Option<TaskEntry>,
    #[serde(default)]
    pub jobs: Vec<JobEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "nodes such as {count: 4, cpu: 100, memory: 1000}")]
pub struct NodeEntry {
    #[serde(default, deserialize_with = "stated")]
    pub count: Option<u32>,
    #[serde(default, alias = "cpus")]
    pub cpu: f64,
    #[serde(default, alias = "mem")]
    pub memory: f64,
    #[serde(default)]
    pub resources: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a request such as {cpu: 100, memory: 1000}")]
pub struct TaskEntry {
    #[serde(default, alias = "cpus")]
    pub cpu: f64,
    #[serde(default, alias = "mem")]
    pub memory: f64,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a user's settings, such as {weight: 2, cpu: 200, memory: 2000} or {}")]
pub struct UserEntry {
    #[serde(default, deserialize_with = "stated")]
    pub weight: Option<f64>,
    #[serde(default, deserialize_with = "stated")]
    pub group: Option<Name>,
    #[serde(default, alias = "cpus", deserialize_with = "stated")]
    pub cpu: Option<f64>,
    #[serde(default, alias = "mem", deserialize_with = "stated")]
    pub memory: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a group's settings, such as {weight: 2}")]
pub struct GroupEntry {
    #[serde(default, deserialize_with = "stated")]
    pub weight: Option<f64>,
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
