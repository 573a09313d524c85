//! What most readers want of a comparison: how the plans differ, the main figures, and each user's wait.

use std::collections::BTreeMap;

use super::{ABSENT, Comparison, Entry, against, changes, headed, plans, row};
use crate::engine::analysis::metrics::{Metric, Origin};
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::waits::Waits;
use crate::engine::analysis::{checks, metrics};
use crate::engine::model::Span;
use crate::engine::model::run::Source;
use crate::engine::model::sorting::SharedSort;
use crate::plan::masking::Masking;
use crate::report::table::Table;
use crate::report::twin;
use crate::study::comparison::{Column, FIGURES};

/// A trace may have hundreds of users; the table shows those with the most jobs.
const MOST_USERS: usize = 12;

pub fn tables(comparison: &Comparison, masking: Masking) -> Vec<Table> {
    let Comparison { columns, entries, .. } = comparison;
    let (mut figures, mut users) = (main_figures(columns), users(entries));
    if columns.iter().any(|column| column.seeds(&metrics::MEAN_WAIT).is_some()) {
        [&mut figures, &mut users].into_iter().for_each(|table| table.title += " (the first seed alone)");
    }
    let tables = [changes::table(comparison), plans::table(entries, masking), figures, users];
    tables.into_iter().chain(twins(entries)).filter(|table| !table.rows.is_empty()).collect()
}

/// Each twin of Slurm against the first, over all their seeds.
fn twins(entries: &[Entry]) -> Vec<Table> {
    let mut twins =
        entries.iter().filter_map(|entry| Some((entry.label.as_str(), &entry.summary.twin.as_ref()?.seeds)));
    let Some(first) = twins.next() else { return Vec::new() };
    twins.flat_map(|other| twin::difference(first, other)).collect()
}

/// Rows in which no run has anything but zero are left out, and so are checks that none fails.
fn main_figures(columns: &[Column]) -> Table {
    let mut table = headed("Figures, with the change from the first run", columns.iter().map(|column| &column.label));
    table.push(row("Source", columns.iter().map(|column| column.word("source").to_owned())));
    if columns.iter().any(|column| column.source().is_some_and(Source::is_replay)) {
        table.push_verdicts("Verdict", columns.iter().map(|column| column.word("verdict")));
        let mut names: Vec<&str> = Vec::new();
        for (name, _) in columns.iter().flat_map(Column::checks).filter(|check| check.1 != "pass") {
            names.extend((!names.contains(&name)).then_some(name));
        }
        for name in names {
            let verdicts = columns.iter().map(|column| column.checks().find(|check| check.0 == name));
            let heading = format!("Check {name} ({})", checks::label_of(name));
            table.push_verdicts(&heading, verdicts.map(|check| check.map_or(ABSENT, |check| check.1)));
        }
    }
    // The statistics of waits and turnarounds are read down the table too, so they share their unit.
    let is_over_jobs = |metric: &Metric| !matches!(metric.origin, Origin::Figure(_));
    let of_jobs = FIGURES.iter().filter(|(metric, _)| is_over_jobs(metric));
    let of_jobs = Vec::from_iter(of_jobs.flat_map(|(metric, _)| columns.iter().map(|column| column.figure(metric))));
    for (metric, _) in FIGURES {
        let figures: Vec<Option<f64>> = columns.iter().map(|column| column.figure(metric)).collect();
        if metric.key == metrics::P95_WAIT.key || figures.iter().flatten().any(|&figure| figure != 0.0) {
            let show = metric.unit.show_alike(if is_over_jobs(metric) { &of_jobs } else { &figures });
            table.push(row(metric.label, against(&figures, show)));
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
    let mut table = headed(&format!("Mean wait of {which}"), entries.iter().map(|entry| &entry.label));
    if waits.len() > 1 {
        for (user, runs) in waits.into_iter().take(MOST_USERS) {
            let means: Vec<Option<f64>> = runs.into_iter().map(|waits| Waits::of(waits).mean).collect();
            table.push(row(user, against(&means, Unit::Seconds.show_alike(&means))));
        }
    }
    table
}
