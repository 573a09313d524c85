//! A row for each worker, with the attempts that it ran.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::{attempt_subject, marks, seconds, time_axis, worker_subject};
use crate::engine::analysis::History;
use crate::engine::analysis::history::{Attempt, Worker};
use crate::engine::model::Time;
use crate::engine::model::event::Outcome;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel, Rect};

const OUTCOMES: [(Outcome, &str, Color); 6] = [
    (Outcome::Completed, "Completed", Color::BLUE),
    (Outcome::Unknown, "End unknown", Color::GREEN),
    (Outcome::Evicted, "Evicted", Color::ORANGE),
    (Outcome::Timeout, "Timed out", Color::PURPLE),
    (Outcome::Failed, "Failed", Color::BLACK),
    (Outcome::Killed, "Killed", Color::RED),
];
const MOST_CAPTIONS: usize = 500;

pub(super) fn attempts(history: &History) -> Figure {
    let unnamed = history.attempts.iter().any(|attempt| attempt.worker.is_none()).then_some("not named");
    let rows: Vec<&str> = history.workers.iter().map(|worker| worker.id.as_str()).chain(unnamed).collect();
    let (bars, most_lanes) = place(history);
    let phase = |label: &str, color: Color, times: &dyn Fn(&Worker) -> Vec<Range<Time>>| {
        let rects = history.workers.iter().enumerate().flat_map(|(row, worker)| {
            let shown = times(worker).into_iter().filter(|time| time.end > time.start.max(Time::ZERO));
            shown.map(move |time| (worker, Rect { x: seconds(&time), y: row as f64 - 0.46..row as f64 + 0.46 }))
        });
        Layer::rects(label, color, rects.clone().map(|(_, rect)| rect))
            .about(rects.map(|(worker, _)| worker_subject(worker)))
    };
    let end = |worker: &Worker| worker.ended.map_or(history.horizon, |(at, _)| at);
    let starting = |worker: &Worker| Some(worker.requested?..worker.ready.unwrap_or(end(worker)));
    let kills = history.workers.iter().enumerate().filter_map(|(row, worker)| {
        worker.ended.filter(|(_, cause)| cause.is_injected_fault()).map(|(at, _)| (worker, (at.seconds(), row as f64)))
    });
    let shown = |outcome| if outcome == Outcome::Retried { Outcome::Failed } else { outcome };
    let with_outcome = |wanted| bars.iter().filter(move |(attempt, _)| shown(attempt.outcome) == wanted);
    let captions = bars.iter().filter(|_| bars.len() <= MOST_CAPTIONS);
    let row_height = (most_lanes as f64 * 15.0).clamp(22.0, 60.0);
    let panel = Panel::new(Axis::categories("Worker", &rows))
        .height((rows.len() as f64 * row_height).clamp(70.0, 900.0))
        .layer(phase("Alive", Color::SKY.tint(0.35), &|worker| worker.life(history.horizon).into_iter().collect()))
        .layer(phase("Starting", Color::ORANGE.tint(0.4), &|worker| starting(worker).into_iter().collect()))
        .layer(phase("Draining", Color::PURPLE.tint(0.4), &|worker| {
            worker.draining.map(|at| at..end(worker)).into_iter().collect()
        }))
        .layers(OUTCOMES.map(|(outcome, label, color)| {
            Layer::rects(label, color, with_outcome(outcome).map(|(_, bar)| bar.clone()))
                .about(with_outcome(outcome).map(|(attempt, _)| attempt_subject(history, attempt)))
        }))
        .layer(phase("Paused", Color::GREY, &|worker| worker.pauses.clone()))
        .layer(Layer::captions(captions.map(|(attempt, bar)| (bar.clone(), history.label_of(attempt.job)))))
        .layer(
            Layer::crosses("Worker killed", Color::BLACK, kills.clone().map(|(_, at)| at))
                .about(kills.map(|(worker, _)| worker_subject(worker))),
        )
        .layers(marks(history, |fault| !fault.strikes_workers()));
    let is_wide = history.jobs.iter().any(|job| job.width > 1);
    let title = if is_wide { "Attempts by worker, each on the first of its nodes" } else { "Attempts by worker" };
    Figure::new(title, time_axis(history)).panel(panel.when_empty("No worker started and no job ran"))
}

/// Splits each row into lanes, so that attempts that overlap lie side by side. Also returns the most lanes of a row.
fn place(history: &History) -> (Vec<(&Attempt, Rect)>, usize) {
    let row = |attempt: &Attempt| attempt.worker.map_or(history.workers.len(), |worker| worker as usize);
    let mut bars: Vec<_> =
        history.attempts.iter().map(|attempt| (attempt, Rect { x: 0.0..0.0, y: 0.0..0.0 })).collect();
    bars.sort_unstable_by_key(|(attempt, _)| (row(attempt), attempt.start, attempt.job));
    let mut most_lanes = 1;
    for bars in bars.chunk_by_mut(|(a, _), (b, _)| row(a) == row(b)) {
        let mut busy_until: BinaryHeap<Reverse<(Time, usize)>> = BinaryHeap::new();
        let lanes = bars.iter().map(|(attempt, _)| {
            let is_free = busy_until.peek().is_some_and(|&Reverse((end, _))| end <= attempt.start);
            let freed = if is_free { busy_until.pop() } else { None };
            let lane = freed.map_or(busy_until.len(), |Reverse((_, lane))| lane);
            busy_until.push(Reverse((attempt.end, lane)));
            lane
        });
        let lanes: Vec<usize> = lanes.collect();
        let height = 0.76 / busy_until.len() as f64;
        most_lanes = most_lanes.max(busy_until.len());
        for ((attempt, bar), lane) in bars.iter_mut().zip(lanes) {
            let top = row(attempt) as f64 - 0.38 + lane as f64 * height;
            *bar = Rect { x: seconds(&(attempt.start..attempt.end)), y: top..top + height };
        }
    }
    (bars, most_lanes)
}
