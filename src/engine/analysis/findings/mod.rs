//! Why things went wrong, in sentences that name the setting behind each.

mod delivery;

use serde::Serialize;

use super::History;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// The check that it bears on, whether or not the plan sets that one.
    pub check: &'static str,
    pub cause: Cause,
    pub from_s: f64,
    pub to_s: f64,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Delivery,
}

/// The weightiest first.
pub(super) fn of(history: &History) -> Vec<Finding> {
    delivery::findings(history)
}
