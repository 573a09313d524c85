//! The cluster's nodes.

use anyhow::Result;

use super::listing::Listed;
use super::values::MIB;
use super::{listing, values};
use crate::engine::model::sorting::SharedSort;

/// Only this style of format has the allocated memory. The widths leave room for any host name.
pub(super) const FORMAT: &str =
    "--Format=NodeList:128,Partition:64,StateLong:32,CPUsState:32,CPUsLoad,Memory,AllocMem,FreeMem,Reason:100";

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub partitions: Vec<String>,
    /// Such as `idle`, `mixed` or `drained`, without Slurm's flag characters.
    pub state: String,
    /// Such as `*` (not responding) or `~` (powered down).
    pub flags: String,
    pub cpus: u32,
    pub cpus_allocated: u32,
    pub cpus_idle: u32,
    /// The load average, as of the controller's last ping.
    pub load: Option<f64>,
    /// Bytes, as are the next two.
    pub memory: Option<u64>,
    pub memory_allocated: Option<u64>,
    pub memory_free: Option<u64>,
    pub reason: String,
}

impl Node {
    /// The controller keeps the last load and free memory of a node that has gone silent or is powered down.
    pub fn is_reporting(&self) -> bool {
        !self.flags.contains(['*', '~'])
    }
}

/// Reads `sinfo --Node`, and lists each node once, by name, however many partitions it is in.
pub fn parse(text: &str) -> Result<Listed<Node>> {
    let mut listed = listing::parse(text, "CPUS(A/I/O/T)", "REASON", |row| {
        let counts: Option<Vec<u32>> = row.get(&["CPUS(A/I/O/T)"]).split('/').map(values::count).collect();
        let [cpus_allocated, cpus_idle, _, cpus] = counts?.try_into().ok()?;
        let memory = |heading| values::scaled(row.get(&[heading]), MIB);
        let state = row.get(&["STATE"]);
        let (state, flags) = state.split_at(state.trim_end_matches(|c: char| !c.is_alphabetic()).len());
        Some(Node {
            name: Some(row.get(&["NODELIST", "HOSTNAMES"])).filter(|name| !name.is_empty())?.to_owned(),
            partitions: vec![row.get(&["PARTITION"]).trim_end_matches('*').to_owned()],
            state: state.to_lowercase(),
            flags: flags.to_owned(),
            cpus,
            cpus_allocated,
            cpus_idle,
            load: row.get(&["CPU_LOAD"]).parse().ok().filter(|load| (0.0..1e6).contains(load)),
            memory: memory("MEMORY"),
            memory_allocated: memory("ALLOCMEM"),
            memory_free: memory("FREE_MEM"),
            reason: row.get(&["REASON"]).to_owned(),
        })
    })?;
    listed.rows.shared_sort_by(|a, b| a.name.cmp(&b.name));
    listed.rows.dedup_by(|again, node| {
        let same = again.name == node.name;
        if same {
            node.partitions.append(&mut again.partitions);
        }
        same
    });
    Ok(listed)
}
