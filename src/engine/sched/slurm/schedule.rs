//! What a run of the twin gives, and its events.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use super::factors::Factors;
use super::model::Model;
use crate::engine::model::cluster::{Cluster, Unit};
use crate::engine::model::event::{EndCause, Event, EventSink, JobDetail, Outcome, Submission};
use crate::engine::model::twin::{Cause, Starts};
use crate::engine::model::{Span, Time, WorkerId};

pub struct Attempt {
    pub job: usize,
    pub time: Range<Time>,
    pub cpus: u32,
    pub outcome: Outcome,
}

/// A cloud node, from the order to boot until that to power down.
pub struct Life {
    pub node: usize,
    pub requested: Time,
    pub ready: Time,
    pub ended: Option<Time>,
}

/// What `sshare` and `sprio` would have shown at one instant. The field names are the public JSON.
#[derive(Debug, Default, Serialize)]
pub struct Snapshot {
    pub shares: Vec<Share>,
    /// In the order of the queue.
    pub pending: Vec<Ranked>,
}

#[derive(Debug, Serialize)]
pub struct Share {
    pub account: String,
    pub user: String,
    pub usage: f64,
    pub fair_share: f64,
}

#[derive(Debug, Serialize)]
pub struct Ranked {
    pub job: String,
    pub user: String,
    pub priority: u32,
    #[serde(flatten)]
    pub factors: Factors,
}

/// Only of the jobs that count.
#[derive(Default)]
pub struct Schedule {
    /// Those of one job are in order.
    pub attempts: Vec<Attempt>,
    pub failures: Vec<(usize, Time, String)>,
    pub lives: Vec<Life>,
    /// Job-seconds.
    pub waited: BTreeMap<Cause, f64>,
    pub starts: Starts,
    pub snapshot: Snapshot,
}

impl Schedule {
    /// `origin` becomes second 0. A job's width is its CPUs.
    pub fn record(&self, model: &Model, origin: Time, sink: &mut dyn EventSink) {
        let at = |time: Time| Time::ZERO + (time - origin).max(Span::ZERO);
        let cpus =
            model.config.nodes.iter().filter(|node| !node.is_down).fold(0_u32, |sum, it| sum.saturating_add(it.cpus));
        sink.record(Time::ZERO, Event::ClusterDescribed(Box::new(Cluster::of(cpus, Unit::Cpus))));
        let mut widths: Vec<u32> = model.jobs.iter().map(|job| job.request.cpus).collect();
        self.attempts.iter().for_each(|attempt| widths[attempt.job] = attempt.cpus);
        for (index, job) in model.jobs.iter().enumerate().filter(|(index, _)| model.counts(*index)) {
            if job.eligible > job.submit {
                sink.record(at(job.eligible), Event::JobHeld { job: job.id, length: job.eligible - job.submit });
            }
            let submission = Submission {
                width: widths[index],
                user: Some(job.request.user.clone()).filter(|user| !user.is_empty()),
                detail: job
                    .label
                    .clone()
                    .map(|label| Box::new(JobDetail { label: Some(label), ..JobDetail::default() })),
                ..Submission::new(job.id, 1, at(job.eligible), job.run)
            };
            sink.record(at(job.eligible), Event::JobsSubmitted(submission));
        }
        for (Attempt { job, time, outcome, .. }, serial) in self.attempts.iter().zip(0..) {
            sink.record_attempt(
                model.jobs[*job].id,
                serial,
                at(time.start)..at(time.end),
                model.kind(*job).limit,
                *outcome,
            );
        }
        for (job, time, cause) in &self.failures {
            sink.record(at(*time), Event::JobFailed { job: model.jobs[*job].id, cause: cause.clone() });
        }
        let mut boots = vec![0; model.config.nodes.len()];
        for life in self.lives.iter().filter(|life| life.ended.is_none_or(|ended| ended > origin)) {
            boots[life.node] += 1;
            let worker = || WorkerId::new(format!("{}.{}", model.config.nodes[life.node].name, boots[life.node]));
            sink.record(at(life.requested), Event::WorkerRequested { worker: worker() });
            sink.record(at(life.requested), Event::WorkerStarted { worker: worker(), host: None });
            sink.record(at(life.ready), Event::WorkerReady { worker: worker() });
            if let Some(ended) = life.ended {
                sink.record(at(ended), Event::WorkerEnded { worker: worker(), cause: EndCause::ScaledIn });
            }
        }
    }
}
