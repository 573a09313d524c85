//! The rounds of the offers benchmark.

use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::{counted, number};
use crate::engine::sched::sharing::offers::benchmark::{Round, Scenario};
use crate::report::chart::{Axis, Color, Figure, Layer, Panel};
use crate::report::table::Table;

pub fn table(rounds: &[Round]) -> Table {
    let mut table = Table::new("", &["round", "offers", "frameworks", "filters", "ms"]);
    for (index, round) in rounds.iter().enumerate() {
        let counts = [index, round.offers, round.frameworks, round.filters].map(|count| count.to_string());
        table.push(counts.into_iter().chain([format!("{:.3}", round.seconds * 1e3)]));
    }
    table
}

fn size(scenario: &Scenario) -> String {
    let agents = counted(scenario.agents.into(), if scenario.varied { "varied agent" } else { "agent" });
    format!("{agents}, {}", counted(scenario.frameworks.into(), "framework"))
}

pub fn conclusion(scenario: &Scenario, rounds: &[Round]) -> String {
    let mut times: Vec<f64> = rounds.iter().filter(|round| round.offers > 0).map(|round| round.seconds).collect();
    times.shared_sort_by(f64::total_cmp);
    let offering = format!("{}: {} of {} rounds made offers", size(scenario), times.len(), rounds.len());
    match times.get(times.len() / 2) {
        Some(median) => format!("{offering}, in a median of {} ms", number(median * 1e3)),
        None => offering,
    }
}

pub fn figure(scenario: &Scenario, rounds: &[Round]) -> Figure {
    let points = |value: fn(&Round) -> f64| (0u32..).map(f64::from).zip(rounds.iter().map(value));
    let times = Layer::points("", Color::BLUE, points(|round| round.seconds * 1e3));
    let counts = Panel::new(Axis::count("Offers"))
        .right_axis(Axis::count("Filters in force"))
        .layer(Layer::steps("Offers", Color::GREEN, points(|round| round.offers as f64)))
        .layer(Layer::steps("Filters", Color::ORANGE, points(|round| round.filters as f64)).on_right());
    Figure::new("Allocation cycles as declines pile up", Axis::count("Round").tight())
        .subtitle(size(scenario))
        .panel(Panel::new(Axis::number("Cycle (ms)")).layer(times))
        .panel(counts)
}
