//! The graphs of a run.

mod cluster_axes;
mod gantt;
mod jobs;
mod pool;
mod share;
mod supply_demand;
mod timeline;
mod usage;

use std::fmt;
use std::ops::Range;

use clap::ValueEnum;

use super::chart::{Axis, Color, Figure, Layer, Subject};
use super::heading::heading;
use crate::engine::analysis::checks::Bound;
use crate::engine::analysis::elasticity::Provisioning;
use crate::engine::analysis::history::{Attempt, Worker};
use crate::engine::analysis::sharing::Resources;
use crate::engine::analysis::{History, checks};
use crate::engine::model::Time;
use crate::engine::model::event::StepKind;
use crate::engine::model::limits::Limits;
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;
use crate::engine::workload::fault;
use crate::engine::workload::fault::{Definition, Mark, Tone};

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
            Self::StackedVms | Self::Waits | Self::SupplyDemand | Self::Timeline => 1,
            Self::JobTts | Self::JobRate | Self::NodeInfo | Self::Controller => 2,
        });
        graphs
    }

    pub fn draw(self, info: &RunInfo, history: &History) -> Figure {
        let figure = match self {
            Self::StackedVms => jobs::stacked_vms(history),
            Self::JobTts => jobs::time_to_start(history),
            Self::JobRate => jobs::rate(history),
            Self::NodeInfo => pool::boot_times(history),
            Self::Controller => pool::controller(history),
            Self::Waits => jobs::waits(info, history),
            Self::Timeline => timeline::attempts(history),
            Self::SupplyDemand => supply_demand::supply_demand(info, history),
            Self::Gantt => gantt::gantt(history),
            Self::Utilization => usage::utilization(history),
            Self::Share => share::share(history),
        };
        figure.subtitle(heading(info.name.as_ref(), info.source, info.speed, info.seed, &info.setup))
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
    Axis::seconds("Time").range(time_range(history))
}

/// The limits on waits that are set, in seconds, each with the name of its check.
pub fn wait_limits(limits: &Limits) -> impl Iterator<Item = (&'static str, f64)> + use<> {
    checks::bounds(limits).filter(Bound::is_on_waits).map(|bound| (bound.name, bound.limit))
}

/// Marks what was done to the pool, behind a panel's data.
pub fn faults(history: &History) -> Vec<Layer> {
    marks(history, |_| true)
}

fn marks(history: &History, wanted: fn(&Definition) -> bool) -> Vec<Layer> {
    let mut marks: Vec<Mark> = Vec::new();
    for (_, definition) in fault::definitions().filter(|(_, definition)| wanted(definition)) {
        marks.extend((!marks.contains(&definition.mark)).then_some(definition.mark));
    }
    // Faults of the whole pool come last, and their bands belong behind the others.
    marks.reverse();
    let layer = |mark: Mark| {
        let has_mark = |kind: StepKind| fault::definition(kind).is_some_and(|definition| definition.mark == mark);
        let strikes = history.faults.iter().filter(|strike| has_mark(strike.kind)).map(|strike| seconds(&strike.time));
        // A controller that crashed is down all the same.
        let outages = history.outages.iter().filter(|_| has_mark(StepKind::KillController));
        let times = strikes.chain(outages.map(|outage| seconds(&(outage.start..outage.end))));
        let color = match mark.tone {
            Tone::Red => Color::RED,
            Tone::Yellow => Color::YELLOW,
            Tone::Purple => Color::PURPLE,
            Tone::Grey => Color::GREY,
            Tone::Orange => Color::ORANGE,
            Tone::Sky => Color::SKY,
            Tone::Green => Color::GREEN,
            Tone::Blue => Color::BLUE,
            Tone::Black => Color::BLACK,
        };
        match mark.is_band {
            true => Layer::bands(mark.label, color, times),
            false => Layer::markers(mark.label, color, times.map(|time| time.end)),
        }
    };
    marks.into_iter().map(layer).collect()
}

pub fn attempt_subject(history: &History, attempt: &Attempt) -> Subject {
    Subject {
        job: Some(history.label_of(attempt.job)),
        worker: history.worker_of(attempt).map(|worker| worker.id.clone()),
    }
}

fn worker_subject(worker: &Worker) -> Subject {
    Subject { job: None, worker: Some(worker.id.clone()) }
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
