//! The runs' graphs, overlaid.

use super::Entry;
use crate::engine::analysis::series::Series;
use crate::engine::analysis::{History, series};
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};
use crate::report::graph::{faults, time_range, wait_limits};

/// A layer for each run. Every other one is dashed, so that equal runs do not hide each other.
fn overlay(entries: &[Entry], layer: impl Fn(&str, Color, &History) -> Layer) -> Vec<Layer> {
    let layers = entries.iter().enumerate().map(|(index, entry)| {
        // Orange and red would both be dashed, and hard to tell apart.
        let color = if index == 3 { Color::BLACK } else { Color::nth(index) };
        let layer = layer(&entry.label, color, &entry.history);
        if index % 2 == 1 { layer.dashed() } else { layer }
    });
    layers.collect()
}

fn over_time(entries: &[Entry]) -> Figure {
    let ranges = entries.iter().map(|entry| time_range(&entry.history));
    let range = ranges.fold(0.0..0.0, |all: std::ops::Range<f64>, one| all.start.min(one.start)..all.end.max(one.end));
    let first = &entries[0];
    let has_same_workload = entries.iter().all(|entry| entry.workload.is_some() && entry.workload == first.workload);
    let shared_faults = || if has_same_workload { faults(&first.history) } else { Vec::new() };
    let panel = |label: &str, count: fn(&History) -> Series| {
        let layers = overlay(entries, |label, color, history| {
            let (counts, end) = (count(history), time_range(history).end);
            let points = counts.points().iter().map(|&(at, count)| (at.seconds(), count as f64));
            let start = counts.points().first().map(|_| (f64::NEG_INFINITY, 0.0));
            let during = start.into_iter().chain(points).take_while(|&(at, _)| at <= end);
            Layer::steps(label, color, during.chain([(end, f64::NAN)]))
        });
        Panel::new(Axis::count(label))
            .height(130.0)
            .layers(layers)
            .layers(shared_faults())
            .when_empty("None of the runs records any")
    };
    // A schedule knows nothing of the failures in its trace.
    let are_replays = entries.iter().all(|entry| entry.info.source.is_replay());
    let done =
        if are_replays { panel("Completed jobs", series::completed) } else { panel("Ended jobs", series::ended) };
    let figure = Figure::new("Runs over time", Axis::time("Time").range(range))
        .panel(done)
        .panel(panel("Queued jobs", series::queued_without_hand_overs))
        .panel(panel("Running jobs", series::running_through_hand_overs));
    let has_workers = entries.iter().any(|entry| entry.summary.workers.peak > Some(0));
    if has_workers {
        figure.panel(panel("Running workers", |history| series::worker_states(history).running))
    } else {
        figure
    }
}

/// A curve stops short of 100% by the jobs that never started, or whose wait is not known.
fn waits(entries: &[Entry]) -> Figure {
    let limits = || entries.iter().flat_map(|entry| wait_limits(&entry.info.limits));
    let longest = entries.iter().filter_map(|entry| entry.summary.wait_s.max);
    let longest = longest.chain(limits().map(|(_, limit)| limit)).fold(0.0, f64::max);
    let (x, place): (Axis, fn(f64) -> f64) =
        if longest < 600.0 { (Axis::seconds("Wait"), |wait| wait) } else { (Axis::log_seconds("Wait"), Axis::log_of) };
    let layers = overlay(entries, |label, color, history| {
        let mut waits: Vec<_> = history.jobs.iter().filter_map(|job| history.wait_of(job)).collect();
        waits.sort_unstable();
        let start = waits.first().map(|_| (0.0, 0.0));
        let shares = (1u32..).map(|count| f64::from(count) / history.jobs.len() as f64);
        Layer::steps(label, color, start.into_iter().chain(waits.iter().map(|wait| place(wait.seconds())).zip(shares)))
    });
    let marks = limits().map(|(name, limit)| Layer::markers(format!("Limit of {name}"), Color::BLACK, [place(limit)]));
    let panel = Panel::new(Axis::percent("Jobs started").range(0.0..1.03)).height(300.0).layers(layers).layers(marks);
    Figure::new("Jobs started within a wait", x.range(0.0..place(longest) * 1.02))
        .panel(panel.when_empty("No job started in any of the runs"))
}

/// Each figure, with a name for its file.
pub fn figures(entries: &[Entry]) -> [(&'static str, Figure); 2] {
    [("over-time", over_time(entries)), ("waits", waits(entries))]
}
