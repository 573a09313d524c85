//! Schedulers that give whole nodes to jobs with time limits.

mod agenda;
mod allowance;
mod attempts;
mod backlog;
mod conservative;
mod easy;
mod holes;
mod order;
mod policy;
mod profile;
mod queue;
mod reorder;
pub mod requests;
mod reservation;
mod settings;
mod speculation;
pub mod strategy;
#[cfg(test)]
mod tests;

use self::attempts::Attempts;
use self::conservative::Conservative;
use self::easy::{Backfill, Overtaking};
pub use self::order::Order;
use self::reservation::Planner;
pub use self::settings::{DEFAULT_BATCH_SIZE, Scheduler, Settings, Simultaneous};
use super::event_loop::{self, Result};
use crate::engine::model::Time;
use crate::engine::model::cluster::Cluster;
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::trace::Trace;

/// Replays `trace`. Its jobs have distinct ids, positive requests, and widths that fit the machine.
/// `cluster` says more about the machine than its size, such as what its users are entitled to.
pub fn run(trace: Trace, settings: &Settings, cluster: Option<Cluster>, sink: &mut dyn EventSink) -> Result {
    let Trace { mut jobs, users, dropped_work, .. } = trace;
    let Settings { scheduler, nodes, order, simultaneous, .. } = *settings;
    let cluster = Cluster { nodes, dropped_work, ..cluster.unwrap_or_default() };
    sink.record(Time::ZERO, Event::ClusterDescribed(Box::new(cluster)));
    if !scheduler.is_classic() {
        jobs.sort_unstable_by_key(|job| (job.submit, job.id));
    } else if !jobs.is_sorted_by_key(|job| job.submit) {
        jobs.sort_by_key(|job| job.submit);
    }
    let mut attempts = Attempts::new(sink, users, settings.resubmit_factor, !scheduler.is_classic());
    let backfill = |overtaking| Backfill::new(nodes, order, overtaking);
    match scheduler {
        Scheduler::Fcfs => policy::run(backfill(Overtaking::Never), simultaneous, jobs, &mut attempts),
        Scheduler::Easy => policy::run(backfill(Overtaking::Harmless), simultaneous, jobs, &mut attempts),
        Scheduler::Greedy => policy::run(backfill(Overtaking::Always), Simultaneous::AllAtOnce, jobs, &mut attempts),
        Scheduler::Conservative => policy::run(Conservative::new(nodes, order), simultaneous, jobs, &mut attempts),
        Scheduler::Reservation | Scheduler::Speculative => event_loop::run(Planner::new(settings, &mut attempts), jobs),
    }?;
    attempts.finish();
    Ok(())
}
