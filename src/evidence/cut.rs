//! A time for which a step keeps workers from their broker, and so may keep them from telling what they do.

use std::ops::Range;

use crate::engine::model::event::{Event, StepKind};
use crate::engine::model::{Span, Speed, Time, WorkerId};

#[derive(Debug)]
pub struct Cut {
    since: Time,
    /// In workload time.
    length: Span,
    /// None if the broker is down.
    pub workers: Vec<WorkerId>,
}

impl Cut {
    pub fn of(at: Time, event: &Event) -> Option<Self> {
        let Event::FaultApplied { kind: StepKind::Partition | StepKind::BrokerDown, workers, length, .. } = event
        else {
            return None;
        };
        Some(Self { since: at, length: (*length)?, workers: workers.clone() })
    }

    pub fn covers(&self, worker: &WorkerId) -> bool {
        self.workers.is_empty() || self.workers.contains(worker)
    }

    /// On the real clock.
    pub fn time(&self, speed: Speed) -> Range<Time> {
        self.since..self.since + speed.to_real(self.length)
    }
}
