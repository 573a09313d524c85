//! What most readers want of a comparison: how the plans differ, the main figures, and each user's wait.

use std::collections::{BTreeMap, BTreeSet};

use serde_yaml::Value;

use super::{ABSENT, Entry, against, columns, row};
use crate::engine::analysis::metrics::Metric;
use crate::engine::analysis::waits::Waits;
use crate::engine::analysis::{Summary, metrics};
use crate::engine::model::Span;
use crate::engine::model::run::Source;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::duration;
use crate::plan::masking::Masking;
use crate::plan::settings::Assignment;
use crate::report::table::Table;
use crate::report::twin;

/// A trace may have hundreds of users; the table shows those with the most jobs.
const MOST_USERS: usize = 12;

const ROWS: [&Metric; 23] = [
    &metrics::COST,
    &metrics::MEAN_WAIT,
    &metrics::P50_WAIT,
    &metrics::P95_WAIT,
    &metrics::MAX_WAIT,
    &metrics::MAKESPAN,
    &metrics::UTILIZATION,
    &metrics::SLOWDOWN,
    &metrics::JAIN_INDEX,
    &metrics::EVICTIONS,
    &metrics::SUBMITTED,
    &metrics::FAILED,
    &metrics::UNFINISHED,
    &metrics::LOST,
    &metrics::DUPLICATED,
    &metrics::PEAK_WORKERS,
    &metrics::WORKER_SECONDS,
    &metrics::KILLED_WORKERS,
    &metrics::KILLED_WITHOUT_FAULT,
    &metrics::WASTED_WORK,
    &metrics::TOO_FEW,
    &metrics::TOO_MANY,
    &metrics::MAX_RECOVERY,
];

pub fn tables(entries: &[Entry], masking: Masking) -> Vec<Table> {
    let tables = [plans(entries, masking), main_figures(entries), users(entries)];
    tables.into_iter().chain(twins(entries)).filter(|table| !table.rows.is_empty()).collect()
}

/// Each twin of Slurm against the first, over all their seeds.
fn twins(entries: &[Entry]) -> Vec<Table> {
    let mut twins =
        entries.iter().filter_map(|entry| Some((entry.label.as_str(), &entry.summary.twin.as_ref()?.seeds)));
    let Some(first) = twins.next() else { return Vec::new() };
    twins.flat_map(|other| twin::difference(first, other)).collect()
}

/// Rows in which no run has anything but zero are left out.
fn main_figures(entries: &[Entry]) -> Table {
    let mut table = columns("Figures, with the change from the first run", entries);
    table.push(row("Source", entries.iter().map(|entry| entry.info.source.to_string())));
    if entries.iter().any(|entry| entry.info.source.is_replay()) {
        table.push(row("Verdict", entries.iter().map(|entry| entry.summary.verdict.to_string())));
    }
    for metric in ROWS {
        // A schedule knows nothing of the failures in its trace.
        let is_blind = |run: &Summary| {
            metric.key == metrics::FAILED.key && run.source == Source::Scheduled && run.jobs.failed == 0
        };
        let figure = |Entry { summary, .. }: &Entry| metric.of(summary).filter(|_| !is_blind(summary));
        let figures: Vec<Option<f64>> = entries.iter().map(figure).collect();
        if metric.key == metrics::P95_WAIT.key || figures.iter().flatten().any(|&figure| figure != 0.0) {
            table.push(row(metric.label, against(&figures, metric.unit.show())));
        }
    }
    table
}

fn flatten<'a>(path: &str, value: &'a Value, settings: &mut BTreeMap<String, &'a Value>) {
    match value {
        Value::Mapping(fields) => {
            for (key, field) in fields.iter().filter_map(|(key, field)| Some((key.as_str()?, field))) {
                flatten(format!("{path}.{key}").trim_start_matches('.'), field, settings);
            }
        }
        Value::Null => {}
        other => _ = settings.insert(path.to_owned(), other),
    }
}

/// Values that differ only in what is masked get a row too.
fn plans<'a>(entries: &'a [Entry], masking: Masking) -> Table {
    let settings = |entry: &'a Entry| {
        let mut settings = BTreeMap::new();
        flatten("", entry.plan.as_ref()?, &mut settings);
        Some(settings)
    };
    let plans: Vec<Option<BTreeMap<String, &Value>>> = entries.iter().map(settings).collect();
    let mut table = columns("Where the plans differ", entries);
    for key in plans.iter().flatten().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let stated: Vec<_> = plans.iter().flatten().map(|plan| plan.get(key)).collect();
        if stated.array_windows().any(|[a, b]| a != b) {
            let shown = |value: &&Value| Assignment { key: key.clone(), value: masking.value(key, value) }.value_text();
            let values = plans.iter().map(|plan| plan.as_ref().and_then(|plan| plan.get(key)));
            table.push(row(key, values.map(|value| value.map_or(ABSENT.into(), shown))));
        }
    }
    table
}

fn users(entries: &[Entry]) -> Table {
    let mut waits: BTreeMap<&str, Vec<Vec<Span>>> = BTreeMap::new();
    for (column, Entry { history, .. }) in entries.iter().enumerate() {
        for (user, wait) in history.jobs.iter().filter_map(|job| history.user_of(job).zip(history.wait_of(job))) {
            waits.entry(user).or_insert_with(|| vec![Vec::new(); entries.len()])[column].push(wait);
        }
    }
    let mut waits: Vec<_> = waits.into_iter().collect();
    waits.shared_sort_by_key(|(_, runs)| std::cmp::Reverse(runs.iter().map(Vec::len).max()));
    let which = if waits.len() > MOST_USERS {
        format!("the {MOST_USERS} users with the most jobs")
    } else {
        "each user".into()
    };
    let mut table = columns(&format!("Mean wait of {which}"), entries);
    if waits.len() > 1 {
        for (user, runs) in waits.into_iter().take(MOST_USERS) {
            let means: Vec<Option<f64>> = runs.into_iter().map(|waits| Waits::of(waits).mean).collect();
            table.push(row(user, against(&means, duration)));
        }
    }
    table
}
