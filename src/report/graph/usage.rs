//! How full the cluster and its queue were over time.

use super::cluster_axes::{held, time_axis};
use crate::engine::analysis::schedule::nodes_held;
use crate::engine::analysis::series::Series;
use crate::engine::analysis::{History, series};
use crate::engine::model::event::Outcome;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

/// A series counts in whole numbers, so nodes are counted in these parts.
const PARTS: f64 = 1e6;

/// The steps of the nodes that completed attempts held, or the others, as shares of `whole`.
pub(super) fn nodes_in_use(history: &History, completed: bool, whole: f64) -> Vec<(f64, f64)> {
    let changes = history.jobs.iter().flat_map(|job| {
        let parts = (nodes_held(history, job) * PARTS) as i64;
        let attempts = history.attempts_of(job).iter();
        let chosen = attempts.filter(move |attempt| (attempt.outcome == Outcome::Completed) == completed);
        chosen.flat_map(move |attempt| [(attempt.start, parts), (attempt.end, -parts)])
    });
    let series = Series::from_changes(changes);
    series.points().iter().map(|&(at, parts)| (at.seconds(), parts as f64 / PARTS / whole)).collect()
}

pub fn utilization(history: &History) -> Figure {
    let nodes = f64::from(history.cluster.as_ref().map_or(1, |cluster| cluster.nodes.max(1)));
    let (share, label) = (|completed: bool| nodes_in_use(history, completed, nodes), held(history));
    // A log does not say how large its machine was.
    let axis = if history.cluster.is_some() { Axis::percent(label).range(0.0..1.0) } else { Axis::number(label) };
    let used = Panel::new(axis)
        .when_empty("No jobs ran")
        .layer(Layer::area("Completed attempts", Color::SKY, share(true)))
        .layer(Layer::area("Killed or failed attempts", Color::RED, share(false)));
    let queued = Panel::new(Axis::count("Jobs")).height(140.0).when_empty("No job had to wait").layer(Layer::series(
        "Queued",
        Color::ORANGE,
        &series::queued(history),
    ));
    Figure::new("Use of the cluster", time_axis(history)).panel(used).panel(queued)
}
