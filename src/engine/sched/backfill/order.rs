//! The order of the queue.
//!
//! Ties go to the earlier submission. Then `fcfs`, `easy` and `conservative` take the earlier line of the file, and the
//! other schedulers the lower id.

use serde::{Deserialize, Serialize};

use super::attempts::Job;
use crate::engine::model::Time;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// Earliest submission first
    Arrival,
    /// Shortest request first
    Shortest,
    /// Least nodes × request first
    #[strum(to_string = "smallest-area", serialize = "smallest")]
    SmallestArea,
    /// Most nodes × request first
    #[strum(to_string = "largest-area", serialize = "largest")]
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
