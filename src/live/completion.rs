//! Decides when a replay whose steps are all done is over, and which jobs it lost.

use crate::live::journal::Facts;
use crate::model::event::Event;
use crate::model::{JobId, Span, Time};
use crate::queue::QueueState;
use crate::workload::{Action, Workload};

/// Real time for which nothing must happen before what is missing is taken to stay so.
const QUIET: Span = Span::secs(3);

#[derive(Debug, PartialEq)]
pub enum Completion {
    Waiting,
    Done,
    /// The queue is empty, and some jobs are unaccounted for. Their events may still be on a worker's disk.
    JobsMissing,
}

#[derive(Default)]
pub struct CompletionWatch {
    /// The time since which this number of events and this emptiness of the queue have held.
    unchanged: Option<(Time, (u64, bool))>,
}

impl CompletionWatch {
    /// `queue` is absent if it could not be asked.
    pub fn judge(&mut self, now: Time, workload: &Workload, facts: &Facts, queue: Option<&QueueState>) -> Completion {
        let empty = queue.is_some_and(|queue| queue.complete && queue.waiting == 0 && queue.running == 0);
        let state = (facts.job_events, empty);
        let since = self.unchanged.filter(|&(_, before)| before == state).map_or(now, |(since, _)| since);
        self.unchanged = Some((since, state));
        let quiet = now - since >= QUIET;
        let settled = facts.settled.len() as u64 >= workload.job_count() && unsettled(workload, facts).next().is_none();
        match (settled, facts.running_attempts()) {
            // A queue that is not empty may be about to repeat a job, or may hold someone else's.
            (true, 0) if empty || quiet => Completion::Done,
            (true, _) if empty && quiet => Completion::Done,
            (false, 0) if empty && quiet => Completion::JobsMissing,
            _ => Completion::Waiting,
        }
    }
}

fn unsettled(workload: &Workload, facts: &Facts) -> impl Iterator<Item = JobId> {
    let ids = workload.steps.iter().flat_map(|step| match step.action {
        Action::Submit { count, first, .. } => first.0..first.0 + u64::from(count),
        _ => 0..0,
    });
    ids.map(JobId).filter(|job| !facts.settled.contains(job))
}

pub fn losses(workload: &Workload, facts: &Facts) -> Vec<Event> {
    let lost: Vec<JobId> = unsettled(workload, facts).collect();
    lost.chunk_by(|a, b| a.0 + 1 == b.0)
        .map(|ids| Event::JobsLost { first: ids[0], count: ids.len() as u64, cause: None })
        .collect()
}
