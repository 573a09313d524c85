//! What a check found.

use std::fmt;

use serde::Serialize;

use super::unit::Unit;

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

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
