//! One HTML page that holds everything about a run and needs no other file.

use anyhow::Result;
use askama::Template;

use super::graph::Graph;
use super::heading::heading;
use super::summary;
use super::table::Table;
use crate::engine::analysis::{History, Summary};
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::{UNKNOWN, counted};
use crate::sys::secret::redact;

const HEAD_LINES: usize = 200;
const TAIL_LINES: usize = 20;
const LONGEST_LINE: usize = 400;

/// What produced a run. The plan is shown as it is given here, so its secrets must be gone.
pub struct Origin<'a> {
    pub created: jiff::Timestamp,
    pub plan: Option<&'a str>,
    pub workload: Option<&'a str>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    summary: &'a Summary,
    heading: String,
    reason: String,
    created: String,
    /// The value and limit of each of the summary's checks.
    measures: Vec<(String, String)>,
    tables: Vec<Table>,
    graphs: Vec<(Graph, String)>,
    plan: Option<&'a str>,
    workload: Option<String>,
    builds: Table,
}

pub fn page(info: &RunInfo, history: &History, mut summary: Summary, origin: &Origin<'_>) -> Result<String> {
    // These may quote what a failed command printed.
    let details = summary.checks.iter_mut().filter_map(|check| check.detail.as_mut());
    let causes = summary.failures.iter_mut().map(|failure| &mut failure.cause);
    for text in summary.notes.iter_mut().chain(details).chain(causes) {
        *text = redact(text);
    }
    let graphs = Graph::reported(info, history).into_iter().map(|graph| (graph, graph.draw(info, history).svg()));
    let page = Page {
        heading: heading(info.name.as_ref(), info.source, info.speed, info.seed, &info.setup),
        reason: summary::reason(&summary),
        created: origin.created.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        measures: summary.checks.iter().map(summary::value_and_limit).collect(),
        tables: summary::tables(&summary),
        graphs: graphs.collect(),
        plan: origin.plan,
        workload: origin.workload.map(abridge),
        builds: builds(history),
        summary: &summary,
    };
    super::html(&page)
}

fn builds(history: &History) -> Table {
    let mut builds: Vec<_> =
        history.processes.iter().map(|process| (&process.role, &process.version, process.commit.as_deref())).collect();
    builds.shared_sort();
    let mut table = Table::new("Builds", &["Role", "Version", "Commit", "Processes that reported"]);
    for same in builds.chunk_by(|a, b| a == b) {
        let (role, version, commit) = same[0];
        table.push([role, version, commit.unwrap_or(UNKNOWN), &same.len().to_string()]);
    }
    table
}

fn abridge(text: &str) -> String {
    let shown = |line: &str| match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…\n", &line[..end]),
        None => format!("{line}\n"),
    };
    let count = text.lines().count();
    if count <= HEAD_LINES + TAIL_LINES {
        return text.lines().map(shown).collect();
    }
    let gap = format!("# … {} left out …\n", counted((count - HEAD_LINES - TAIL_LINES) as u64, "line"));
    let (head, tail) = (text.lines().take(HEAD_LINES), text.lines().skip(count - TAIL_LINES));
    head.map(shown).chain([gap]).chain(tail.map(shown)).collect()
}
