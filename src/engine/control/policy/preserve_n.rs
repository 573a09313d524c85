//! Holds the pool at one size.

use serde::{Deserialize, Serialize};

use super::{Decision, Policy, Situation, Wake};
use crate::engine::model::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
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
    fn set_blind(&mut self, _is_blind: bool) -> bool {
        true
    }

    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        (Decision::Size(situation.target.unwrap_or(self.n)), Wake { at: Time::NEVER, on_load: false })
    }
}
