//! Why things went wrong, in sentences that name the setting behind each.

mod delivery;

use serde::Serialize;

use super::History;
use crate::engine::model::JobId;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The check that it bears on, whether or not the plan sets that one.
    pub check: &'static str,
    pub cause: Cause,
    pub from_s: f64,
    pub to_s: f64,
    /// Whole sentences, which can stand alone.
    pub text: String,
    /// The first of those that it concerns, the worst first.
    pub jobs: Vec<JobId>,
    /// Whether the cause was tested by simulating again.
    pub simulated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Delivery,
}

impl Cause {
    /// For a heading.
    pub fn label(self) -> &'static str {
        match self {
            Self::Delivery => "Delivery",
        }
    }
}

/// The weightiest first.
pub(super) fn of(history: &History) -> Vec<Finding> {
    delivery::findings(history)
}
