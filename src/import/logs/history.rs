//! One job as any log tells it, and the events that it stands for.

use std::sync::Arc;

use crate::engine::model::event::{AttemptKey, Event, JobDetail, Outcome, Submission};
use crate::engine::model::trace::GPUS;
use crate::engine::model::wording::counted;
use crate::engine::model::{JobId, Span, Time, WorkerId};

#[derive(Debug, Default)]
pub struct JobHistory {
    pub number: u64,
    /// The whole id, where it is more than the number.
    pub label: Option<String>,
    pub submitted: Option<Time>,
    /// When nothing held it any more. It waits from here.
    pub eligible: Option<Time>,
    pub user: Option<Arc<str>>,
    pub nodes: Option<u32>,
    pub cpus: Option<u32>,
    pub gpus: u32,
    pub work: Span,
    /// Within its attempts.
    pub suspended: Span,
    pub attempts: Vec<Attempt>,
    /// When and why it ended for good without success.
    pub failure: Option<(Time, String)>,
    /// Whether that failure is someone's request to end it.
    pub cancelled: bool,
}

#[derive(Debug, Default)]
pub struct Attempt {
    pub worker: Option<WorkerId>,
    pub start: Option<Time>,
    pub end: Option<(Time, Outcome)>,
    pub exit_code: Option<i32>,
    pub time_limit: Option<Span>,
}

impl JobHistory {
    /// Times at which the job is known to have existed.
    pub fn traces(&self) -> impl Iterator<Item = Time> {
        let attempts = self.attempts.iter().filter_map(|attempt| attempt.start.or(attempt.end.map(|(at, _)| at)));
        attempts.chain(self.submitted).chain(self.failure.as_ref().map(|(at, _)| *at))
    }

    pub fn first_trace(&self) -> Option<Time> {
        self.traces().min()
    }

    /// When it began to wait.
    pub fn arrival(&self) -> Option<Time> {
        let first_start = self.attempts.first().and_then(|attempt| attempt.start).unwrap_or(Time::NEVER);
        Some(self.submitted?).max(self.eligible.map(|eligible| eligible.min(first_start)))
    }

    pub fn has_ended(&self) -> bool {
        let completed = |attempt: &Attempt| matches!(attempt.end, Some((_, Outcome::Completed)));
        self.failure.is_some() || self.attempts.iter().any(completed)
    }

    /// The latest attempt, if it has not ended.
    pub fn running(&mut self) -> Option<&mut Attempt> {
        self.attempts.last_mut().filter(|attempt| attempt.end.is_none())
    }
}

/// Notices of what the logs leave out.
pub(super) fn gaps(jobs: &[JobHistory]) -> impl Iterator<Item = String> {
    let count = |lacks: fn(&JobHistory) -> bool| jobs.iter().filter(|job| lacks(job)).count() as u64;
    let gaps = [
        (count(|job| job.submitted.is_none()), "no submission", "so the waits leave them out"),
        (
            count(|job| job.attempts.iter().any(|attempt| attempt.start.is_none())),
            "an end but no start",
            "so that attempt is not counted",
        ),
        (count(|job| !job.has_ended()), "no end", "which may still have been waiting or running"),
    ];
    let gaps = gaps.into_iter().filter(|&(count, ..)| count > 0);
    gaps.map(|(count, lack, effect)| format!("The logs hold {lack} for {}, {effect}", counted(count, "job")))
}

/// Jobs keep their numbers if those tell them apart. Otherwise they are counted in order, and keep their ids as
/// labels; an id that was used again gets `#2`, `#3` and so on.
pub(super) fn replay(mut jobs: Vec<JobHistory>, origin: Time, mut record: impl FnMut(Time, Event)) {
    jobs.retain(|job| job.first_trace().is_some());
    // By length first, so that 4[10] follows 4[9].
    jobs.sort_by(|a, b| {
        let order = |job: &JobHistory| (job.number, job.label.as_ref().map(String::len));
        order(a).cmp(&order(b)).then_with(|| a.label.cmp(&b.label)).then_with(|| a.first_trace().cmp(&b.first_trace()))
    });
    let is_numbered = jobs.is_sorted_by(|a, b| a.number < b.number) && jobs.iter().all(|job| job.label.is_none());
    let uses = jobs.chunk_by(|a, b| (a.number, &a.label) == (b.number, &b.label));
    for ((job, nth_use), place) in uses.flat_map(|same| same.iter().zip(1u32..)).zip(0..) {
        let id = JobId(if is_numbered { job.number } else { place });
        let label = (!is_numbered).then(|| job.label.clone().unwrap_or_else(|| job.number.to_string()));
        let label = label.map(|label| if nth_use > 1 { format!("{label}#{nth_use}") } else { label });
        replay_job(job, id, label, origin, &mut record);
    }
}

fn replay_job(job: &JobHistory, id: JobId, label: Option<String>, origin: Time, record: &mut impl FnMut(Time, Event)) {
    let resources = (job.gpus > 0).then(|| (GPUS.to_owned(), job.gpus.into())).into_iter().collect();
    let detail = Some(JobDetail { label, resources, cpus: job.cpus })
        .filter(|detail| *detail != JobDetail::default())
        .map(Box::new);
    if let Some((submitted, at)) = job.submitted.zip(job.arrival()) {
        let plain = Submission::new(id, 1, Time::ZERO + (at - origin), job.work);
        let submission = Submission { width: job.nodes.unwrap_or(1), user: job.user.clone(), detail, ..plain };
        record(at, Event::JobsSubmitted(submission));
        if at > submitted {
            record(at, Event::JobHeld { job: id, length: at - submitted });
        }
    } else if let Some(detail) = detail {
        record(origin, Event::JobDescribed { job: id, detail });
    }
    for (attempt, serial) in job.attempts.iter().zip(0..) {
        let key = || AttemptKey { job: id, worker: attempt.worker.clone(), serial };
        if let Some(at) = attempt.start {
            record(at, Event::JobStarted { attempt: key(), request: attempt.time_limit });
        }
        if let Some((at, outcome)) = attempt.end {
            record(at, Event::JobEnded { attempt: key(), outcome, exit_code: attempt.exit_code });
        }
    }
    if let Some(at) = job.traces().max().filter(|_| job.suspended > Span::ZERO) {
        record(at, Event::JobSuspended { job: id, length: job.suspended });
    }
    if let Some((at, cause)) = &job.failure {
        record(*at, Event::JobFailed { job: id, cause: cause.clone() });
        if job.cancelled {
            record(*at, Event::JobCancelled { job: id });
        }
    }
}
