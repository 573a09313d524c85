//! Holds the pool at one size.

use serde::Deserialize;

use super::{Decision, Policy, Situation};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PreserveN {
    pub n: u32,
}

impl Default for PreserveN {
    fn default() -> Self {
        Self { n: 4 }
    }
}

impl Policy for PreserveN {
    fn decide(&mut self, situation: &Situation<'_>) -> Decision {
        Decision::Size(situation.target.unwrap_or(self.n))
    }
}
