//! Runs side by side: their figures in columns, and their graphs overlaid.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use serde_json::Value;

use super::chart::{Axis, Color, Figure, Layer, Panel};
use super::graph::{Graph, time_range};
use super::summary::{heading, number};
use super::table::Table;
use crate::analysis::series::{self, Series};
use crate::analysis::{Ledger, Summary};
use crate::model::run::RunInfo;

const ABSENT: &str = "-";
/// A trace may have hundreds of users; the table shows a few figures of those who ran the most work.
const MOST_USERS: usize = 10;
const USER_FIGURES: [&str; 4] = ["/wait_s/mean", "/wait_s/p95", "/share", "/work_lost_s"];

pub struct Entry {
    pub label: String,
    pub info: RunInfo,
    pub summary: Summary,
    pub ledger: Ledger,
}

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page {
    title: String,
    headings: Vec<String>,
    table: Table,
    notes: Vec<String>,
    graphs: Vec<String>,
    /// Graphs that cannot be overlaid, a run at a time.
    own_graphs: Vec<String>,
}

/// The summary's parts that hold figures, in the order of the table.
const SECTIONS: [&str; 10] =
    ["jobs", "wait_s", "makespan_s", "cost", "nodes", "controller", "lag_ms", "elasticity", "batch", "sharing"];

/// Each number under its path in the summary's JSON. Lists are left out.
fn flatten(path: String, value: &Value, figures: &mut Vec<(String, f64)>) {
    match value {
        Value::Number(figure) => figures.extend(figure.as_f64().map(|figure| (path, figure))),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().filter(|(name, _)| *name != "users").collect();
            let order = ["submitted", "started", "completed", "launched", "mean", "p50", "p95", "p99"];
            fields.sort_by_key(|(name, _)| order.iter().position(|first| first == name).unwrap_or(order.len()));
            fields.into_iter().for_each(|(name, field)| flatten(format!("{path}.{name}"), field, figures));
        }
        _ => {}
    }
}

fn busiest_users(entries: &[Entry]) -> Vec<&str> {
    let sharings = entries.iter().filter_map(|entry| entry.summary.sharing.as_ref());
    let mut work: BTreeMap<&str, f64> = BTreeMap::new();
    sharings.flat_map(|sharing| &sharing.users).for_each(|(name, user)| *work.entry(name).or_default() += user.work_s);
    let mut users: Vec<&str> = work.keys().copied().collect();
    users.sort_by(|a, b| work[b].total_cmp(&work[a]));
    users.truncate(MOST_USERS);
    users
}

/// Every figure that some run has, with its value in each run.
fn figures_by_path(entries: &[Entry]) -> Result<Vec<(String, Vec<Option<f64>>)>> {
    let documents = entries.iter().map(|entry| serde_json::to_value(&entry.summary)).collect::<Result<Vec<_>, _>>()?;
    let mut rows: Vec<(String, Vec<Option<f64>>)> = Vec::new();
    for section in SECTIONS {
        for (column, document) in documents.iter().enumerate() {
            let mut figures = Vec::new();
            flatten(section.to_owned(), &document[section], &mut figures);
            for (path, figure) in figures {
                let place = rows.iter().position(|(known, _)| *known == path).unwrap_or_else(|| {
                    rows.push((path, vec![None; entries.len()]));
                    rows.len() - 1
                });
                rows[place].1[column] = Some(figure);
            }
        }
    }
    for user in busiest_users(entries) {
        rows.extend(USER_FIGURES.map(|figure| {
            let values = documents.iter().map(|document| document["sharing"]["users"][user].pointer(figure)?.as_f64());
            (format!("sharing.users.{user}{}", figure.replace('/', ".")), values.collect())
        }));
    }
    Ok(rows)
}

/// "12 (+20%)", where the first run has the figure too.
fn against(first: Option<f64>, figure: Option<f64>) -> String {
    let Some(figure) = figure else { return ABSENT.into() };
    match first.filter(|&first| first > 0.0).map(|first| (figure / first - 1.0) * 100.0) {
        Some(change) if change.abs() >= 10.0 => format!("{} ({change:+.0}%)", number(figure)),
        Some(change) if change.abs() >= 0.05 => format!("{} ({change:+.1}%)", number(figure)),
        _ => number(figure),
    }
}

/// A column for each run, and a row for each figure that any of them has.
pub fn table(entries: &[Entry]) -> Result<Table> {
    let header: Vec<&str> = [""].into_iter().chain(entries.iter().map(|entry| entry.label.as_str())).collect();
    let mut table = Table::new("", &header);
    let summaries = || entries.iter().map(|entry| &entry.summary);
    let mut push = |name: &str, cells: Vec<String>| table.push([name.to_owned()].into_iter().chain(cells));
    push("source", summaries().map(|summary| summary.source.to_string()).collect());
    for (path, values) in figures_by_path(entries)? {
        push(&path, values.iter().map(|&figure| against(values[0], figure)).collect());
    }
    let mut checks: Vec<&str> = summaries().flat_map(|summary| &summary.checks).map(|check| check.name).collect();
    checks.sort_unstable();
    checks.dedup();
    for name in checks {
        let verdicts = summaries().map(|summary| summary.checks.iter().find(|check| check.name == name));
        let cells = verdicts.map(|check| check.map_or(ABSENT.into(), |check| check.verdict.to_string()));
        push(&format!("checks.{name}"), cells.collect());
    }
    push("verdict", summaries().map(|summary| summary.verdict.to_string()).collect());
    Ok(table)
}

