//! What a replay needs to know of a job.

use super::History;
use super::history::{Attempt, Job, JobState};
use crate::engine::model::Span;
use crate::engine::model::cluster::Unit;
use crate::engine::model::event::Outcome;
use crate::engine::model::resources::CPU;
use crate::engine::model::run::Source;
use crate::engine::model::trace::{GPUS, as_one_run};

pub struct Demand {
    /// As its workload or trace said, or else as measured.
    pub run: Option<Span>,
    /// Its time limits, each longer than those before.
    pub requests: Vec<Span>,
    /// Over all its nodes or tasks.
    pub cpus: Option<f64>,
    pub gpus: Option<f64>,
}

impl History {
    pub fn demand_of(&self, job: &Job, source: Source) -> Demand {
        let attempts = self.attempts_of(job);
        let completed = attempts.iter().find(|attempt| attempt.outcome == Outcome::Completed);
        let last = attempts.last().filter(|last| job.state == JobState::Failed && last.outcome != Outcome::Unknown);
        let mut measured = completed.or(last).map(|run| run.end - run.start);
        let mut requests = Vec::from_iter(attempts.iter().map(|attempt| self.grant_of(attempt).request));
        let of_log = |attempt: &Attempt| (attempt.end - attempt.start, Some(self.grant_of(attempt).request));
        if let Some((run, limit)) = as_one_run(attempts.iter().map(of_log)).filter(|_| source == Source::Imported) {
            (measured, requests) = (measured.and(Some(run)), Vec::from_iter(limit));
        }
        requests.retain(|request| *request > Span::ZERO);
        requests.dedup_by(|later, earlier| later <= earlier);
        let measured = measured.map(|run| (run - self.suspension_of(job)).max(Span::ZERO));

        let detail = self.details.get(&job.id);
        let total = |name: &str| detail?.resources.get(name).copied();
        let counts_cpus = self.cluster.as_ref().is_some_and(|cluster| cluster.unit == Unit::Cpus);
        let cpus = counts_cpus.then_some(self.claim_of(job).width).or(detail.and_then(|detail| detail.cpus));
        Demand {
            run: Some(job.work).filter(|work| *work > Span::ZERO).or(measured),
            requests,
            cpus: cpus.map(f64::from).or(total(CPU)),
            gpus: total(GPUS),
        }
    }
}
