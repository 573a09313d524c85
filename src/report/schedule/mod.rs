//! Tables and figures of batch schedules, request sequences and experiments.

pub mod advice;
pub mod experiment;
mod gantt;
mod usage;

pub use self::gantt::gantt;
pub use self::usage::utilization;
use super::chart::Axis;
use super::summary::{UNKNOWN, number, percent, seconds};
use super::table::Table;
use crate::engine::analysis::History;
use crate::engine::analysis::schedule::{Batch, shared_resource};
use crate::engine::model::cluster::Unit;
use crate::engine::model::wording::counted;

pub fn tables(batch: &Batch) -> Vec<Table> {
    let shown = |value: Option<f64>, show: fn(f64) -> String| value.map_or(UNKNOWN.to_owned(), show);
    let mut table = Table::new("Schedule", &[]);
    let mut row = |name: &str, text: String| table.push([name, &text]);
    let part = batch.resource.as_ref().map(|resource| format!("the {resource} of ")).unwrap_or_default();
    let mut used = format!("{} of {part}{}", shown(batch.utilization, percent), batch.unit.count(batch.nodes));
    if batch.occupancy != batch.utilization {
        used += &format!("; {} with killed attempts", shown(batch.occupancy, percent));
    }
    row("Utilization", used);
    row("Mean bounded slowdown", shown(batch.mean_bounded_slowdown, number));
    row("Mean stretch", shown(batch.mean_stretch, number));
    row("Mean response", shown(batch.mean_response_s, seconds));
    row("Mean wait per attempt", shown(batch.mean_attempt_wait_s, seconds));
    if let Some(used) = batch.mean_job_utilization {
        row("Requested time used", format!("{} for the mean job", percent(used)));
        row("Killed at their limit", counted(batch.failures, "attempt"));
    }
    vec![table]
}

/// What heights count, for an axis.
fn held(history: &History) -> String {
    match (shared_resource(history), history.cluster.as_ref().map(|cluster| cluster.unit)) {
        (Some(resource), _) => format!("Nodes' worth of {resource}"),
        (None, Some(Unit::Cpus)) => "CPUs".into(),
        (None, Some(Unit::Nodes)) => "Nodes".into(),
        (None, None) => "Nodes, summed over jobs".into(),
    }
}

/// A trace's times may be Unix times, so the axis starts at the first submit.
fn time_axis(history: &History) -> Axis {
    match history.first_submit().zip(history.last_end()) {
        Some((first, last)) => Axis::seconds("Time").range(first.seconds()..last.seconds()),
        None => Axis::seconds("Time"),
    }
}
