//! A job's life, whichever scheduler runs it: submission, attempts, kills and larger requests, each put on record.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::agenda::Agenda;
use super::reorder::Reorder;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::event::{Event, EventSink, JobDetail, Outcome, Submission};
use crate::engine::model::trace::{TraceJob, TraceJobExtra};
use crate::engine::model::{JobId, Span, Time};
use crate::engine::sched::event_loop::{self, end_of};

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
    /// Of its latest attempt.
    limit: Span,
    ticket: u64,
    attempts: u16,
    requests_used: u16,
    extra: Option<Box<TraceJobExtra>>,
}

impl Job {
    pub fn distribution(&self) -> Option<&Distribution> {
        self.extra.as_ref()?.distribution.as_ref()
    }
}

/// An attempt whose start is settled.
struct Running {
    end: Time,
    tie: u64,
    job: Box<Job>,
}

struct Attempt {
    job: JobId,
    serial: u16,
    time: Range<Time>,
    limit: Span,
    outcome: Outcome,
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

pub struct Attempts<'a> {
    sink: &'a mut dyn EventSink,
    users: Vec<Arc<str>>,
    resubmit_factor: Option<f64>,
    /// The classic schedulers break ties by what happened first, and the others by id.
    ties_by_id: bool,
    turns: u64,
    running: Agenda<Running>,
    first_attempts: Reorder<Attempt>,
    /// The boxes of completed jobs. Allocating one for each job took 2% of a replay.
    #[expect(clippy::vec_box)]
    spare: Vec<Box<Job>>,
    /// For each cause, the first job and how many there were.
    failures: BTreeMap<GaveUp, (String, u64)>,
}

impl<'a> Attempts<'a> {
    pub fn new(
        sink: &'a mut dyn EventSink,
        users: Vec<Arc<str>>,
        resubmit_factor: Option<f64>,
        ties_by_id: bool,
    ) -> Self {
        Self {
            sink,
            users,
            resubmit_factor,
            ties_by_id,
            turns: 0,
            running: Agenda::new(),
            first_attempts: Reorder::new(),
            spare: Vec::new(),
            failures: BTreeMap::new(),
        }
    }

    fn tie(&mut self, id: JobId) -> u64 {
        self.turns += 1;
        if self.ties_by_id { id.0 } else { self.turns }
    }

    #[inline(always)]
    pub fn submit(&mut self, job: TraceJob) -> Box<Job> {
        let TraceJob { id, submit, walltime, request, nodes: width, user, extra } = job;
        let user = user.map(|index| &self.users[index as usize]);
        match extra.as_ref().and_then(|extra| extra.label.clone()) {
            None => self.sink.record_job(id, submit, walltime, width, user),
            label => {
                let detail = Some(Box::new(JobDetail { label, ..JobDetail::default() }));
                let job = Submission { width, user: user.cloned(), detail, ..Submission::new(id, 1, submit, walltime) };
                self.sink.record(submit, Event::JobsSubmitted(job));
            }
        }
        let job = Job {
            id,
            width,
            request,
            submitted: submit,
            tie: self.tie(id),
            outlasted: Span::ZERO,
            walltime,
            limit: Span::ZERO,
            ticket: self.first_attempts.ticket(),
            attempts: 0,
            requests_used: 0,
            extra,
        };
        match self.spare.pop() {
            Some(mut spare) => {
                *spare = job;
                spare
            }
            None => Box::new(job),
        }
    }

    /// Runs the job from `start`, which may lie ahead, for at most `limit`.
    pub fn start(&mut self, mut job: Box<Job>, start: Time, limit: Span) -> event_loop::Result {
        end_of(start, limit)?;
        (job.attempts, job.limit) = (job.attempts + 1, limit);
        let end = start + job.walltime.min(limit);
        let outcome = if job.walltime > limit { Outcome::Timeout } else { Outcome::Completed };
        let attempt = Attempt { job: job.id, serial: job.attempts, time: start..end, limit, outcome };
        let mut record = |Attempt { job, serial, time, limit, outcome }| {
            self.sink.record_attempt(job, serial.into(), time, limit, outcome);
        };
        if job.attempts == 1 {
            self.first_attempts.hand_in(job.ticket, attempt, record);
        } else {
            record(attempt);
        }
        let tie = self.tie(job.id);
        self.running.insert(Running { end, tie, job });
        Ok(())
    }

    #[inline]
    pub fn next_end(&self) -> Option<Time> {
        self.running.first().map(|attempt| attempt.end)
    }

    /// Ends one of the attempts that are due.
    #[inline(always)]
    pub fn end_due(&mut self, now: Time) -> Option<Ended> {
        self.next_end().filter(|end| *end <= now)?;
        let job = self.running.pop_first()?.job;
        let (width, unused) = (job.width, job.limit - job.walltime);
        Some(if unused < Span::ZERO {
            Ended { width, booked_until: now, retry: self.retry(job, now) }
        } else {
            self.spare.push(job);
            Ended { width, booked_until: now + unused, retry: None }
        })
    }

    #[inline(never)]
    fn retry(&mut self, mut job: Box<Job>, now: Time) -> Option<Box<Job>> {
        let limit = job.limit;
        match self.next_request(&mut job) {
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

    fn next_request(&self, job: &mut Job) -> Result<Span, GaveUp> {
        if job.attempts >= MOST_ATTEMPTS {
            return Err(GaveUp::TooManyAttempts);
        }
        // A speculative attempt had less than the job asked for, so it says nothing against that request.
        if job.limit < job.request {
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

/// Orders as the pair does, but compares without a branch. `time` is not negative.
pub fn turn(time: Time, tie: u64) -> u128 {
    (time.0 as u128) << 64 | u128::from(tie)
}

impl Ord for Running {
    fn cmp(&self, other: &Self) -> Ordering {
        turn(self.end, self.tie).cmp(&turn(other.end, other.tie))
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
