//! The graphs of a run.
//!
//! A new graph is a function from a history to a `Figure`, named in `Graph`.

mod cluster_axes;
mod faults;
mod gantt;
mod jobs;
mod pool;
mod scaler;
mod share;
mod supply_demand;
mod timeline;
mod usage;
mod window;

use std::fmt;
use std::ops::Range;

use clap::ValueEnum;

pub use self::faults::faults;
pub use self::window::Window;
use super::chart::{Axis, Figure, Subject};
use super::heading;
use crate::engine::analysis::checks::Bound;
use crate::engine::analysis::elasticity::Provisioning;
use crate::engine::analysis::history::Attempt;
use crate::engine::analysis::sharing::Resources;
use crate::engine::analysis::{History, checks};
use crate::engine::model::Time;
use crate::engine::model::limits::Limits;
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;

const NO_JOBS: &str = "No job was submitted";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Graph {
    /// Jobs submitted, queued, running and completed, over the workers
    StackedVms,
    /// Each job's time to start
    JobTts,
    /// Completions per second, over the workers
    JobRate,
    /// How long each worker took to start and to become ready
    NodeInfo,
    /// The controller's outages, under the jobs and workers
    Controller,
    /// Each job's wait against the time of its submission, with the plan's limits
    Waits,
    /// Every attempt, on the worker that ran it
    Timeline,
    /// Workers that were ready, against those that the jobs needed
    SupplyDemand,
    /// The sizes that the policy wanted and ordered, and what held it back
    Scaler,
    /// A schedule's attempts on the cluster's nodes
    Gantt,
    /// How much of a scheduled cluster was in use
    Utilization,
    /// Each user's share of a scheduled cluster
    Share,
}

impl Graph {
    /// The five that every run has, and the others that this one has data for.
    pub fn all_of(info: &RunInfo, history: &History) -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied().filter(|graph| match graph {
            Self::StackedVms | Self::JobTts | Self::JobRate | Self::NodeInfo | Self::Controller => true,
            Self::Waits => history.jobs.iter().any(|job| history.wait_of(job).is_some()),
            Self::Timeline => !history.workers.is_empty(),
            Self::SupplyDemand => Provisioning::of(info, history).is_some(),
            Self::Scaler => !history.decisions.is_empty(),
            Self::Gantt | Self::Utilization => history.cluster.is_some(),
            Self::Share => Resources::of(history).is_some(),
        })
    }

    /// What a report shows, the most telling first, and none that would be empty.
    pub fn reported(info: &RunInfo, history: &History) -> Vec<Self> {
        let mut graphs: Vec<Self> = Self::all_of(info, history).collect();
        graphs.retain(|graph| match graph {
            Self::NodeInfo => history.workers.iter().any(|worker| worker.requested.is_some()),
            Self::Controller => !history.outages.is_empty(),
            _ => true,
        });
        graphs.shared_sort_by_key(|graph| match graph {
            Self::Utilization | Self::Gantt | Self::Share => 0,
            Self::StackedVms | Self::Waits | Self::SupplyDemand | Self::Scaler | Self::Timeline => 1,
            Self::JobTts | Self::JobRate | Self::NodeInfo | Self::Controller => 2,
        });
        graphs
    }

    pub fn draw(self, info: &RunInfo, history: &History) -> Figure {
        self.draw_during(info, history, Window::WHOLE)
    }

    /// The window must meet the run's `time_range`.
    pub fn draw_during(self, info: &RunInfo, history: &History, window: Window) -> Figure {
        let figure = match self {
            Self::StackedVms => jobs::stacked_vms(history),
            Self::JobTts => jobs::time_to_start(history, window),
            Self::JobRate => jobs::rate(history, window),
            Self::NodeInfo => pool::boot_times(history, window),
            Self::Controller => pool::controller(history),
            Self::Waits => jobs::waits(info, history),
            Self::Timeline => timeline::attempts(history, window),
            Self::SupplyDemand => supply_demand::supply_demand(info, history),
            Self::Scaler => scaler::decisions(history),
            Self::Gantt => gantt::gantt(history),
            Self::Utilization => usage::utilization(history),
            Self::Share => share::share(history),
        };
        let figure = if window == Window::WHOLE { figure } else { figure.during(&window.cut(time_range(history))) };
        figure
            .naming(|job| history.label_of(job), |worker| history.workers[worker as usize].id.to_string())
            .subtitle(heading::of_run(info))
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| out.write_str(value.get_name()))
    }
}

/// The whole replay, and the whole of every outage that began in it.
pub fn time_range(history: &History) -> Range<f64> {
    let start = history.first_submit().unwrap_or_default().min(Time::ZERO);
    let end = history.end().max(history.last_end().unwrap_or_default());
    let outages = history.outages.iter().filter(|outage| outage.start <= end);
    let end = outages.map(|outage| outage.end).fold(end, Time::max);
    // The last change would hide in the frame.
    start.seconds()..end.seconds() + (end - start).seconds() * 0.02
}

pub fn time_axis(history: &History) -> Axis {
    Axis::time("Time").range(time_range(history))
}

/// The limits on waits that are set, in seconds, each with the name of its check.
pub fn wait_limits(limits: &Limits) -> impl Iterator<Item = (&'static str, f64)> + use<> {
    checks::bounds(limits).filter(Bound::is_on_waits).map(|bound| (bound.name, bound.limit))
}

fn attempt_subject(history: &History, attempt: &Attempt) -> Subject {
    Subject { job: Some(attempt.job), worker: history.grant_of(attempt).worker }
}

/// `index` is into `History::workers`.
fn worker_subject(index: usize) -> Subject {
    Subject { job: None, worker: Some(index as u32) }
}

fn seconds(time: &Range<Time>) -> Range<f64> {
    time.start.seconds()..time.end.seconds()
}

/// When workers were killed, and how many in the second from then.
fn kill_groups(history: &History) -> Vec<(f64, f64)> {
    let mut groups: Vec<(f64, f64)> = Vec::new();
    for at in history.kills().into_iter().map(Time::seconds) {
        match groups.last_mut() {
            Some((first, count)) if at - *first < 1.0 => *count += 1.0,
            _ => groups.push((at, 1.0)),
        }
    }
    groups
}
