//! What the controller saw, what its policy wanted, and what held the pool back.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{faults, seconds, time_axis};
use crate::engine::analysis::{History, series};
use crate::engine::model::scaling::{Decided, Limit};
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

const NO_DECISIONS: &str = "This run has no record of a scaler's decisions";

pub(super) fn decisions(history: &History) -> Figure {
    let each =
        |value: fn(&Decided) -> f64| history.decisions.iter().map(move |(at, decided)| (at.seconds(), value(decided)));
    let mut held: BTreeMap<Limit, Vec<Range<f64>>> = BTreeMap::new();
    for (time, limit, _) in history.held_back() {
        let (times, time) = (held.entry(limit).or_default(), seconds(&time));
        match times.last_mut() {
            Some(last) if last.end >= time.start => last.end = time.end,
            _ => times.push(time),
        }
    }
    let colors = [Color::ORANGE, Color::GREEN, Color::PURPLE, Color::SKY, Color::YELLOW, Color::RED, Color::GREY];
    let held = held.into_iter().zip(colors.into_iter().cycle());
    let held = held.map(|((limit, times), color)| Layer::bands(format!("Held by {}", limit.words()), color, times));
    let running = history.decisions.first().map(|_| series::worker_states(history).running).unwrap_or_default();
    let workers = Panel::new(Axis::count("Workers")).height(200.0).when_empty(NO_DECISIONS).layers(held).layers([
        Layer::series("Running workers", Color::BLUE, &running),
        Layer::steps("Size that it ordered", Color::BLACK, each(|decided| decided.size().into())).dashed(),
        Layer::points("Size that its rule wanted", Color::RED, each(|decided| decided.wanted.into())),
    ]);
    let seen = Panel::new(Axis::count("Jobs")).height(110.0).when_empty(NO_DECISIONS).layers(faults(history));
    let seen =
        seen.layer(Layer::points("Waiting jobs that it saw", Color::ORANGE, each(|decided| decided.waiting as f64)));
    Figure::new("The scaler's decisions", time_axis(history)).panel(workers).panel(seen)
}
