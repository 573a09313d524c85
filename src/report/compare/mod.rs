//! Runs side by side: their figures in columns, and their graphs overlaid.

mod answer;
mod cautions;
mod changes;
mod every_figure;
mod graphs;
mod plans;
mod tables;

use anyhow::Result;
use askama::Template;

pub use self::answer::answer;
pub use self::cautions::{cautions, notes};
pub use self::changes::{breach, junit};
pub use self::every_figure::table as every_figure;
pub use self::graphs::figures;
pub use self::tables::tables;
use super::graph::Graph;
use super::heading;
use super::markdown;
use super::table::Table;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::analysis::{History, Summary};
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::number;
use crate::engine::workload::Workload;
use crate::plan::PlanFile;
use crate::plan::masking::Masking;
use crate::study::comparison::{Column, Judged};
use crate::sys::secret::redact;

const ABSENT: &str = "-";

pub struct Comparison {
    /// The baseline first.
    pub columns: Vec<Column>,
    /// Those that are stored runs, of which more is known than of a saved summary.
    pub entries: Vec<Entry>,
    pub changes: Vec<Judged>,
}

pub struct Entry {
    pub label: String,
    pub info: RunInfo,
    pub summary: Summary,
    pub history: History,
    pub plan: Option<PlanFile>,
    pub workload: Option<Workload>,
}

#[derive(Template)]
#[template(path = "comparison.html")]
struct Page {
    title: String,
    answer: String,
    /// Of the limits on changes, if there are any.
    verdict: Option<Verdict>,
    headings: Vec<String>,
    cautions: Vec<String>,
    tables: Vec<Table>,
    every_figure: Table,
    notes: Vec<String>,
    graphs: Vec<String>,
    /// Graphs that cannot be overlaid, a run at a time.
    own_graphs: Vec<String>,
}

impl Comparison {
    /// Absent without limits on changes.
    pub fn verdict(&self) -> Option<Verdict> {
        self.changes.iter().map(|change| change.verdict).max()
    }
}

/// An empty table with a column for each run.
fn headed<'a>(title: &str, labels: impl Iterator<Item = &'a String>) -> Table {
    Table::new(title, &Vec::from_iter([""].into_iter().chain(labels.map(String::as_str))))
}

fn row(name: &str, cells: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    [name.to_owned()].into_iter().chain(cells)
}

/// Each figure with its change from the first: "12 (+20%)" or, where one is far off, "90 (×9)".
fn against(figures: &[Option<f64>], show: impl Fn(f64) -> String) -> Vec<String> {
    let first = figures.first().copied().flatten().filter(|&first| first > 0.0);
    let is_far = first.is_some_and(|first| figures.iter().flatten().any(|figure| figure / first >= 5.0));
    let cell =
        |figure: f64| match first.map(|first| (figure / first - 1.0) * 100.0).filter(|change| change.abs() >= 0.05) {
            Some(change) if is_far => format!("{} (×{})", show(figure), number(change / 100.0 + 1.0)),
            Some(change) if change.abs() >= 10.0 => format!("{} ({change:+.0}%)", show(figure)),
            Some(change) => format!("{} ({change:+.1}%)", show(figure)),
            None => show(figure),
        };
    figures.iter().map(|figure| figure.map_or(ABSENT.into(), cell)).collect()
}

pub fn markdown(comparison: &Comparison) -> String {
    let title = format!("## {}", markdown::text(&title(comparison)));
    let cautions =
        cautions(comparison).into_iter().map(|caution| format!("**Caution:** {}.", markdown::text(&caution)));
    let tables = tables(comparison, Masking::Arguments);
    let opening = [title, markdown::text(&answer(comparison))].into_iter().chain(cautions);
    opening.chain(tables.iter().map(markdown::table)).collect::<Vec<_>>().join("\n\n")
}

fn title(comparison: &Comparison) -> String {
    Vec::from_iter(comparison.columns.iter().map(|column| column.label.as_str())).join(", ")
}

pub fn page(comparison: &Comparison, masking: Masking) -> Result<String> {
    let entries = &comparison.entries;
    let headings = entries.iter().map(|entry| heading::of_run(&entry.info));
    let own_graphs = entries.iter().flat_map(|entry| {
        let graphs = Graph::all_of(&entry.info, &entry.history)
            .filter(|graph| matches!(graph, Graph::SupplyDemand | Graph::Utilization | Graph::Share));
        graphs.map(move |graph| (graph, entry))
    });
    let mut own_graphs: Vec<_> = own_graphs.collect();
    own_graphs.shared_sort_by_key(|&(graph, _)| graph as u8);
    let own_graphs = own_graphs.into_iter().map(|(graph, entry)| graph.draw(&entry.info, &entry.history).html());
    let page = Page {
        own_graphs: own_graphs.collect(),
        title: title(comparison),
        answer: answer(comparison),
        verdict: comparison.verdict(),
        headings: headings.collect(),
        cautions: cautions(comparison),
        tables: tables(comparison, masking),
        every_figure: every_figure(&comparison.columns),
        notes: notes(entries).iter().map(|note| redact(note)).collect(),
        graphs: if entries.is_empty() { Vec::new() } else { figures(entries).map(|(_, figure)| figure.html()).into() },
    };
    super::html(&page)
}
