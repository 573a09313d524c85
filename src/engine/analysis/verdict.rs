//! What a check found, and why.

use std::fmt;

use serde::Serialize;

use super::unit::Unit;
use crate::engine::model::JobId;

/// A run's verdict is the greatest of its checks'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Unknown,
    Fail,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub limit: f64,
    pub value: Option<f64>,
    pub verdict: Verdict,
    /// Which jobs, steps or machines are meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Its name in words.
    #[serde(skip)]
    pub label: &'static str,
    #[serde(skip)]
    pub unit: Unit,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The check that it bears on. For one on delivery, the plan need not set that check.
    pub check: &'static str,
    pub cause: Cause,
    pub from_s: f64,
    pub to_s: f64,
    pub text: String,
    /// The first of those that it concerns, the worst first.
    pub jobs: Vec<JobId>,
    /// Whether the cause was tested by simulating again.
    pub simulated: bool,
    /// The simulations that helped.
    pub remedies: Vec<Remedy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Fault,
    Delivery,
    Capacity,
    PoolMaximum,
    Boot,
    Scaler,
    Surplus,
    Job,
    Environment,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Remedy {
    /// As `--set` takes them.
    pub set: Vec<String>,
    /// The kinds of fault that were left out, or one line of the workload.
    pub without: Vec<String>,
    /// The check's, in that simulation.
    pub value: Option<f64>,
    pub passes: bool,
    /// Other checks, which passed before and no longer do.
    pub breaks: Vec<&'static str>,
    /// 0.2 is 20% more. Of the node-seconds, where the plan has no price.
    pub cost_change: Option<f64>,
}

impl Cause {
    /// For a heading.
    pub fn label(self) -> &'static str {
        match self {
            Self::Fault => "Faults",
            Self::Delivery => "Delivery",
            Self::Capacity => "Too little capacity",
            Self::PoolMaximum => "The pool's maximum",
            Self::Boot => "Boot time",
            Self::Scaler => "The scaler's rule",
            Self::Surplus => "Too many workers",
            Self::Job => "The jobs themselves",
            Self::Environment => "The environment",
            Self::Unknown => "Cause unknown",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
