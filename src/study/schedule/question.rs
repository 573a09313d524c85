//! What a replay is asked: which jobs, on what machine, under which scheduler.

use std::path::PathBuf;

use super::limits::Limits;
use crate::engine::model::cluster::Unit;
use crate::engine::sched::backfill::{Order, Scheduler, Simultaneous};
use crate::engine::sched::sharing::guarantees::Strategy;
use crate::engine::sched::sharing::{Hold, Sharer};
use crate::engine::workload::generator::load_factor::LoadFactor;
use crate::import::trace::Options;

/// A scheduler of any family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Backfill(Scheduler),
    Sharing(Sharer),
}

/// What is absent comes from the trace, the cluster file or the scheduler's defaults.
pub struct Question {
    /// The file or the run, as messages name it.
    pub source: String,
    /// The same without its folder, for the run's label.
    pub title: String,
    /// The file's format and dates. The other options follow from this question.
    pub reading: Options,
    pub load_factor: Option<LoadFactor>,
    pub narrow: bool,
    pub limits: Limits,

    pub size: Option<u32>,
    pub unit: Unit,
    pub cluster: Option<PathBuf>,

    pub scheduler: Choice,
    pub order: Option<Order>,
    pub simultaneous: Option<Simultaneous>,
    pub batch_size: Option<usize>,
    pub strategy: Option<Strategy>,
    pub hold: Option<Hold>,
}

impl Question {
    pub fn takes_whole_nodes(&self) -> bool {
        matches!(self.scheduler, Choice::Backfill(_)) || self.cluster.is_none()
    }
}
