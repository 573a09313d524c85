//! Where events go: to a log, to a history, or to both.

use std::ops::Range;
use std::sync::Arc;

use super::{AttemptKey, Event, Outcome, Submission};
use crate::engine::model::{JobId, Span, Time, WorkerId};

/// Takes events in any order. The other methods are shorthands, which a sink may handle faster than their events.
pub trait EventSink {
    fn record(&mut self, at: Time, event: Event);

    /// The submission of one job without details, at its planned time.
    fn record_job(&mut self, job: JobId, planned: Time, work: Span, width: u32, user: Option<&Arc<str>>) {
        let submission = Submission { width, user: user.cloned(), ..Submission::new(job, 1, planned, work) };
        self.record(planned, Event::JobsSubmitted(submission));
    }

    /// The start and the end of an attempt that ran on no named worker, for a source that knows both at once.
    fn record_attempt(&mut self, job: JobId, serial: u32, time: Range<Time>, request: Span, outcome: Outcome) {
        let attempt = AttemptKey { job, worker: None, serial };
        self.record(time.start, Event::JobStarted { attempt: attempt.clone(), request: Some(request) });
        self.record(time.end, Event::JobEnded { attempt, outcome, exit_code: None });
    }

    /// The start of an attempt, for a source that will hand the returned ticket back at its end.
    fn record_start(&mut self, at: Time, job: JobId, worker: &WorkerId, serial: u32) -> Ticket {
        let attempt = AttemptKey { job, worker: Some(worker.clone()), serial };
        self.record(at, Event::JobStarted { attempt, request: None });
        Ticket(serial)
    }

    fn record_end(&mut self, at: Time, job: JobId, worker: &WorkerId, Ticket(serial): Ticket, outcome: Outcome) {
        let attempt = AttemptKey { job, worker: Some(worker.clone()), serial };
        self.record(at, Event::JobEnded { attempt, outcome, exit_code: None });
    }
}

/// Means something only to the sink that gave it out.
#[derive(Clone, Copy, Debug)]
pub struct Ticket(pub u32);

impl EventSink for Vec<(Time, Event)> {
    fn record(&mut self, at: Time, event: Event) {
        self.push((at, event));
    }
}
