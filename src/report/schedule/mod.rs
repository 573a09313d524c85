//! Tables and figures of batch schedules, request sequences and experiments.

pub mod advice;
pub mod experiment;

use super::table::Table;
use crate::engine::analysis::schedule::Efficiency;
use crate::engine::model::wording::{UNKNOWN, counted, number, percent, seconds};

pub fn tables(batch: &Efficiency) -> Vec<Table> {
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
