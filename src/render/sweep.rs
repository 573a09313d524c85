//! A sweep as a table, CSV and a plot.

use std::io::{self, Write};

use super::chart::{Axis, Color, Figure, Layer, Panel, Rect};
use super::summary::{UNKNOWN, number};
use super::table::Table;
use crate::analysis::checks::Verdict;
use crate::analysis::confidence::Estimate;
use crate::plan::settings::{Assignment, describe};
use crate::sim::sweep::{FIGURES, Setting, Sweep, WAIT};
use crate::spelling::{counted, printable};

/// A longer table keeps only the Pareto front and the cheapest settings that pass.
const MOST_ROWS: usize = 60;
const MOST_NOTES: usize = 5;

fn with_interval(estimate: Option<Estimate>) -> String {
    match estimate.map(|estimate| (number(estimate.mean), estimate.ci95.map(number))) {
        Some((mean, Some(half))) if half != "0" => format!("{mean} ±{half}"),
        Some((mean, _)) => mean,
        None => UNKNOWN.into(),
    }
}

fn keys(sweep: &Sweep) -> impl Iterator<Item = &str> {
    sweep.settings.iter().take(1).flat_map(|setting| &setting.values).map(|assignment| assignment.key.as_str())
}

/// The places of the keys that have more than one value.
fn varied(sweep: &Sweep) -> Vec<usize> {
    let varies = |&place: &usize| sweep.settings.array_windows().any(|[a, b]| a.values[place] != b.values[place]);
    (0..keys(sweep).count()).filter(varies).collect()
}

fn pick<'a>(setting: &'a Setting, places: &[usize]) -> impl Iterator<Item = &'a Assignment> {
    places.iter().map(|&place| &setting.values[place])
}

/// The last part of each key, unless two would then be the same.
fn short_keys<'a>(sweep: &'a Sweep, places: &[usize]) -> Vec<&'a str> {
    fn last(key: &str) -> &str {
        key.rsplit('.').next().unwrap_or(key)
    }
    let is_unique = |key| keys(sweep).filter(|other| last(other) == last(key)).count() == 1;
    let keys = pick(&sweep.settings[0], places).map(|assignment| assignment.key.as_str());
    keys.map(|key| if is_unique(key) { last(key) } else { key }).collect()
}

fn cost_name(sweep: &Sweep) -> &'static str {
    if sweep.ranked_by == "cost" { "cost" } else { "node-seconds" }
}

fn failed_checks(setting: &Setting, separator: &str) -> String {
    setting.failed_checks.keys().copied().collect::<Vec<_>>().join(separator)
}

fn table(sweep: &Sweep) -> Table {
    let (mut shown, places) = (sweep.by_cost(), varied(sweep));
    let mut title = format!("{}, cheapest first", counted(shown.len() as u64, "setting"));
    if shown.len() > MOST_ROWS {
        let mut by_interest = shown.clone();
        by_interest.sort_by_key(|&index| {
            let setting = &sweep.settings[index];
            (Some(index) != sweep.cheapest, !setting.pareto, setting.verdict)
        });
        shown.retain(|index| by_interest[..MOST_ROWS].contains(index));
        title = format!("The best {MOST_ROWS} of {title} (--csv has all)");
    }
    let figures = [cost_name(sweep), "p95 wait (s)", "makespan (s)", "passed", "Pareto", "failed checks"];
    let title = format!("{title}; means of {} ±95% confidence", counted(sweep.seeds, "seed"));
    let mut table = Table::new(&title, &[&short_keys(sweep, &places)[..], &figures].concat());
    for setting in shown.into_iter().map(|index| &sweep.settings[index]) {
        let figures = [sweep.ranked_by, WAIT, "makespan_s"].map(|figure| with_interval(setting.estimate(figure)));
        let pareto = if setting.pareto { "*" } else { "" };
        let outcome = [format!("{}/{}", setting.passed, sweep.seeds), pareto.into(), failed_checks(setting, ", ")];
        table.push(pick(setting, &places).map(Assignment::value_text).chain(figures).chain(outcome));
    }
    table
}

fn notes(sweep: &Sweep) -> Table {
    let mut notes: Vec<&String> = sweep.settings.iter().flat_map(|setting| &setting.notes).collect();
    notes.sort();
    notes.dedup();
    let mut table = Table::new("Notes", &[]);
    if let Some(refusal) = sweep.skipped.first() {
        table.push([format!("skipped {}, the first {refusal}", counted(sweep.skipped.len() as u64, "setting"))]);
    }
    notes.into_iter().take(MOST_NOTES).for_each(|note| table.push([note]));
    table
}

fn name(sweep: &Sweep, setting: &Setting) -> String {
    let values: Vec<Assignment> = pick(setting, &varied(sweep)).cloned().collect();
    if values.is_empty() { "the only setting".into() } else { describe(&values) }
}

