//! The fixed cluster of a scheduled run, and what its users are entitled to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Scalar resources by name, such as `cpu` and `memory`.
pub type Amounts = BTreeMap<String, f64>;

/// The resource that guarantees and shares count in when jobs take whole nodes.
pub const NODES: &str = "nodes";
/// Owns the jobs that name no user.
pub const NO_USER: &str = "(no user)";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub nodes: u32,
    /// Totals over all nodes; empty when jobs take whole nodes.
    #[serde(default)]
    pub capacity: Amounts,
    #[serde(default)]
    pub users: BTreeMap<String, Entitlement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entitlement {
    pub weight: f64,
    pub guarantee: Amounts,
}
