//! The time limits that a trace's jobs ask for in a replay.

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::engine::model::distribution::Distribution;
use crate::engine::model::trace::Trace;
use crate::engine::model::wording::counted;
use crate::engine::sched::backfill::requests::DEFAULT_STEPS;
use crate::engine::sched::backfill::strategy::{DEFAULT_MARGIN, Strategy, Tuning};

pub struct Limits {
    /// If absent, a job that states no limit asks for its run time.
    pub requests: Option<Requests>,
    pub resubmit_factor: Option<f64>,
    /// Of the walltimes of the jobs that state none.
    pub distribution: Option<Distribution>,
    pub margin: Option<Distribution>,
    pub seed: u64,
}

#[derive(Clone, PartialEq)]
pub enum Requests {
    /// The jobs that state none are dropped.
    Stated,
    Replaced(Strategy),
}

impl Limits {
    pub fn strategy(&self) -> Option<&Strategy> {
        if let Some(Requests::Replaced(strategy)) = &self.requests { Some(strategy) } else { None }
    }

    pub(super) fn apply(&self, trace: &mut Trace) {
        if let Some(distribution) = self.distribution {
            for job in &mut trace.jobs {
                job.extra.get_or_insert_default().distribution.get_or_insert(distribution);
            }
        }
        let Some(strategy) = self.strategy() else { return };
        let tuning = Tuning { steps: DEFAULT_STEPS, margin: self.margin.unwrap_or(DEFAULT_MARGIN) };
        let learned = strategy.apply(&mut trace.jobs, &tuning, &mut ChaCha8Rng::seed_from_u64(self.seed));
        if learned > 0 {
            let jobs = counted(learned as u64, "job");
            trace.notes.push(format!("the requests of {jobs} come from this trace's own run times, with hindsight"));
        }
    }
}
