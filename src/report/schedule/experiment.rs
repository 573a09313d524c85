//! An experiment's means and confidence intervals.

use crate::engine::analysis::confidence::Estimate;
use crate::engine::model::wording::{UNKNOWN, counted};
use crate::report::chart::{Axis, Color, Figure, Layer, Panel, Rect};
use crate::report::table::Table;
use crate::study::experiment::{Findings, Row, Scenario};

const HOURS: f64 = 1.0 / 3600.0;

fn method(findings: &Findings) -> String {
    let seeds = counted(findings.seeds.into(), "random seed");
    format!("Means over {seeds} from {}, with 95% confidence intervals", findings.first_seed)
}

fn cell(estimate: Option<Estimate>, scale: f64, decimals: usize) -> String {
    let Some(Estimate { mean, ci95 }) = estimate else { return UNKNOWN.into() };
    let spread = ci95.map(|ci95| format!(" ±{:.decimals$}", ci95 * scale)).unwrap_or_default();
    format!("{:.decimals$}{spread}", mean * scale)
}

fn table(scenario: &Scenario, seeds: u32) -> Table {
    let mut table = Table::new(
        &format!("{} requests, {} widths", scenario.strategy, scenario.widths),
        &[
            "scheduler",
            "makespan h",
            "change %",
            "shorter",
            "use %",
            "job use %",
            "response h",
            "stretch",
            "wait h",
            "kills",
        ],
    );
    for (index, row) in scenario.results.iter().enumerate() {
        let compared = |text: String| if index == 0 { String::new() } else { text };
        table.push([
            row.label.clone(),
            cell(row.makespan_s, HOURS, 1),
            compared(cell(row.makespan_change, 100.0, 1)),
            compared(format!("{}/{seeds}", row.shorter_in)),
            cell(row.utilization, 100.0, 1),
            cell(row.job_utilization, 100.0, 1),
            cell(row.response_s, HOURS, 1),
            cell(row.stretch, 1.0, 1),
            cell(row.wait_s, HOURS, 1),
            cell(row.failures, 1.0, 1),
        ]);
    }
    table
}

/// Has no final newline.
pub fn text(findings: &Findings) -> String {
    let legend = "`change` and `shorter` set the makespan against the first scheduler's on the same draw.";
    let tables = findings.scenarios.iter().map(|scenario| table(scenario, findings.seeds).to_string());
    [format!("{}.\n{legend}", method(findings))].into_iter().chain(tables).collect::<Vec<_>>().join("\n\n")
}

pub fn figure(findings: &Findings) -> Figure {
    let names = findings.scenarios.iter().map(|scenario| format!("{}, {}", scenario.strategy, scenario.widths));
    Figure::new("Schedulers and request strategies", Axis::categories("Requests and widths", names))
        .subtitle(method(findings))
        .panel(bars(findings, Axis::seconds("Makespan"), |row| row.makespan_s))
        .panel(bars(findings, Axis::seconds("Mean response"), |row| row.response_s))
        .panel(bars(findings, Axis::number("Mean stretch"), |row| row.stretch))
}

/// A group of bars for each scenario, with one bar for each scheduler.
fn bars(findings: &Findings, axis: Axis, figure: fn(&Row) -> Option<Estimate>) -> Panel {
    let schedulers = findings.scenarios.first().map_or(&[][..], |scenario| &scenario.results);
    let width = 0.8 / schedulers.len() as f64;
    let layers = schedulers.iter().enumerate().flat_map(|(index, row)| {
        let offset = (index as f64 + 0.5) * width - 0.4;
        let scenarios = findings.scenarios.iter().enumerate();
        let estimates = scenarios
            .filter_map(move |(group, scenario)| Some((group as f64 + offset, figure(&scenario.results[index])?)));
        let intervals = estimates
            .clone()
            .filter_map(|(x, Estimate { mean, ci95 })| ci95.map(|ci95| Rect { x: x..x, y: mean - ci95..mean + ci95 }));
        let means = estimates.map(|(x, estimate)| (x, estimate.mean));
        [
            Layer::bars(&row.label, Color::nth(index).tint(0.65), width, means),
            Layer::error_bars(Color::BLACK, intervals),
        ]
    });
    Panel::new(axis).height(170.0).layers(layers)
}
