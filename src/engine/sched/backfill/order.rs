//! The order of the queue.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::attempts::Job;
use crate::engine::model::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// Earliest submission first
    Arrival,
    /// Shortest request first
    Shortest,
    /// Least nodes × request first
    #[value(alias = "smallest")]
    SmallestArea,
    /// Most nodes × request first
    #[value(alias = "largest")]
    LargestArea,
}

/// The least rank goes first. No two queued jobs have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    size: i128,
    pub submitted: Time,
    tie: u64,
}

impl Order {
    pub(super) fn rank(self, job: &Job) -> Rank {
        let request = i128::from(job.request.0);
        let size = match self {
            Self::Arrival => 0,
            Self::Shortest => request,
            Self::SmallestArea => request * i128::from(job.width),
            Self::LargestArea => -request * i128::from(job.width),
        };
        Rank { size, submitted: job.submitted, tie: job.tie }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
