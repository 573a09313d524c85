//! Storm's user resource pools: guarantees, queues for each user, and eviction.

mod classic;
mod load;
mod nodes;
mod scored;
pub mod snapshot;
mod state;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

pub use load::{Load, Utilization};
use serde::{Deserialize, Serialize};
pub use state::{Eviction, Job, Pools, Reason};

use crate::spelling::suggestion;

/// Smaller numbers matter more.
pub const DEFAULT_PRIORITY: i64 = 29;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", try_from = "String")]
pub enum Strategy {
    #[default]
    Classic,
    Score,
    Fifo,
}

impl FromStr for Strategy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "classic" => Ok(Self::Classic),
            "score" => Ok(Self::Score),
            "fifo" => Ok(Self::Fifo),
            _ => {
                Err(format!("`{name}` is not classic, score or fifo{}", suggestion(name, ["classic", "score", "fifo"])))
            }
        }
    }
}

impl TryFrom<String> for Strategy {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
