//! Decides when a replay whose steps are all done is over, and which jobs it lost.

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::OpenRun;
use super::log_tail::Facts;
use crate::engine::model::event::Event;
use crate::engine::model::{JobId, Span, Time};
use crate::engine::workload::{Action, Workload};
use crate::evidence::Ends;
use crate::queue::QueueState;
use crate::store::log_reader::LogReader;
use crate::sys::clock;
use crate::sys::exit::Exit;

/// Real time for which nothing must happen before what is missing is taken to stay so.
const QUIET: Span = Span::secs(3);

#[derive(Debug, PartialEq)]
pub enum Completion {
    Waiting,
    Done,
    /// The queue looks empty, and some jobs are unaccounted for. Their events may still be on a worker's disk.
    JobsMissing,
}

pub struct CompletionWatch {
    /// For how long the queue's depth may be wrong.
    depth_lag: Span,
    /// The time since which this number of events and this emptiness of the queue have held.
    unchanged: Option<(Time, (u64, bool))>,
    /// How often the queue could not prove that it is empty, and when it may be asked again.
    doubts: u32,
    next_proof: Time,
}

impl CompletionWatch {
    pub fn new(depth_lag: Span) -> Self {
        Self { depth_lag, unchanged: None, doubts: 0, next_proof: Time::ZERO }
    }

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
            (false, 0) if empty && quiet && now >= self.next_proof.max(since + self.depth_lag) => {
                Completion::JobsMissing
            }
            _ => Completion::Waiting,
        }
    }

    /// After `JobsMissing`: whether the queue proves that it does not have them.
    pub async fn is_proven(&mut self, open: &OpenRun) -> Result<bool> {
        let Err(doubt) = open.queue.prove_empty().await else {
            return match open.queue.proves()?.ends {
                Ends::All => Ok(true),
                Ends::WhileListed { system } => Err(Exit::Environment.because(format!(
                    "jobs left {system}'s queue unseen, and it has no history to tell how they ended"
                ))),
            };
        };
        if self.doubts == 0 {
            open.run
                .recorder
                .notice(&format!("the queue looks empty, but the missing jobs may still be in it: {doubt:#}"))?;
        }
        // Ever more rarely, as each question may count as a delivery of a job.
        self.next_proof = clock::now() + QUIET.times(f64::from(1 << self.doubts.min(6)));
        self.doubts += 1;
        Ok(false)
    }
}

fn unsettled(workload: &Workload, facts: &Facts) -> impl Iterator<Item = JobId> {
    let ids = workload.steps.iter().flat_map(|step| match step.action {
        Action::Submit { count, first, .. } => first.0..first.0 + u64::from(count),
        _ => 0..0,
    });
    ids.map(JobId).filter(|job| !facts.settled.contains(job))
}

/// The replay's unsettled jobs, with what the queue makes of each one's attempts.
pub fn losses(open: &OpenRun, replay: u32, workload: &Workload, facts: &Facts) -> Result<Vec<Event>> {
    let mut attempts: FxHashMap<JobId, u32> = FxHashMap::default();
    LogReader::new(open.run.folder.events_dir()).read_new(|record| match record.event {
        Event::JobStarted { attempt, .. } if record.replay == Some(replay) && !facts.settled.contains(&attempt.job) => {
            *attempts.entry(attempt.job).or_default() += 1;
        }
        _ => {}
    })?;
    let (lost, attempts_of) =
        (unsettled(workload, facts).collect::<Vec<_>>(), |job| attempts.get(job).copied().unwrap_or(0));
    let alike = lost.chunk_by(|a, b| a.0 + 1 == b.0 && attempts.get(a) == attempts.get(b));
    let cause = |job| open.queue.loss_cause(attempts_of(job));
    Ok(alike.map(|ids| Event::JobsLost { first: ids[0], count: ids.len() as u64, cause: cause(&ids[0]) }).collect())
}
