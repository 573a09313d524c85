//! A job's life, whichever scheduler runs it: submission, attempts, kills and larger requests, each put on record.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use anyhow::Result;

use super::Settings;
use crate::exit::Exit;
use crate::model::distribution::Distribution;
use crate::model::event::{AttemptKey, Event, EventSink, JobDetail, Outcome, Submission};
use crate::model::trace::{TraceJob, TraceJobExtra};
use crate::model::{JobId, Span, Time};

/// A factor barely above 1 could otherwise need billions of attempts.
const MOST_ATTEMPTS: u16 = 10_000;

/// A job as a scheduler sees it. Its true walltime is private.
pub struct Job {
    pub id: JobId,
    pub width: u32,
    pub request: Span,
    /// Its latest submission.
    pub submitted: Time,
    /// Orders the jobs that were submitted at one instant.
    pub tie: u64,
    /// The longest limit that it has run into; zero before any kill.
    pub outlasted: Span,
    walltime: Span,
    attempts: u16,
    requests_used: u16,
    extra: Option<Box<TraceJobExtra>>,
}

impl Job {
    pub fn distribution(&self) -> Option<&Distribution> {
        self.extra.as_ref()?.distribution.as_ref()
    }

    fn attempt(&self) -> AttemptKey {
        AttemptKey { job: self.id, node: None, serial: self.attempts.into() }
    }
}

/// An attempt whose start is settled.
struct Running {
    end: Time,
    tie: u64,
    start: Time,
    limit: Span,
    job: Box<Job>,
}

/// What a scheduler learns when an attempt ends.
pub struct Ended {
    pub width: u32,
    pub booked_until: Time,
    /// The job, if it was killed and will be submitted again.
    pub retry: Option<Box<Job>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum GaveUp {
    NoRequestLeft,
    RequestCannotGrow,
    TooManyAttempts,
}

pub struct Journal<'a> {
    sink: &'a mut dyn EventSink,
    users: Vec<Arc<str>>,
    resubmit_factor: Option<f64>,
    /// The classic schedulers break ties by what happened first, and the others by id.
    ties_by_id: bool,
    turns: u64,
    running: BinaryHeap<Running>,
    /// For each cause, the first job and how many there were.
    failures: BTreeMap<GaveUp, (String, u64)>,
}

impl<'a> Journal<'a> {
    pub fn new(sink: &'a mut dyn EventSink, users: Vec<Arc<str>>, settings: &Settings) -> Self {
        Self {
            sink,
            users,
            resubmit_factor: settings.resubmit_factor,
            ties_by_id: !settings.scheduler.is_classic(),
            turns: 0,
            running: BinaryHeap::new(),
            failures: BTreeMap::new(),
        }
    }

    fn tie(&mut self, id: JobId) -> u64 {
        self.turns += 1;
        if self.ties_by_id { id.0 } else { self.turns }
    }

    pub fn submit(&mut self, job: TraceJob) -> Box<Job> {
        let TraceJob { id, submit, walltime, request, nodes: width, user, extra } = job;
        let label = extra.as_ref().and_then(|extra| extra.label.clone());
        let submission = Submission {
            width,
            user: user.map(|index| self.users[index as usize].clone()),
            detail: label.map(|label| Box::new(JobDetail { label: Some(label), ..JobDetail::default() })),
            ..Submission::new(id, 1, submit, walltime)
        };
        self.sink.record(submit, Event::JobsSubmitted(submission));
        Box::new(Job {
            id,
            width,
            request,
            submitted: submit,
            tie: self.tie(id),
            outlasted: Span::ZERO,
            walltime,
            attempts: 0,
            requests_used: 0,
            extra,
        })
    }

