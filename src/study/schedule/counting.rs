//! Tells of each attempt that a scheduler has settled.

use std::ops::Range;
use std::sync::Arc;

use crate::engine::model::event::{Event, EventSink, Outcome};
use crate::engine::model::{JobId, Span, Time};

pub struct Counting<'a> {
    pub sink: &'a mut dyn EventSink,
    pub progress: &'a dyn Fn(),
}

impl EventSink for Counting<'_> {
    fn record(&mut self, at: Time, event: Event) {
        if matches!(event, Event::JobEnded { outcome: Outcome::Completed, .. }) {
            (self.progress)();
        }
        self.sink.record(at, event);
    }

    fn record_job(&mut self, job: JobId, planned: Time, work: Span, width: u32, user: Option<&Arc<str>>) {
        self.sink.record_job(job, planned, work, width, user);
    }

    fn record_attempt(&mut self, job: JobId, serial: u32, time: Range<Time>, request: Span, outcome: Outcome) {
        if outcome == Outcome::Completed {
            (self.progress)();
        }
        self.sink.record_attempt(job, serial, time, request, outcome);
    }
}
