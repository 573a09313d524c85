//! `--set`: a what-if on the configuration or the accounting database.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Result;

use super::document::{Entry, KEYS, MOST_NODES, NODE_KEYS, PARTITION_KEYS, check_key};
use super::fields::{Place, Value};
use super::scheduling::PARAMETERS;
use super::{Site, accounts};
use crate::engine::model::wording::suggestion;

const SUBJECTS: &str = "node, partition, account, user or qos";

/// `KEY=VALUE`, or `SUBJECT.NAME.KEY=VALUE`.
#[derive(Clone, Debug)]
pub struct Change(Arc<str>);

impl FromStr for Change {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_pair = text.split_once('=').is_some_and(|(key, _)| !key.trim().is_empty());
        is_pair.then(|| Self(text.into())).ok_or("write KEY=VALUE, such as bf_window=2880 or partition.gpu.MaxTime=1-0")
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl Change {
    pub fn limits_submissions(&self) -> bool {
        self.0.split('=').next().is_some_and(|key| key.to_lowercase().contains("submit"))
    }
}

impl Site {
    pub fn changed<'a>(&self, changes: impl IntoIterator<Item = &'a Change>) -> Result<Self> {
        let mut site = self.clone();
        changes.into_iter().try_for_each(|change| site.change(change)).map(|()| site)
    }

    /// Those of `changes` without which the twin would be the same.
    pub fn idle<'a>(&self, changes: &'a [Change]) -> Vec<&'a Change> {
        let config = |changes: Vec<&Change>| Some(self.changed(changes).ok()?.config().ok()?.0);
        let with_all = config(changes.iter().collect());
        let is_idle = |change: &&Change| config(changes.iter().filter(|it| it.0 != change.0).collect()) == with_all;
        changes.iter().filter(is_idle).collect()
    }

    fn change(&mut self, change: &Change) -> Result<()> {
        let (path, text) = change.0.split_once('=').unwrap_or_default();
        let (target, key) = path.trim().rsplit_once('.').unwrap_or(("", path.trim()));
        let value = Place::Change(change.0.clone()).value(key, text.trim());
        let (subject, name) = target.split_once('.').unwrap_or((target, ""));
        match subject.to_lowercase().as_str() {
            "" if PARAMETERS.split_whitespace().any(|known| value.is(known)) => self.change_parameter(value),
            "" if ["NodeName", "PartitionName", "NodeSet", "DownNodes"].iter().any(|key| value.is(key)) => {
                return Err(value.place.error("write node.NAMES.KEY=VALUE or partition.NAME.KEY=VALUE"));
            }
            "" => {
                let of = "slurm.conf, or one of the SchedulerParameters that the twin models";
                check_key(&value, &format!("{KEYS} {PARAMETERS}"), of)?;
                self.document.settings.set(value);
            }
            "schedulerparameters" => self.change_parameter(value),
            "node" if !name.is_empty() => self.change_nodes(name, value)?,
            "partition" if !name.is_empty() => self.change_partition(name, value)?,
            subject @ ("account" | "user" | "qos") if !name.is_empty() => {
                let has_it = |partition: &Entry| partition.fields.text("QOS").eq_ignore_ascii_case(name);
                if subject == "qos" && self.document.partitions.iter().any(has_it) {
                    self.accounts.add_qos(name);
                }
                accounts::change(&mut self.accounts, subject, name, &value)?;
            }
            _ => return Err(value.place.error(format!("write KEY=VALUE, or SUBJECT.NAME.KEY=VALUE for a {SUBJECTS}"))),
        }
        Ok(())
    }

    /// The others stay. Slurm takes the first that it finds.
    fn change_parameter(&mut self, value: Value) {
        let list = format!("{}={},{}", value.key, value.text, self.document.settings.text("SchedulerParameters"));
        self.document.settings.set(value.place.value("SchedulerParameters", &list));
    }

    fn change_nodes(&mut self, names: &str, value: Value) -> Result<()> {
        let document = &mut self.document;
        let unknown =
            |name: &str| value.place.error(format!("there is no node {name}; node.NAMES.Like=NODE adds nodes"));
        check_key(&value, &format!("{NODE_KEYS} Like"), "a node")?;
        let names = match names {
            "ALL" => document.nodes.keys().cloned().collect(),
            names => value.place.value("node", names).hosts()?,
        };
        for name in names {
            if value.is("Like") {
                let original = document.nodes.get(&value.text).ok_or_else(|| unknown(&value.text))?.clone();
                if document.nodes.insert(name.clone(), original).is_some() {
                    return Err(value.place.error(format!("there is a node {name} already")));
                } else if document.nodes.len() > MOST_NODES {
                    return Err(value.place.error(format!("there are more than the limit of {MOST_NODES} nodes")));
                }
                document.copies.push((name, value.text.clone()));
                continue;
            }
            let fields = &mut Arc::make_mut(document.nodes.get_mut(&name).ok_or_else(|| unknown(&name))?).fields;
            // The count of CPUs and the layout must agree, so the one that is not given follows.
            let layout = ["Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket"];
            if value.is("CPUs") || value.is("Procs") {
                layout.iter().for_each(|key| fields.remove(key));
            } else if layout.iter().any(|key| value.is(key)) {
                fields.remove("CPUs");
            }
            fields.set(value.clone());
        }
        Ok(())
    }

    fn change_partition(&mut self, name: &str, value: Value) -> Result<()> {
        check_key(&value, PARTITION_KEYS, "a partition")?;
        let partitions = &mut self.document.partitions;
        let Some(Entry { fields, .. }) = partitions.iter_mut().find(|entry| entry.name == name) else {
            let hint = suggestion(name, partitions.iter().map(|entry| entry.name.as_str()));
            return Err(value.place.error(format!("there is no partition {name}{hint}")));
        };
        if value.is("Priority") {
            ["PriorityTier", "PriorityJobFactor"].iter().for_each(|key| fields.remove(key));
        }
        fields.set(value);
        Ok(())
    }
}
