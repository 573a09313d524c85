//! How full the cluster and its queue were over time.

use super::cluster_axes::{held, time_axis};
use crate::engine::analysis::schedule::nodes_held;
use crate::engine::analysis::series::Series;
use crate::engine::analysis::{History, series};
use crate::engine::model::event::Outcome;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

/// A series counts in whole numbers, so nodes are counted in these parts.
const PARTS: f64 = 1e6;
/// With more changes than this, single steps would blur into a band, so equal stretches are averaged.
const MOST_STEPS: usize = 400;

pub fn utilization(history: &History) -> Figure {
    let nodes = f64::from(history.cluster.as_ref().map_or(1, |cluster| cluster.nodes.max(1)));
    let averaged = history.attempts.len() > MOST_STEPS;
    let share = |completed: bool| {
        let changes = history.jobs.iter().flat_map(|job| {
            let parts = (nodes_held(history, job) * PARTS) as i64;
            let attempts = history.attempts_of(job).iter();
            let chosen = attempts.filter(move |attempt| (attempt.outcome == Outcome::Completed) == completed);
            chosen.flat_map(move |attempt| [(attempt.start, parts), (attempt.end, -parts)])
        });
        let series = Series::from_changes(changes);
        let steps: Vec<_> =
            series.points().iter().map(|&(at, parts)| (at.seconds(), parts as f64 / PARTS / nodes)).collect();
        match history.first_submit().zip(history.last_end()) {
            Some((first, last)) if averaged && !steps.is_empty() => averages(&steps, first.seconds(), last.seconds()),
            _ => steps,
        }
    };
    let label = held(history) + if averaged { ", averaged" } else { "" };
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

/// The mean of `steps`, which end at zero, over each of `MOST_STEPS` equal stretches.
fn averages(steps: &[(f64, f64)], start: f64, end: f64) -> Vec<(f64, f64)> {
    let length = (end - start) / MOST_STEPS as f64;
    let mut means: Vec<_> = (0..MOST_STEPS).map(|index| (start + index as f64 * length, 0.0)).collect();
    for (&(from, value), &(to, _)) in steps.iter().zip(&steps[1..]) {
        let overlapped = means.iter_mut().skip(((from - start) / length) as usize).take_while(|(at, _)| *at < to);
        for (at, mean) in overlapped {
            *mean += value * (to.min(*at + length) - from.max(*at)) / length;
        }
    }
    means
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn averaging_weighs_each_step_by_its_length() {
        let means = averages(&[(1.0, 1.0), (4.5, 0.0)], 0.0, 2.0 * MOST_STEPS as f64);
        assert_eq!(means[..4], [(0.0, 0.5), (2.0, 1.0), (4.0, 0.25), (6.0, 0.0)]);
    }
}
