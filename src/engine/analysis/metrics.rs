//! Every figure that checks, sweeps, comparisons and graphs speak of: its names, its unit and where it comes from.

use self::Origin::{Figure, Turnarounds, Waits};
use super::summary::Summary;
use super::unit::Unit;
use super::unit::Unit::{Money, Number, Ratio, Seconds};
use super::waits;

pub struct Metric {
    /// Its name in a sweep's JSON and CSV.
    pub key: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    pub origin: Origin,
}

pub type Statistic = fn(&waits::Waits) -> Option<f64>;

#[derive(Clone, Copy)]
pub enum Origin {
    Figure(fn(&Summary) -> Option<f64>),
    Waits(Statistic),
    Turnarounds(Statistic),
}

impl Metric {
    const fn new(key: &'static str, label: &'static str, unit: Unit, origin: Origin) -> Self {
        Self { key, label, unit, origin }
    }

    pub fn of(&self, summary: &Summary) -> Option<f64> {
        match self.origin {
            Figure(figure) => figure(summary),
            Waits(statistic) => statistic(&summary.wait_s),
            Turnarounds(statistic) => statistic(&summary.turnaround_s),
        }
    }
}

pub const COST: Metric = Metric::new("cost", "Cost", Money, Figure(|run| run.cost));
pub const MEAN_WAIT: Metric = Metric::new("mean_wait_s", "Wait, mean", Seconds, Waits(|times| times.mean));
pub const P50_WAIT: Metric = Metric::new("p50_wait_s", "Wait, median", Seconds, Waits(|times| times.p50));
pub const P95_WAIT: Metric = Metric::new("p95_wait_s", "Wait, p95", Seconds, Waits(|times| times.p95));
pub const P99_WAIT: Metric = Metric::new("p99_wait_s", "Wait, p99", Seconds, Waits(|times| times.p99));
pub const MAX_WAIT: Metric = Metric::new("max_wait_s", "Wait, longest", Seconds, Waits(|times| times.max));
pub const MEAN_TURNAROUND: Metric =
    Metric::new("mean_turnaround_s", "Turnaround, mean", Seconds, Turnarounds(|times| times.mean));
pub const P95_TURNAROUND: Metric =
    Metric::new("p95_turnaround_s", "Turnaround, p95", Seconds, Turnarounds(|times| times.p95));
pub const MAX_TURNAROUND: Metric =
    Metric::new("max_turnaround_s", "Turnaround, longest", Seconds, Turnarounds(|times| times.max));
pub const MAKESPAN: Metric = Metric::new("makespan_s", "Makespan", Seconds, Figure(|run| run.makespan_s));
pub const UTILIZATION: Metric =
    Metric::new("utilization", "Utilization", Ratio, Figure(|run| run.batch.as_ref()?.utilization));
pub const SLOWDOWN: Metric = Metric::new(
    "mean_bounded_slowdown",
    "Mean bounded slowdown",
    Number,
    Figure(|run| run.batch.as_ref()?.mean_bounded_slowdown),
);
pub const JAIN_INDEX: Metric =
    Metric::new("jain_index", "Jain's index", Number, Figure(|run| run.sharing.as_ref()?.jain_index));
pub const EVICTIONS: Metric =
    Metric::new("evictions", "Evictions", Number, Figure(|run| Some(run.sharing.as_ref()?.evictions as f64)));
pub const SUBMITTED: Metric =
    Metric::new("submitted", "Jobs submitted", Number, Figure(|run| Some(run.jobs.submitted as f64)));
pub const FAILED: Metric = Metric::new("failed", "Jobs failed", Number, Figure(|run| Some(run.jobs.failed as f64)));
pub const UNFINISHED: Metric =
    Metric::new("unfinished", "Jobs unfinished", Number, Figure(|run| Some(run.jobs.unfinished as f64)));
pub const LOST: Metric = Metric::new("lost", "Jobs lost", Number, Figure(|run| Some(run.jobs.lost as f64)));
pub const DUPLICATED: Metric =
    Metric::new("duplicated", "Jobs completed twice", Number, Figure(|run| Some(run.jobs.duplicated as f64)));
pub const PEAK_WORKERS: Metric =
    Metric::new("peak_nodes", "Workers at the peak", Number, Figure(|run| Some(run.workers.peak? as f64)));
pub const WORKER_SECONDS: Metric =
    Metric::new("node_seconds", "Node-seconds", Number, Figure(|run| run.workers.node_seconds));
pub const KILLED_WORKERS: Metric =
    Metric::new("killed_nodes", "Workers killed by faults", Number, Figure(|run| Some(run.workers.killed? as f64)));
pub const LEAKED: Metric =
    Metric::new("leaked", "Left after teardown", Number, Figure(|run| Some(run.workers.leaked? as f64)));
pub const KILLED_WITHOUT_FAULT: Metric = Metric::new(
    "killed_without_fault",
    "Attempts killed without a fault",
    Number,
    Figure(|run| Some(run.elasticity.as_ref()?.killed_without_fault as f64)),
);
pub const WASTED_WORK: Metric =
    Metric::new("wasted_work_s", "Wasted work", Seconds, Figure(|run| Some(run.elasticity.as_ref()?.wasted_work_s)));
pub const TOO_FEW: Metric = Metric::new(
    "under_timeshare",
    "Time with too few workers",
    Ratio,
    Figure(|run| Some(run.elasticity.as_ref()?.under_timeshare)),
);
pub const TOO_MANY: Metric = Metric::new(
    "over_timeshare",
    "Time with too many workers",
    Ratio,
    Figure(|run| Some(run.elasticity.as_ref()?.over_timeshare)),
);
pub const MAX_RECOVERY: Metric =
    Metric::new("max_recovery_s", "Longest recovery", Seconds, Figure(|run| run.elasticity.as_ref()?.max_recovery_s));