/// Each run's notes, after its name.
pub fn notes(entries: &[Entry]) -> Vec<String> {
    let notes = entries.iter().flat_map(|entry| entry.summary.notes.iter().map(move |note| (&entry.label, note)));
    notes.map(|(label, note)| format!("{label}: {note}")).collect()
}

/// A layer for each run. Every other one is dashed, so that equal runs do not hide each other.
fn overlay(entries: &[Entry], layer: impl Fn(&str, Color, &Ledger) -> Layer) -> Vec<Layer> {
    let layers = entries.iter().enumerate().map(|(index, entry)| {
        let layer = layer(&entry.label, Color::nth(index), &entry.ledger);
        if index % 2 == 1 { layer.dashed() } else { layer }
    });
    layers.collect()
}

fn over_time(entries: &[Entry]) -> Figure {
    let ranges = entries.iter().map(|entry| time_range(&entry.ledger));
    let range = ranges.fold(0.0..0.0, |all: std::ops::Range<f64>, one| all.start.min(one.start)..all.end.max(one.end));
    let panel = |label: &str, count: fn(&Ledger) -> Series| {
        let layers = overlay(entries, |label, color, ledger| {
            let (counts, end) = (count(ledger), time_range(ledger).end);
            let points = counts.points().iter().map(|&(at, count)| (at.seconds(), count as f64));
            let start = counts.points().first().map(|_| (f64::NEG_INFINITY, 0.0));
            let during = start.into_iter().chain(points).take_while(|&(at, _)| at <= end);
            Layer::steps(label, color, during.chain([(end, f64::NAN)]))
        });
        Panel::new(Axis::count(label)).height(130.0).layers(layers).when_empty("None of the runs records any")
    };
    let figure = Figure::new("Runs over time", Axis::seconds("Time").range(range))
        .panel(panel("Completed jobs", series::completed))
        .panel(panel("Queued jobs", series::queued))
        .panel(panel("Running jobs", series::running));
    let has_workers = entries.iter().any(|entry| entry.summary.nodes.peak > Some(0));
    if has_workers { figure.panel(panel("Workers", series::workers)) } else { figure }
}

/// A curve stops short of 100% by the jobs that never started, or whose wait is not known.
fn waits(entries: &[Entry]) -> Figure {
    let layers = overlay(entries, |label, color, ledger| {
        let mut waits: Vec<_> = ledger.jobs.iter().filter_map(|job| ledger.wait_of(job)).collect();
        waits.sort_unstable();
        let start = waits.first().map(|_| (0.0, 0.0));
        let shares = (1u32..).map(|count| f64::from(count) / ledger.jobs.len() as f64);
        Layer::steps(label, color, start.into_iter().chain(waits.iter().map(|wait| wait.seconds()).zip(shares)))
    });
    let longest = entries.iter().filter_map(|entry| entry.summary.wait_s.max).fold(0.0, f64::max);
    let panel = Panel::new(Axis::percent("Jobs started").range(0.0..1.03)).height(300.0).layers(layers);
    Figure::new("Jobs started within a wait", Axis::seconds("Wait").range(0.0..longest * 1.02))
        .panel(panel.when_empty("No job started in any of the runs"))
}

/// Each figure, with a name for its file.
pub fn figures(entries: &[Entry]) -> [(&'static str, Figure); 2] {
    [("over-time", over_time(entries)), ("waits", waits(entries))]
}

pub fn page(entries: &[Entry]) -> Result<String> {
    let headings = entries.iter().map(|Entry { summary, .. }| {
        heading(summary.run.as_ref(), summary.source, summary.speed, summary.seed, &summary.setup)
    });
    let own_graphs = entries.iter().flat_map(|entry| {
        let graphs = Graph::all_of(&entry.info, &entry.ledger)
            .filter(|graph| matches!(graph, Graph::SupplyDemand | Graph::Utilization | Graph::Share));
        graphs.map(move |graph| (graph, entry))
    });
    let mut own_graphs: Vec<_> = own_graphs.collect();
    own_graphs.sort_by_key(|&(graph, _)| graph as u8);
    let own_graphs = own_graphs.into_iter().map(|(graph, entry)| graph.draw(&entry.info, &entry.ledger).svg());
    let page = Page {
        own_graphs: own_graphs.collect::<Result<_>>()?,
        title: entries.iter().map(|entry| entry.label.as_str()).collect::<Vec<_>>().join(", "),
        headings: headings.collect(),
        table: table(entries)?,
        notes: notes(entries),
        graphs: figures(entries).iter().map(|(_, figure)| figure.svg()).collect::<Result<_>>()?,
    };
    Ok(page.render()?)
}
