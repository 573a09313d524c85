//! Graphs of the workers and their controller.

use super::{NO_JOBS, Window, faults, kill_groups, time_axis, worker_subject};
use crate::engine::analysis::history::Worker;
use crate::engine::analysis::{History, series};
use crate::engine::model::event::EndCause;
use crate::engine::model::{Span, Time};
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

/// Adds a panel of the workers, unless the run is a schedule on a fixed cluster.
pub(super) fn over_workers(figure: Figure, history: &History) -> Figure {
    if history.cluster.is_some() {
        return figure;
    }
    let states = series::worker_states(history);
    let workers = Panel::new(Axis::count("Workers"))
        .height(130.0)
        .layer(Layer::series_area("Running workers", Color::BLUE.tint(0.55), &states.running))
        .layer(Layer::series_area("Paused", Color::PURPLE.tint(0.8), &states.paused))
        .layer(Layer::series_area("Starting", Color::ORANGE.tint(0.6), &states.starting))
        .layer(Layer::stems("Workers killed in one second", Color::RED, kill_groups(history)))
        .layers(faults(history))
        .when_empty("This run has no record of workers starting or ending");
    figure.panel(workers)
}

pub(super) fn boot_times(history: &History, window: Window) -> Figure {
    let launches = || {
        let launches =
            history.workers.iter().enumerate().filter_map(|(index, worker)| Some((index, worker.requested?, worker)));
        launches.filter(|&(_, at, _)| window.holds(at))
    };
    let after = |reached: fn(&Worker) -> Option<Time>| {
        launches().filter_map(move |(index, at, worker)| {
            Some((index as f64 + 1.0, (reached(worker)? - at).max(Span::ZERO).seconds()))
        })
    };
    let who = |reached: fn(&Worker) -> Option<Time>| {
        launches().filter_map(move |(index, _, worker)| reached(worker).map(|_| worker_subject(index)))
    };
    let never_ready = |label: &str, color: Color, dismissed: bool| {
        let is_dismissed = |worker: &Worker| matches!(worker.ended, Some((_, EndCause::ScaledIn | EndCause::Teardown)));
        let meant = launches().filter(|(.., worker)| worker.ready.is_none() && is_dismissed(worker) == dismissed);
        let points: Vec<_> = meant.clone().map(|(index, ..)| (index as f64 + 1.0, f64::INFINITY)).collect();
        Layer::crosses(format!("{label} ({})", points.len()), color, points)
            .about(meant.map(|(index, ..)| worker_subject(index)))
    };
    let mark = if history.workers.len() < 100 { Layer::stems } else { Layer::points };
    let panel = Panel::new(Axis::seconds("Time from request")).height(340.0).layers([
        mark("Ready for jobs", Color::BLUE, after(|worker| worker.ready)).about(who(|worker| worker.ready)),
        Layer::crosses("Machine started", Color::ORANGE, after(|worker| worker.started))
            .about(who(|worker| worker.started)),
        never_ready("Never ready", Color::BLACK, false),
        never_ready("Dismissed while starting", Color::GREY, true),
    ]);
    let figure = Figure::new("Worker start-up", Axis::count("Worker, in order of launch").tight());
    figure.panel(panel.when_empty("This run has no record of workers being requested"))
}

pub(super) fn controller(history: &History) -> Figure {
    let submitted = Layer::series("Submitted jobs", Color::BLACK, &series::submitted(history));
    let load = Panel::new(Axis::count("Jobs so far")).height(130.0).layer(submitted);
    let controllers = Panel::new(Axis::count("Controllers")).height(110.0).layers([
        Layer::series("Running controllers", Color::GREEN, &series::controllers(history)),
        Layer::crosses("Controller killed", Color::BLACK, history.controller_kills().map(|at| (at.seconds(), 1.0))),
    ]);
    let figure = Figure::new("Controller recovery", time_axis(history));
    over_workers(figure.panel(load.layers(faults(history)).when_empty(NO_JOBS)), history)
        .panel(controllers.layers(faults(history)).when_empty("This run has no record of a controller"))
}
