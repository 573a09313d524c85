//! Runs side by side: their figures in columns, and their graphs overlaid.

mod cautions;
mod every_figure;
mod graphs;
mod tables;

use anyhow::Result;
use askama::Template;

pub use self::cautions::{cautions, notes};
pub use self::every_figure::table as every_figure;
pub use self::graphs::figures;
pub use self::tables::tables;
use super::graph::Graph;
use super::heading::heading;
use super::table::Table;
use crate::engine::analysis::{History, Summary};
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;
use crate::engine::workload::Workload;
use crate::plan::masking::Masking;
use crate::sys::secret::redact;

const ABSENT: &str = "-";

pub struct Entry {
    pub label: String,
    pub info: RunInfo,
    pub summary: Summary,
    pub history: History,
    pub plan: Option<serde_yaml::Value>,
    pub workload: Option<Workload>,
}

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page {
    title: String,
    headings: Vec<String>,
    cautions: Vec<String>,
    tables: Vec<Table>,
    every_figure: Table,
    notes: Vec<String>,
    graphs: Vec<String>,
    /// Graphs that cannot be overlaid, a run at a time.
    own_graphs: Vec<String>,
}

/// An empty table with a column for each run.
fn columns(title: &str, entries: &[Entry]) -> Table {
    let header: Vec<&str> = [""].into_iter().chain(entries.iter().map(|entry| entry.label.as_str())).collect();
    Table::new(title, &header)
}

fn row(name: &str, cells: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    [name.to_owned()].into_iter().chain(cells)
}

/// Each figure with its change from the first: "12 (+20%)", or "90 (×9)".
fn against(figures: &[Option<f64>], show: fn(f64) -> String) -> Vec<String> {
    let first = figures.first().copied().flatten().filter(|&first| first > 0.0);
    let cell = |figure: f64| match first.map(|first| (figure / first - 1.0) * 100.0) {
        Some(change @ 400.0..) => format!("{} (×{:.0})", show(figure), change / 100.0 + 1.0),
        Some(change) if change.abs() >= 10.0 => format!("{} ({change:+.0}%)", show(figure)),
        Some(change) if change.abs() >= 0.05 => format!("{} ({change:+.1}%)", show(figure)),
        _ => show(figure),
    };
    figures.iter().map(|figure| figure.map_or(ABSENT.into(), cell)).collect()
}

pub fn page(entries: &[Entry], masking: Masking) -> Result<String> {
    let headings = entries.iter().map(|Entry { summary, .. }| {
        heading(summary.run.as_ref(), summary.source, summary.speed, summary.seed, &summary.setup)
    });
    let own_graphs = entries.iter().flat_map(|entry| {
        let graphs = Graph::all_of(&entry.info, &entry.history)
            .filter(|graph| matches!(graph, Graph::SupplyDemand | Graph::Utilization | Graph::Share));
        graphs.map(move |graph| (graph, entry))
    });
    let mut own_graphs: Vec<_> = own_graphs.collect();
    own_graphs.shared_sort_by_key(|&(graph, _)| graph as u8);
    let own_graphs = own_graphs.into_iter().map(|(graph, entry)| graph.draw(&entry.info, &entry.history).svg());
    let page = Page {
        own_graphs: own_graphs.collect(),
        title: entries.iter().map(|entry| entry.label.as_str()).collect::<Vec<_>>().join(", "),
        headings: headings.collect(),
        cautions: cautions(entries),
        tables: tables(entries, masking),
        every_figure: every_figure(entries)?,
        notes: notes(entries).iter().map(|note| redact(note)).collect(),
        graphs: figures(entries).iter().map(|(_, figure)| figure.svg()).collect(),
    };
    super::html(&page)
}