/// Has no final newline.
pub fn text(sweep: &Sweep) -> String {
    let mut parts: Vec<String> =
        [table(sweep), notes(sweep)].iter().filter(|table| !table.rows.is_empty()).map(Table::to_string).collect();
    let mut add = |heading: String, setting: &Setting| {
        parts.push(format!("{}\n  {}", printable(&heading), printable(&setting.replay)));
    };
    let order = sweep.by_cost();
    let cheaper = order.iter().take_while(|&&index| Some(index) != sweep.cheapest);
    let dearer = || order.iter().find(|&&index| sweep.settings[index].failing_seed.is_some());
    let nearest_miss = cheaper.max_by_key(|&&index| sweep.settings[index].passed).or_else(dearer);
    if let Some(setting) = nearest_miss.map(|&index| &sweep.settings[index]) {
        let failures = format!("{} of {}", sweep.seeds - setting.passed, counted(sweep.seeds, "seed"));
        add(format!("Nearest miss: {} fails {failures}. To replay one:", name(sweep, setting)), setting);
    }
    match sweep.cheapest.map(|index| &sweep.settings[index]) {
        Some(setting) => {
            let [cost, wait] = [sweep.ranked_by, WAIT].map(|figure| with_interval(setting.estimate(figure)));
            let figures = format!("{} {cost}, p95 wait {wait} s", cost_name(sweep));
            add(format!("Cheapest setting that passes: {} ({figures})", name(sweep, setting)), setting);
        }
        None => parts.push("No setting passes its checks with every seed.".into()),
    }
    parts.join("\n\n")
}

/// A row for each setting, in the grid's order.
pub fn write_csv(sweep: &Sweep, out: impl Write) -> io::Result<()> {
    let figures = FIGURES.iter().flat_map(|(name, _)| [(*name).to_owned(), format!("{name}_ci95")]);
    let outcome = ["verdict", "seeds", "passed", "pareto", "cheapest", "failed_checks", "failing_seed", "replay"];
    let header: Vec<String> = keys(sweep).map(String::from).chain(figures).chain(outcome.map(String::from)).collect();
    let rows = sweep.settings.iter().enumerate().map(|(index, setting)| {
        let figures =
            FIGURES.iter().flat_map(|(name, _)| [setting.mean(name), setting.estimate(name).and_then(|e| e.ci95)]);
        let outcome = [
            setting.verdict.to_string(),
            sweep.seeds.to_string(),
            setting.passed.to_string(),
            setting.pareto.to_string(),
            (sweep.cheapest == Some(index)).to_string(),
            failed_checks(setting, " "),
            setting.failing_seed.map(|seed| seed.to_string()).unwrap_or_default(),
            setting.replay.clone(),
        ];
        let figures = figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default());
        setting.values.iter().map(Assignment::value_text).chain(figures).chain(outcome)
    });
    super::csv::write(out, &header, rows)
}

/// Cost against wait, with the Pareto front.
pub fn plot(sweep: &Sweep) -> Figure {
    let settings = || sweep.by_cost().into_iter().map(|index| &sweep.settings[index]);
    let point = |setting: &Setting| setting.mean(sweep.ranked_by).zip(setting.mean(WAIT));
    let points = |passes: bool| settings().filter(move |s| (s.verdict == Verdict::Pass) == passes).filter_map(point);
    let interval = |estimate: Option<Estimate>| {
        estimate.and_then(|Estimate { mean, ci95 }| ci95.map(|half| mean - half..mean + half))
    };
    let bars = settings().filter_map(|setting| {
        Some(Rect { x: interval(setting.estimate(sweep.ranked_by))?, y: interval(setting.estimate(WAIT))? })
    });
    let (front, cheapest) =
        (|| settings().filter(|setting| setting.pareto), sweep.cheapest.map(|i| &sweep.settings[i]));
    let places = varied(sweep);
    let label = |setting: &Setting| {
        Some((point(setting)?, pick(setting, &places).map(Assignment::value_text).collect::<Vec<_>>().join(", ")))
    };
    let panel = Panel::new(Axis::seconds("95th percentile of the wait")).height(400.0).layers([
        Layer::error_bars(Color::GREY.tint(0.5), bars),
        Layer::line("Pareto front", Color::BLACK, front().filter_map(point)).dashed(),
        Layer::crosses("Fails", Color::RED, points(false)),
        Layer::points("Passes", Color::BLUE, points(true)),
        Layer::points("Cheapest that passes", Color::ORANGE, cheapest.and_then(point)),
        Layer::labels(Color::BLACK, cheapest.into_iter().chain(front()).filter_map(label)),
    ]);
    let x = Axis::number(if sweep.ranked_by == "cost" { "Cost" } else { "Node-seconds" }).tight();
    let labels = short_keys(sweep, &places).join(", ");
    let labels = if labels.is_empty() { labels } else { format!("; labels give {labels}") };
    let subtitle = format!("Means of {} with 95% confidence intervals{labels}", counted(sweep.seeds, "seed"));
    Figure::new("Cost against wait", x).subtitle(subtitle).panel(panel.when_empty("No job started"))
}
