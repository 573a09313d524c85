//! Every attempt as a block of nodes and time or, where the blocks cannot be drawn to scale, the nodes that they hold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use super::attempt_subject;
use super::cluster_axes::{held, time_axis};
use super::usage::nodes_in_use;
use crate::engine::analysis::History;
use crate::engine::analysis::history::{Attempt, Job};
use crate::engine::analysis::schedule::nodes_held;
use crate::engine::model::event::Outcome;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel, Rect};

/// Heights are counted in these parts of a node, since tasks may share one.
const PARTS: f64 = 1024.0;
const MOST_LABELS: usize = 40;
/// Neighbouring blocks mostly get different shades.
const SHADES: [f64; 5] = [1.0, 0.55, 0.85, 0.4, 0.7];

/// Nodes are interchangeable and a schedule names none, so each attempt is drawn on the lowest that are free.
struct Rows {
    /// The start and end of each free stretch.
    free: BTreeMap<u64, u64>,
}

impl Rows {
    fn take(&mut self, mut height: u64) -> Vec<Range<u64>> {
        let mut taken = Vec::new();
        while height > 0
            && let Some((start, end)) = self.free.pop_first()
        {
            let cut = end.min(start + height);
            if cut < end {
                self.free.insert(cut, end);
            }
            height -= cut - start;
            taken.push(start..cut);
        }
        taken
    }

    fn give_back(&mut self, rows: &Range<u64>) {
        let end = self.free.remove(&rows.end).unwrap_or(rows.end);
        let below = self.free.range(..rows.start).next_back().filter(|(_, end)| **end == rows.start);
        self.free.insert(below.map_or(rows.start, |(start, _)| *start), end);
    }
}

/// Each attempt with its rows, in order of start.
fn place(history: &History) -> Vec<(&Attempt, Vec<Range<u64>>)> {
    let with_job = |job| history.attempts_of(job).iter().map(move |attempt| (job, attempt));
    let mut attempts: Vec<(&Job, &Attempt)> = history.jobs.iter().flat_map(with_job).collect();
    attempts.sort_by_key(|(_, attempt)| (attempt.start, Reverse(attempt.end)));
    let mut rows = Rows { free: BTreeMap::from([(0, u64::MAX)]) };
    let mut placed: Vec<(&Attempt, Vec<Range<u64>>)> = Vec::with_capacity(attempts.len());
    let mut running: BinaryHeap<Reverse<(_, usize)>> = BinaryHeap::new();
    for (job, attempt) in attempts {
        while let Some(&Reverse((_, index))) = running.peek().filter(|Reverse((end, _))| *end <= attempt.start) {
            running.pop();
            placed[index].1.iter().for_each(|taken| rows.give_back(taken));
        }
        running.push(Reverse((attempt.end, placed.len())));
        placed.push((attempt, rows.take((nodes_held(history, job) * PARTS) as u64)));
    }
    placed
}

pub fn gantt(history: &History) -> Figure {
    let placed = place(history);
    let mut completed: [Vec<(&Attempt, Rect)>; SHADES.len()] = Default::default();
    let (mut killed, mut labels) = (Vec::new(), Vec::new());
    for (index, (attempt, rows)) in placed.iter().enumerate() {
        let x = attempt.start.seconds()..attempt.end.seconds();
        let blocks =
            rows.iter().map(|rows| Rect { x: x.clone(), y: rows.start as f64 / PARTS..rows.end as f64 / PARTS });
        if placed.len() <= MOST_LABELS {
            let corner = |block: Rect| ((block.x.start, block.y.start), history.label_of(attempt.job));
            labels.extend(blocks.clone().map(corner));
        }
        let blocks = blocks.map(|block| (*attempt, block));
        match attempt.outcome {
            Outcome::Completed => completed[index % SHADES.len()].extend(blocks),
            _ => killed.extend(blocks),
        }
    }
    let layer = |label: &str, color: Color, blocks: Vec<(&Attempt, Rect)>| {
        Layer::rects(label, color, blocks.iter().map(|(_, block)| block.clone()))
            .about(blocks.iter().map(|(attempt, _)| attempt_subject(history, attempt)))
            .unless_crowded()
    };
    let mut legend = Some("Completed (shades tell neighbours apart)");
    let shaded = completed.into_iter().zip(SHADES).filter(|(blocks, _)| !blocks.is_empty());
    let shaded = shaded.map(|(blocks, shade)| layer(legend.take().unwrap_or(""), Color::SKY.tint(shade), blocks));
    let nodes = Axis::count(held(history));
    let nodes = history.cluster.as_ref().map_or(nodes.clone(), |cluster| nodes.range(0.0..cluster.nodes.into()));
    let panel = Panel::new(nodes).height(380.0).when_empty("No jobs ran").layers(shaded);
    let panel = panel.layer(layer("Killed or failed", Color::RED, killed)).layer(Layer::labels(Color::BLACK, labels));
    let panel = panel.layers([
        Layer::area("Held by completed attempts, too many to draw", Color::SKY, nodes_in_use(history, true, 1.0))
            .when_crowded(),
        Layer::area("Held by killed or failed ones", Color::RED, nodes_in_use(history, false, 1.0)).when_crowded(),
    ]);
    Figure::new("Attempts on the cluster", time_axis(history)).panel(panel)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_attempt_takes_the_lowest_free_rows_and_freed_rows_merge() {
        let mut rows = Rows { free: BTreeMap::from([(0, 10)]) };
        let taken = [2, 3, 1].map(|height| rows.take(height));
        rows.give_back(&taken[0][0]);
        assert_eq!(rows.take(4), [0..2, 6..8]);
        [6..8, 0..2, 5..6, 2..5].iter().for_each(|taken| rows.give_back(taken));
        assert_eq!(rows.free, BTreeMap::from([(0, 10)]));
    }
}
