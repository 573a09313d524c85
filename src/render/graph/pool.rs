//! Graphs of the workers and their controller.

use super::jobs::NO_JOBS;
use super::{faults, kill_groups, time_axis, worker_subject};
use crate::analysis::ledger::Node;
use crate::analysis::{Ledger, series};
use crate::model::event::EndCause;
use crate::model::{Span, Time};
use crate::render::chart::{Axis, Color, Figure, Layer, Panel};

/// Adds a panel of the workers, unless the run is a schedule on a fixed cluster.
pub(super) fn over_workers(figure: Figure, ledger: &Ledger) -> Figure {
    if ledger.cluster.is_some() {
        return figure;
    }
    let workers = Panel::new(Axis::count("Workers"))
        .height(130.0)
        .layer(Layer::series("Running workers", Color::BLUE, &series::workers(ledger)))
        .layer(Layer::stems("Workers killed in one second", Color::RED, kill_groups(ledger)))
        .layers(faults(ledger))
        .when_empty("This run has no record of workers starting or ending");
    figure.panel(workers)
}

pub(super) fn boot_times(ledger: &Ledger) -> Figure {
    let launches =
        || ledger.nodes.iter().zip(1u32..).filter_map(|(node, x)| Some((f64::from(x), node.requested?, node)));
    let after = |reached: fn(&Node) -> Option<Time>| {
        launches().filter_map(move |(x, at, node)| Some((x, (reached(node)? - at).max(Span::ZERO).seconds())))
    };
    let who = |reached: fn(&Node) -> Option<Time>| {
        launches().filter_map(move |(.., node)| reached(node).map(|_| worker_subject(node)))
    };
    let never_ready = |label: &str, color: Color, dismissed: bool| {
        let is_dismissed = |node: &Node| matches!(node.ended, Some((_, EndCause::ScaledIn | EndCause::Teardown)));
        let meant = launches().filter(|(.., node)| node.ready.is_none() && is_dismissed(node) == dismissed);
        let points: Vec<_> = meant.clone().map(|(x, ..)| (x, f64::INFINITY)).collect();
        Layer::crosses(format!("{label} ({})", points.len()), color, points)
            .about(meant.map(|(.., node)| worker_subject(node)))
    };
    let mark = if ledger.nodes.len() < 100 { Layer::stems } else { Layer::points };
    let panel = Panel::new(Axis::seconds("Time from request")).height(340.0).layers([
        mark("Ready for jobs", Color::BLUE, after(|node| node.ready)).about(who(|node| node.ready)),
        Layer::crosses("Machine started", Color::ORANGE, after(|node| node.started)).about(who(|node| node.started)),
        never_ready("Never ready", Color::BLACK, false),
        never_ready("Dismissed while starting", Color::GREY, true),
    ]);
    let figure = Figure::new("Worker start-up", Axis::count("Worker, in order of launch").tight());
    figure.panel(panel.when_empty("This run has no record of workers being requested"))
}

pub(super) fn controller(ledger: &Ledger) -> Figure {
    let submitted = Layer::series("Submitted jobs", Color::BLACK, &series::submitted(ledger));
    let load = Panel::new(Axis::count("Jobs so far")).height(130.0).layer(submitted);
    let controllers = Panel::new(Axis::count("Controllers")).height(110.0).layers([
        Layer::series("Running controllers", Color::GREEN, &series::controllers(ledger)),
        Layer::crosses("Controller killed", Color::BLACK, ledger.controller_kills().map(|at| (at.seconds(), 1.0))),
    ]);
    let figure = Figure::new("Controller recovery", time_axis(ledger));
    over_workers(figure.panel(load.layers(faults(ledger)).when_empty(NO_JOBS)), ledger)
        .panel(controllers.layers(faults(ledger)).when_empty("This run has no record of a controller"))
}
