//! The workers that a run had, against those that it needed.

use super::{faults, time_axis};
use crate::engine::analysis::History;
use crate::engine::analysis::elasticity::{Balance, Provisioning};
use crate::engine::model::run::RunInfo;
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};

pub(super) fn supply_demand(info: &RunInfo, history: &History) -> Figure {
    let mut steps: [Vec<(f64, f64)>; 5] = Default::default();
    for Balance { from, supply, demand, .. } in Provisioning::of(info, history).iter().flat_map(Provisioning::balances)
    {
        let values = [supply.min(demand), (demand - supply).max(0), (supply - demand).max(0), demand, supply];
        for (steps, value) in steps.iter_mut().zip(values.map(|value| value as f64)) {
            if steps.last().is_none_or(|&(_, before)| before != value) {
                steps.push((from.seconds(), value));
            }
        }
    }
    let [met, too_few, too_many, demand, supply] = steps;
    let panel = Panel::new(Axis::count("Workers")).height(340.0).layers(faults(history)).layers([
        Layer::area("Demand met", Color::BLUE.tint(0.3), met),
        Layer::area("Too few", Color::RED.tint(0.4), too_few),
        Layer::area("Too many", Color::GREEN.tint(0.4), too_many),
        Layer::steps("Demand", Color::RED, demand),
        Layer::steps("Supply", Color::BLUE, supply),
    ]);
    let panel = panel.when_empty("This run has no jobs, or does not say when its workers were up");
    Figure::new("Supply against demand", time_axis(history)).panel(panel)
}
