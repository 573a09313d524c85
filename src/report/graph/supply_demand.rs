//! The workers that a run had, against those that it needed.

use super::{faults, time_axis};
use crate::engine::analysis::History;
use crate::engine::analysis::elasticity::{Balance, Provisioning};
use crate::engine::model::run::RunInfo;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

pub(super) fn supply_demand(info: &RunInfo, history: &History) -> Figure {
    let provisioning = Provisioning::of(info, history);
    let steps = |value: fn(&Balance) -> i64| {
        let mut before = None;
        let balances = provisioning.iter().flat_map(Provisioning::balances);
        let changes = balances.filter(move |at| before.replace(value(at)) != Some(value(at)));
        changes.map(move |at| (at.from.seconds(), value(&at) as f64))
    };
    let panel = Panel::new(Axis::count("Workers")).height(340.0).layers(faults(history)).layers([
        Layer::area("Demand met", Color::BLUE.tint(0.3), steps(|at| at.supply.min(at.demand))),
        Layer::area("Too few", Color::RED.tint(0.4), steps(|at| (at.demand - at.supply).max(0))),
        Layer::area("Too many", Color::GREEN.tint(0.4), steps(|at| (at.supply - at.demand).max(0))),
        Layer::steps("Demand", Color::RED, steps(|at| at.demand)),
        Layer::steps("Supply", Color::BLUE, steps(|at| at.supply)),
    ]);
    let panel = panel.when_empty("This run has no jobs, or does not say when its workers were up");
    Figure::new("Supply against demand", time_axis(history)).panel(panel)
}
