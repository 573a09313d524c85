//! Compares the cluster before and after each marked change.

use std::ops::Range;

use anyhow::Result;
use serde::Serialize;

use super::history::{History, Mark, Tier};
use super::measures::{PROBE_PENDING, PROBE_TURNAROUND};
use crate::engine::model::{Span, Time};

pub const USUAL_WINDOW: Span = Span::secs(86_400);

/// sdiag's own means and maxima are left out: they run from midnight, across the change.
const COMPARED: [(&str, &str); 21] = [
    ("jobs.running", "Running jobs"),
    ("jobs.pending", "Pending jobs"),
    ("jobs.submitted_per_minute", "Jobs submitted a minute"),
    ("jobs.started_per_minute", "Jobs started a minute"),
    ("jobs.completed_per_minute", "Jobs completed a minute"),
    ("jobs.failed_per_minute", "Jobs failed a minute"),
    ("jobs.backfilled_per_minute", "Jobs backfilled a minute"),
    ("server_threads", "Server threads"),
    ("agent_queue", "Agent queue"),
    ("dbd_agent_queue", "Database queue"),
    ("main.last_cycle_s", "Main cycle (s)"),
    ("main.cycles_per_minute", "Main cycles a minute"),
    ("main.queue_length", "Main queue length"),
    ("backfill.last_cycle_s", "Backfill cycle (s)"),
    ("backfill.cycles_per_minute", "Backfill cycles a minute"),
    ("backfill.last_depth", "Backfill depth"),
    ("backfill.queue_length", "Backfill queue length"),
    ("cores.allocated", "Allocated cores"),
    ("cores.used", "Used cores"),
    ("memory_gib.allocated", "Allocated memory (GiB)"),
    ("memory_gib.used", "Used memory (GiB)"),
];

#[derive(Debug, Serialize)]
pub struct Change {
    pub id: i64,
    /// Epoch seconds.
    pub at: f64,
    pub text: String,
    /// The ids of the marks so close to it that no sample tells their effects apart.
    pub together_with: Vec<i64>,
    pub measures: Vec<Comparison>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub series: String,
    pub label: String,
    pub before: Side,
    pub after: Side,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Side {
    pub mean: Option<f64>,
    pub samples: u64,
}

/// A step that reaches past the end would mix the two sides, so it counts for neither.
fn side(history: &History, series: &str, tier: Tier, during: Range<Time>) -> Result<Side> {
    let mut points = history.points(series, tier, &during)?;
    points.retain(|point| point.at + tier.step() <= during.end);
    let samples = points.iter().map(|point| point.samples).sum();
    let total: f64 = points.iter().map(|point| point.mean * point.samples as f64).sum();
    Ok(Side { mean: (samples > 0).then(|| total / samples as f64), samples })
}

/// Oldest first. Marks belong together if no whole step of the history lies between them.
fn groups(history: &History, marks: Vec<Mark>, window: Span) -> Result<Vec<Vec<Mark>>> {
    let mut groups: Vec<Vec<Mark>> = Vec::new();
    for mark in marks {
        let step = history.tier(mark.at - window, Span::ZERO)?.step();
        let interval = history.last_points(mark.at)?.into_iter().max_by_key(|(_, point)| point.at);
        let least_gap = interval.map_or(Span::secs(60), |(_, point)| point.holds).max(step.times(2.0));
        match groups.last_mut().filter(|group| group.last().is_some_and(|last| mark.at - last.at < least_gap)) {
            Some(group) => group.push(mark),
            None => groups.push(vec![mark]),
        }
    }
    Ok(groups)
}

/// Newest first. Each side is `window` long, or ends sooner at another change or at `until`.
pub fn compare(history: &History, window: Span, until: Time) -> Result<Vec<Change>> {
    let mut compared: Vec<(String, String)> = COMPARED.map(|(series, label)| (series.into(), label.into())).into();
    for (prefix, what) in [(PROBE_PENDING, "wait"), (PROBE_TURNAROUND, "turnaround")] {
        let probe = |partition| (format!("{prefix}{partition}"), format!("Probe {what} in {partition} (s)"));
        compared.extend(history.series_under(prefix)?.into_iter().map(probe));
    }
    let mut marks = history.marks()?;
    marks.retain(|mark| mark.at <= until);
    let mut changes = Vec::new();
    for group in groups(history, marks.clone(), window)? {
        let (first, last, others) = (group[0].at, group[group.len() - 1].at, marks.iter().map(|other| other.at));
        let from = others.clone().filter(|at| *at < first).fold(first - window, Time::max);
        let until = others.filter(|at| *at > last).fold(until.min(last + window), Time::min);
        let tier = history.tier(from, Span::ZERO)?;
        let mut measures = Vec::new();
        for (series, label) in compared.iter().cloned() {
            let before = side(history, &series, tier, from..first)?;
            let after = side(history, &series, tier, last..until)?;
            if before.samples + after.samples > 0 {
                measures.push(Comparison { series, label, before, after });
            }
        }
        changes.extend(group.iter().map(|mark| Change {
            id: mark.id,
            at: mark.at.seconds(),
            text: mark.text.clone(),
            together_with: group.iter().map(|other| other.id).filter(|&id| id != mark.id).collect(),
            measures: measures.clone(),
        }));
    }
    changes.reverse();
    Ok(changes)
}
