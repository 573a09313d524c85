//! The fixed cluster of a scheduled run, and what its users are entitled to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Scalar resources by name, such as `cpu` and `memory`.
pub type Amounts = BTreeMap<String, f64>;

/// The resource that guarantees and shares count in when jobs take whole nodes.
pub const NODES: &str = "nodes";
/// Owns the jobs that name no user.
pub const NO_USER: &str = "(no user)";
/// Of a user or a role, in bytes. Each `/` in one nests it a level deeper.
pub const LONGEST_NAME: usize = 256;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub nodes: u32,
    #[serde(default)]
    pub unit: Unit,
    /// The part of the trace's work that is in jobs too wide for this cluster.
    #[serde(default)]
    pub dropped_work: f64,
    /// Totals over all nodes; empty when jobs take whole nodes.
    #[serde(default)]
    pub capacity: Amounts,
    #[serde(default)]
    pub users: BTreeMap<String, Entitlement>,
}

/// What a cluster's size and its jobs' widths count. Schedulers call either a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[default]
    Nodes,
    Cpus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entitlement {
    pub weight: f64,
    pub guarantee: Amounts,
}

impl Cluster {
    pub fn of(nodes: u32, unit: Unit) -> Self {
        Self { nodes, unit, ..Self::default() }
    }
}

impl Unit {
    pub fn plural(self) -> &'static str {
        match self {
            Self::Nodes => "nodes",
            Self::Cpus => "CPUs",
        }
    }

    /// "1 node", "64 CPUs".
    pub fn count(self, count: u32) -> String {
        format!("{count} {}", if count == 1 { self.plural().trim_end_matches('s') } else { self.plural() })
    }
}
