//! A row for each worker, with the attempts that it ran.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::faults::{color_of, marks};
use super::{Window, attempt_subject, seconds, time_axis, worker_subject};
use crate::engine::analysis::History;
use crate::engine::analysis::history::{Attempt, Worker};
use crate::engine::model::Time;
use crate::engine::model::event::Outcome;
use crate::engine::workload::fault;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel, Rect, Subject};

const OUTCOMES: [(Outcome, &str, Color); 6] = [
    (Outcome::Completed, "Completed", Color::BLUE),
    (Outcome::Unknown, "End unknown", Color::GREEN),
    (Outcome::Evicted, "Evicted", Color::ORANGE),
    (Outcome::Timeout, "Timed out", Color::PURPLE),
    (Outcome::Failed, "Failed", Color::BLACK),
    (Outcome::Killed, "Killed", Color::RED),
];
const MOST_CAPTIONS: usize = 500;

struct Bar {
    rect: Rect,
    outcome: Outcome,
    subject: Subject,
}

pub(super) fn attempts(history: &History, window: Window) -> Figure {
    let end = |worker: &Worker| worker.ended.map_or(history.horizon, |(at, _)| at);
    let lives =
        |worker: &Worker| window.meets(&(worker.requested.or(worker.started).unwrap_or(window.from)..end(worker)));
    let workers: Vec<(usize, &Worker)> =
        history.workers.iter().enumerate().filter(|(_, worker)| lives(worker)).collect();
    let unnamed =
        history.attempts.iter().any(|attempt| history.grant_of(attempt).worker.is_none()).then_some("not named");
    let rows: Vec<&str> = workers.iter().map(|(_, worker)| worker.id.as_str()).chain(unnamed).collect();
    let mut by_worker: Vec<Vec<&Attempt>> = vec![Vec::new(); history.workers.len() + 1];
    for attempt in history.attempts.iter().filter(|attempt| window.meets(&(attempt.start..attempt.end))) {
        by_worker[history.grant_of(attempt).worker.map_or(history.workers.len(), |worker| worker as usize)]
            .push(attempt);
    }
    let (mut bars, mut most_lanes) = (Vec::new(), 1);
    for (row, index) in workers.iter().map(|&(index, _)| index).chain([history.workers.len()]).enumerate() {
        most_lanes = most_lanes.max(place(history, std::mem::take(&mut by_worker[index]), row, &mut bars));
    }
    let phase = |label: &str, color: Color, times: &dyn Fn(&Worker) -> Vec<Range<Time>>| {
        let rects = workers.iter().enumerate().flat_map(|(row, &(index, worker))| {
            let shown = times(worker).into_iter().filter(|time| time.end > time.start.max(Time::ZERO));
            shown.map(move |time| (index, Rect { x: seconds(&time), y: row as f64 - 0.46..row as f64 + 0.46 }))
        });
        Layer::rects(label, color, rects.clone().map(|(_, rect)| rect))
            .about(rects.map(|(index, _)| worker_subject(index)))
    };
    let starting = |worker: &Worker| Some(worker.requested?..worker.ready.unwrap_or(end(worker)));
    let kills = workers.iter().enumerate().filter_map(|(row, &(index, worker))| {
        worker.ended.filter(|(_, cause)| cause.is_injected_fault()).map(|(at, _)| (index, (at.seconds(), row as f64)))
    });
    // A worker goes on working while its network is at fault, so that is a strip along its row.
    let on_network = fault::definitions().filter(|(_, fault)| fault.strikes_workers() && fault.onset.is_on_network());
    let strips = on_network.map(|(kind, fault)| {
        let strips = history.faults.iter().filter(|strike| strike.kind == kind).filter_map(|strike| {
            let index = strike.worker? as usize;
            let row = workers.binary_search_by_key(&index, |&(index, _)| index).ok()? as f64;
            Some((Rect { x: seconds(&strike.time), y: row - 0.46..row - 0.2 }, worker_subject(index)))
        });
        let (rects, subjects): (Vec<Rect>, Vec<Subject>) = strips.unzip();
        Layer::rects(fault.mark.label, color_of(fault.mark), rects).about(subjects)
    });
    let shown = |outcome| if outcome == Outcome::Retried { Outcome::Failed } else { outcome };
    let with_outcome = |wanted| bars.iter().filter(move |bar| shown(bar.outcome) == wanted);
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
            Layer::rects(label, color, with_outcome(outcome).map(|bar| bar.rect.clone()))
                .about(with_outcome(outcome).map(|bar| bar.subject))
        }))
        .layer(phase("Paused", Color::GREY, &|worker| worker.pauses.clone()))
        .layers(strips)
        .layer(Layer::captions(captions.filter_map(|bar| Some((bar.rect.clone(), history.label_of(bar.subject.job?))))))
        .layer(
            Layer::crosses("Worker killed", Color::BLACK, kills.clone().map(|(_, at)| at))
                .about(kills.map(|(index, _)| worker_subject(index))),
        )
        .layers(marks(history, |fault| !fault.strikes_workers()));
    let is_wide = history.jobs.iter().any(|job| history.claim_of(job).width > 1);
    let title = if is_wide { "Attempts by worker, each on the first of its nodes" } else { "Attempts by worker" };
    Figure::new(title, time_axis(history)).panel(panel.when_empty("No worker started and no job ran"))
}

/// Splits a row into lanes, so that attempts that overlap lie side by side. Returns how many it took.
fn place(history: &History, attempts: Vec<&Attempt>, row: usize, bars: &mut Vec<Bar>) -> usize {
    let mut attempts: Vec<Attempt> = attempts.into_iter().copied().collect();
    attempts.sort_unstable_by_key(|attempt| (attempt.start, attempt.job));
    let mut busy_until: BinaryHeap<Reverse<(Time, usize)>> = BinaryHeap::new();
    let lanes = attempts.iter().map(|attempt| {
        let is_free = busy_until.peek().is_some_and(|&Reverse((end, _))| end <= attempt.start);
        let freed = if is_free { busy_until.pop() } else { None };
        let lane = freed.map_or(busy_until.len(), |Reverse((_, lane))| lane);
        busy_until.push(Reverse((attempt.end, lane)));
        lane
    });
    let lanes: Vec<usize> = lanes.collect();
    let height = 0.76 / busy_until.len() as f64;
    bars.extend(attempts.iter().zip(lanes).map(|(attempt, lane)| {
        let top = row as f64 - 0.38 + lane as f64 * height;
        let rect = Rect { x: seconds(&(attempt.start..attempt.end)), y: top..top + height };
        Bar { rect, outcome: attempt.outcome, subject: attempt_subject(history, attempt) }
    }));
    busy_until.len()
}
