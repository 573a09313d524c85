//! Schedulers that give whole nodes to jobs with time limits.

mod agenda;
mod attempts;
mod backlog;
mod conservative;
mod driver;
mod easy;
mod order;
mod profile;
mod queue;
mod reorder;
pub mod requests;
mod reservation;
mod speculation;
pub mod strategy;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use self::attempts::Attempts;
use self::conservative::Conservative;
use self::easy::{Backfill, Overtaking};
pub use self::order::Order;
use crate::engine::model::Time;
use crate::engine::model::cluster::{Cluster, Unit};
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::trace::{Trace, TraceJob};

pub const DEFAULT_BATCH_SIZE: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Scheduler {
    /// First come, first served
    Fcfs,
    /// Backfilling that never delays the first job of the queue
    Easy,
    /// Backfilling that never delays any job
    Conservative,
    /// Books jobs in batches and never moves a booking
    Reservation,
    /// The same, and tries jobs in holes shorter than their request
    Speculative,
    /// Starts whatever fits, and holds nothing for a blocked job
    Greedy,
}

/// How `fcfs`, `easy` and `conservative` take events that fall on one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Simultaneous {
    /// Arrivals, then ends, with a scheduling pass after each, as pyss does
    #[default]
    PerEvent,
    /// All ends, then all arrivals, then one pass
    PerInstant,
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub scheduler: Scheduler,
    pub nodes: u32,
    pub order: Order,
    pub simultaneous: Simultaneous,
    /// How many queued jobs `reservation` and `speculative` consider at a time.
    pub batch_size: usize,
    /// What a killed job multiplies its request by, once its own list has run out.
    pub resubmit_factor: Option<f64>,
}

impl Scheduler {
    pub fn is_classic(self) -> bool {
        matches!(self, Self::Fcfs | Self::Easy | Self::Conservative)
    }

    pub fn plans_batches(self) -> bool {
        matches!(self, Self::Reservation | Self::Speculative)
    }

    pub fn default_order(self) -> Order {
        if self.is_classic() { Order::Arrival } else { Order::LargestArea }
    }
}

impl fmt::Display for Scheduler {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl Settings {
    pub fn label(&self, unit: Unit) -> String {
        let parts = [
            Some(format!("{} scheduler, {}, {} order", self.scheduler, unit.count(self.nodes), self.order)),
            self.scheduler.plans_batches().then(|| format!("batches of {}", self.batch_size)),
            (self.simultaneous == Simultaneous::PerInstant).then(|| "one pass per instant".into()),
            self.resubmit_factor.map(|factor| format!("resubmit factor {factor}")),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join(", ")
    }
}

/// Replays `trace`. Its jobs have distinct ids, positive requests, and widths that fit the machine.
/// `cluster` says more about the machine than its size, such as what its users are entitled to.
pub fn run(trace: Trace, settings: &Settings, cluster: Option<Cluster>, sink: &mut dyn EventSink) -> Result<()> {
    let Trace { mut jobs, users, dropped_work, .. } = trace;
    let Settings { scheduler, nodes, order, simultaneous, .. } = *settings;
    let cluster = Cluster { nodes, dropped_work, ..cluster.unwrap_or_default() };
    sink.record(Time::ZERO, Event::ClusterDescribed(Box::new(cluster)));
    if !scheduler.is_classic() {
        jobs.sort_unstable_by_key(|job| (job.submit, job.id));
    } else if !jobs.is_sorted_by_key(|job| job.submit) {
        jobs.sort_by_key(|job| job.submit);
    }
    let arrivals = Arrivals(jobs.into());
    let mut attempts = Attempts::new(sink, users, settings);
    let backfill = |overtaking| Backfill::new(nodes, order, overtaking);
    match scheduler {
        Scheduler::Fcfs => driver::run(backfill(Overtaking::Never), simultaneous, arrivals, &mut attempts),
        Scheduler::Easy => driver::run(backfill(Overtaking::Harmless), simultaneous, arrivals, &mut attempts),
        Scheduler::Greedy => {
            driver::run(backfill(Overtaking::Always), Simultaneous::PerInstant, arrivals, &mut attempts)
        }
        Scheduler::Conservative => driver::run(Conservative::new(nodes, order), simultaneous, arrivals, &mut attempts),
        Scheduler::Reservation | Scheduler::Speculative => reservation::run(settings, arrivals, &mut attempts),
    }?;
    attempts.finish();
    Ok(())
}

/// The jobs still to come. Their memory is given back as the record of the run grows.
struct Arrivals(VecDeque<TraceJob>);

impl Arrivals {
    /// Giving memory back moves the remaining jobs, so it waits for at least this many to have gone.
    const LEAST_SLACK: usize = 1 << 17;

    fn next_time(&self) -> Option<Time> {
        self.0.front().map(|job| job.submit)
    }

    #[inline(always)]
    fn take_due(&mut self, now: Time) -> Option<TraceJob> {
        self.next_time().filter(|submit| *submit <= now)?;
        if self.0.capacity() - self.0.len() > Self::LEAST_SLACK {
            self.give_back();
        }
        self.0.pop_front()
    }

    #[cold]
    fn give_back(&mut self) {
        if self.0.capacity() - self.0.len() > self.0.len() / 8 {
            self.0.shrink_to_fit();
        }
    }
}