    /// Runs the job from `start`, which may lie ahead, for at most `limit`.
    pub fn start(&mut self, mut job: Box<Job>, start: Time, limit: Span) -> Result<()> {
        booked_until(start, limit)?;
        job.attempts += 1;
        self.sink.record(start, Event::JobStarted { attempt: job.attempt(), request: Some(limit) });
        let tie = self.tie(job.id);
        self.running.push(Running { end: start + job.walltime.min(limit), tie, start, limit, job });
        Ok(())
    }

    pub fn next_end(&self) -> Option<Time> {
        self.running.peek().map(|attempt| attempt.end)
    }

    /// Ends one of the attempts that are due.
    pub fn end_due(&mut self, now: Time) -> Option<Ended> {
        self.next_end().filter(|end| *end <= now)?;
        let Running { start, limit, job, .. } = self.running.pop()?;
        let killed = job.walltime > limit;
        let outcome = if killed { Outcome::Timeout } else { Outcome::Completed };
        self.sink.record(now, Event::JobEnded { attempt: job.attempt(), outcome, exit_code: None });
        let width = job.width;
        Some(Ended { width, booked_until: start + limit, retry: killed.then(|| self.retry(job, limit, now)).flatten() })
    }

    fn retry(&mut self, mut job: Box<Job>, limit: Span, now: Time) -> Option<Box<Job>> {
        match self.next_request(&mut job, limit) {
            Ok(request) => {
                (job.request, job.submitted, job.tie) = (request, now, self.tie(job.id));
                job.outlasted = job.outlasted.max(limit);
                Some(job)
            }
            Err(reason) => {
                let cause = format!("killed at its limit of {limit}; {}", reason.cause());
                self.sink.record(now, Event::JobFailed { job: job.id, cause });
                let label = job.extra.and_then(|extra| extra.label).unwrap_or_else(|| job.id.to_string());
                self.failures.entry(reason).or_insert((label, 0)).1 += 1;
                None
            }
        }
    }

    fn next_request(&self, job: &mut Job, limit: Span) -> Result<Span, GaveUp> {
        if job.attempts >= MOST_ATTEMPTS {
            return Err(GaveUp::TooManyAttempts);
        }
        // A speculative attempt had less than the job asked for, so it says nothing against that request.
        if limit < job.request {
            return Ok(job.request);
        }
        if let Some(&listed) =
            job.extra.as_ref().and_then(|extra| extra.later_requests.get(usize::from(job.requests_used)))
        {
            job.requests_used += 1;
            return Ok(listed);
        }
        let factor = self.resubmit_factor.ok_or(GaveUp::NoRequestLeft)?;
        let grown = Span::from_seconds((factor * job.request.seconds()).floor()).min(Span::LONGEST);
        if grown > job.request { Ok(grown) } else { Err(GaveUp::RequestCannotGrow) }
    }

    pub fn finish(self) {
        for (reason, (first, count)) in self.failures {
            let who = if count == 1 { format!("job {first}") } else { format!("job {first} and {} more", count - 1) };
            let notice = format!("{who} failed at the time limit: {}", reason.cause());
            self.sink.record(Time::ZERO, Event::Notice(notice));
        }
    }
}

/// Refuses a booking that the clock cannot hold.
pub fn booked_until(start: Time, limit: Span) -> Result<Time> {
    match start + limit {
        Time::NEVER => Err(Exit::Input.because("the schedule runs past 290,000 years; check the trace's time unit")),
        end => Ok(end),
    }
}

impl GaveUp {
    fn cause(self) -> String {
        match self {
            Self::NoRequestLeft => "no longer request is listed, and there is no resubmit factor".into(),
            Self::RequestCannotGrow => {
                "the request can never grow, since the resubmit factor adds less than a whole second".into()
            }
            Self::TooManyAttempts => format!("a job gets at most {MOST_ATTEMPTS} attempts"),
        }
    }
}

/// Reversed, so that the heap yields the earliest end.
impl Ord for Running {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.end, other.tie).cmp(&(self.end, self.tie))
    }
}

impl PartialOrd for Running {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Running {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Running {}
