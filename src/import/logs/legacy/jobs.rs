//! Joins the `job_sent`, `job_begin` and `job_end` events of an AMQP run.

use rustc_hash::FxHashMap;

use super::cloudyvent::Extra;
use crate::engine::model::event::Outcome;
use crate::engine::model::{Span, Time, WorkerId};
use crate::import::logs::history::{Attempt, JobHistory};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Sent,
    Begun,
    Ended,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Sighting {
    job: u64,
    batch: usize,
    at: Time,
    stage: Stage,
    /// The machine whose log holds the event.
    worker: WorkerId,
    work: Span,
}

#[derive(Default)]
pub(super) struct Jobs {
    batches: FxHashMap<String, usize>,
    sightings: Vec<Sighting>,
}

impl Jobs {
    pub fn add(&mut self, at: Time, stage: Stage, worker: &WorkerId, extra: &Extra<'_>) -> Option<()> {
        let (job, next_batch) = (extra.job()?, self.batches.len());
        let batch = self.batches.get(&*extra.batchid).copied();
        let batch = batch.unwrap_or_else(|| *self.batches.entry(extra.batchid.to_string()).or_insert(next_batch));
        let work = Span::from_seconds(extra.work_seconds().unwrap_or_default()).clamp(Span::ZERO, Span::LONGEST);
        self.sightings.push(Sighting { job, batch, at, stage, worker: worker.clone(), work });
        Some(())
    }

    pub fn count(&self) -> usize {
        self.sightings.len()
    }

    /// An id that is sent again after one of `replay_starts` is a new job; within a replay it is a retry.
    pub fn histories(mut self, replay_starts: &[Time], has_ended: impl Fn(&WorkerId) -> bool) -> Vec<JobHistory> {
        self.sightings.sort_unstable();
        self.sightings.dedup();
        let replay = |at: Time| replay_starts.partition_point(|&start| start <= at).max(1);
        let mut jobs = Vec::new();
        for of_id in self.sightings.chunk_by(|a, b| (a.job, a.batch) == (b.job, b.batch)) {
            let unseen = || JobHistory { number: of_id[0].job, work: of_id[0].work, ..JobHistory::default() };
            let mut job = unseen();
            // The places of the attempts that have not ended, by machine.
            let mut open = FxHashMap::<&WorkerId, Vec<usize>>::default();
            for Sighting { at, stage, worker, .. } in of_id {
                let attempt = |start| Attempt { worker: Some(worker.clone()), start, ..Attempt::default() };
                match stage {
                    Stage::Sent => {
                        if job.submitted.is_some_and(|first| replay(first) != replay(*at)) {
                            jobs.push(std::mem::replace(&mut job, unseen()));
                            open.clear();
                        }
                        job.submitted.get_or_insert(*at);
                    }
                    Stage::Begun => {
                        open.entry(worker).or_default().push(job.attempts.len());
                        job.attempts.push(attempt(Some(*at)));
                    }
                    Stage::Ended => {
                        let index = open.get_mut(worker).and_then(Vec::pop).unwrap_or_else(|| {
                            job.attempts.push(attempt(None));
                            job.attempts.len() - 1
                        });
                        job.attempts[index].end = Some((*at, Outcome::Completed));
                    }
                }
            }
            jobs.push(job);
        }
        jobs.iter_mut().for_each(|job| close_abandoned(job, &has_ended));
        jobs
    }
}

/// An attempt whose job began again was over by then. One on a worker that is known to have ended, ends with it.
fn close_abandoned(job: &mut JobHistory, has_ended: impl Fn(&WorkerId) -> bool) {
    let mut next_start = None;
    for attempt in job.attempts.iter_mut().rev() {
        if attempt.end.is_none() && !attempt.worker.as_ref().is_some_and(&has_ended) {
            attempt.end = next_start.map(|at| (at, Outcome::Unknown));
        }
        next_start = attempt.start.or(next_start);
    }
}
