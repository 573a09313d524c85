//! Runs as their summaries' JSON gives them, so that one saved by any release compares like a stored run.

mod max_change;

use anyhow::Result;
use serde_json::Value;

pub use self::max_change::{Judged, MaxChange};
use crate::engine::analysis::Summary;
use crate::engine::analysis::metrics::{self, Metric};
use crate::engine::model::format::Format;
use crate::engine::model::run::Source;
use crate::sys::exit::Exit;

/// Each with its place in a summary, in the order in which they are shown.
pub const FIGURES: [(&Metric, &str); 27] = [
    (&metrics::COST, "/cost"),
    (&metrics::MEAN_WAIT, "/wait_s/mean"),
    (&metrics::P50_WAIT, "/wait_s/p50"),
    (&metrics::P95_WAIT, "/wait_s/p95"),
    (&metrics::P99_WAIT, "/wait_s/p99"),
    (&metrics::MAX_WAIT, "/wait_s/max"),
    (&metrics::MEAN_TURNAROUND, "/turnaround_s/mean"),
    (&metrics::P95_TURNAROUND, "/turnaround_s/p95"),
    (&metrics::MAX_TURNAROUND, "/turnaround_s/max"),
    (&metrics::MAKESPAN, "/makespan_s"),
    (&metrics::UTILIZATION, "/batch/utilization"),
    (&metrics::SLOWDOWN, "/batch/mean_bounded_slowdown"),
    (&metrics::JAIN_INDEX, "/sharing/jain_index"),
    (&metrics::EVICTIONS, "/sharing/evictions"),
    (&metrics::SUBMITTED, "/jobs/submitted"),
    (&metrics::FAILED, "/jobs/failed"),
    (&metrics::UNFINISHED, "/jobs/unfinished"),
    (&metrics::LOST, "/jobs/lost"),
    (&metrics::DUPLICATED, "/jobs/duplicated"),
    (&metrics::PEAK_WORKERS, "/nodes/peak"),
    (&metrics::WORKER_SECONDS, "/nodes/node_seconds"),
    (&metrics::KILLED_WORKERS, "/nodes/killed"),
    (&metrics::KILLED_WITHOUT_FAULT, "/elasticity/killed_without_fault"),
    (&metrics::WASTED_WORK, "/elasticity/wasted_work_s"),
    (&metrics::TOO_FEW, "/elasticity/under_timeshare"),
    (&metrics::TOO_MANY, "/elasticity/over_timeshare"),
    (&metrics::MAX_RECOVERY, "/elasticity/max_recovery_s"),
];

pub struct Column {
    pub label: String,
    pub summary: Value,
}

impl Column {
    pub fn of(label: String, summary: &Summary) -> Result<Self> {
        Ok(Self { label, summary: serde_json::to_value(summary)? })
    }

    /// `text` is what `--json` printed, and `label` the name of its file.
    pub fn saved(label: String, text: &str) -> Result<Self> {
        let refuse = |cause: &str| {
            Exit::Input
                .because(format!("{label} is no summary: {cause}; save one with `epumgmt summary --json > FILE.json`"))
        };
        Format::Output.check_json(text.as_bytes(), &label)?;
        let mut summary: Value =
            serde_json::from_str(text).map_err(|error| refuse(&format!("it is not JSON ({error})")))?;
        if let Some(field) =
            ["format", "source", "verdict", "jobs", "wait_s"].into_iter().find(|&field| summary[field].is_null())
        {
            return Err(refuse(&format!("it has no `{field}`")));
        }
        summary.as_object_mut().and_then(|fields| fields.remove("format"));
        Ok(Self { label, summary })
    }

    pub fn figure(&self, metric: &Metric) -> Option<f64> {
        let (_, place) = FIGURES.iter().find(|(known, _)| known.key == metric.key)?;
        let figure = self.summary.pointer(place)?.as_f64()?;
        // A schedule knows nothing of the failures in its trace.
        let is_blind = metric.key == metrics::FAILED.key && self.source() == Some(Source::Scheduled) && figure == 0.0;
        (!is_blind).then_some(figure)
    }

    /// The figure for each seed, where a twin of Slurm kept it for several.
    pub fn seeds(&self, metric: &Metric) -> Option<Vec<f64>> {
        let seeds = self.summary["twin"]["seeds"][metric.key].as_array().filter(|seeds| seeds.len() > 1)?;
        seeds.iter().map(Value::as_f64).collect()
    }

    pub fn mean_of_seeds(&self, metric: &Metric) -> Option<f64> {
        self.seeds(metric).map(|seeds| seeds.iter().sum::<f64>() / seeds.len() as f64)
    }

    pub fn source(&self) -> Option<Source> {
        serde_json::from_value(self.summary["source"].clone()).ok()
    }

    /// A field that is text, such as `verdict`.
    pub fn word(&self, field: &str) -> &str {
        self.summary[field].as_str().unwrap_or_default()
    }

    /// The name and the verdict of each.
    pub fn checks(&self) -> impl Iterator<Item = (&str, &str)> {
        let checks = self.summary["checks"].as_array().into_iter().flatten();
        checks.filter_map(|check| check["name"].as_str().zip(check["verdict"].as_str()))
    }

    /// Jobs that did not complete, and whose times may therefore be missing from the figures.
    pub fn undone(&self) -> f64 {
        [&metrics::FAILED, &metrics::UNFINISHED, &metrics::LOST]
            .into_iter()
            .filter_map(|metric| self.figure(metric))
            .sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::workload::Workload;
    use crate::plan::PlanFile;
    use crate::study::trial::Trial;

    #[test]
    fn each_figure_is_where_the_table_says() {
        let file = PlanFile::parse("pool: {price_per_hour: 1, boot: 7}".to_owned(), "").unwrap();
        let jobs: String = (0..200).map(|job| format!("SUBMIT {job} 1 {} {job}\n", job + 1)).collect();
        let workload = Workload::parse(&(jobs + "KILL 30 1"), "").unwrap();
        let summary = Trial { plan: &file.plan, workload: &workload, seed: 0 }.summary().unwrap();
        let column = Column::of(String::new(), &summary).unwrap();
        for (metric, place) in FIGURES {
            assert_eq!(column.figure(metric), metric.of(&summary), "{place}");
        }
    }
}
