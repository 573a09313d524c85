//! One HTML page that holds everything about a run and needs no other file.

mod focus;
mod listing;
mod lists;

use std::ops::Range;

use anyhow::Result;
use askama::Template;
use serde::Serialize;

use self::focus::Focus;
use self::listing::{Listing, ListingData, moment};
use self::lists::Worst;
use super::graph::{Graph, Window, time_range};
use super::heading;
use super::table::Table;
use super::{script, summary};
use crate::engine::analysis::findings::Finding;
use crate::engine::analysis::{History, Summary};
use crate::engine::model::JobId;
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::{UNKNOWN, counted, shortened};
use crate::sys::secret::redact;

const JOBS_OF_A_FINDING: usize = 10;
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
    history: &'a History,
    heading: String,
    reason: String,
    created: String,
    /// The value and limit of each of the summary's checks.
    measures: Vec<(String, String)>,
    tables: Vec<Table>,
    /// Each with its jobs: their keys and labels.
    findings: Vec<(&'a Finding, Vec<(usize, String)>)>,
    /// The start and end of the graphs, if they show only a part of the run.
    window: Option<(String, String)>,
    /// The seconds that the graphs show.
    time: Range<f64>,
    graphs: Vec<(Graph, String)>,
    /// Each with its title.
    listings: Vec<(&'static str, &'a Listing)>,
    data: String,
    plan: Option<&'a str>,
    workload: Option<String>,
    builds: Table,
}

#[derive(Serialize)]
struct RunData<'a> {
    context: f64,
    listings: [ListingData<'a>; 5],
}

/// The window narrows the graphs and the listings. It must meet the run's `time_range`.
pub fn page(
    info: &RunInfo,
    history: &History,
    mut summary: Summary,
    origin: &Origin<'_>,
    window: Window,
) -> Result<String> {
    // These may quote what a failed command printed.
    let details = summary.checks.iter_mut().filter_map(|check| check.detail.as_mut());
    let causes = summary.failures.iter_mut().map(|failure| &mut failure.cause);
    for text in summary.notes.iter_mut().chain(details).chain(causes) {
        *text = redact(text);
    }
    let worst = Worst::of(history, window);
    let Focus { detail, context, jobs: mut keys, total } = Focus::of(history, &summary, &worst, window);
    let key_of = |id: JobId| history.jobs.binary_search_by_key(&id, |job| job.id).ok();
    let mut listed = |id: JobId| key_of(id).inspect(|&key| keys.push(key));
    let mut named: &[JobId] = &[];
    let findings = summary.findings.iter().map(|finding| {
        // The causes of one failure mostly share their jobs.
        let count = if std::mem::replace(&mut named, &finding.jobs) == finding.jobs { 0 } else { JOBS_OF_A_FINDING };
        let jobs = finding.jobs.iter().take(count).filter_map(|&id| Some((listed(id)?, history.label_of(id))));
        (finding, jobs.collect())
    });
    let findings = findings.collect();
    let graphs = Graph::reported(info, history).into_iter().map(|graph| {
        let figure = graph.draw_during(info, history, window).subtitle("");
        (graph, figure.html_with(&detail, &mut |id| listed(id).map_or(f64::NAN, |key| key as f64)))
    });
    let graphs = graphs.collect();
    keys.extend([&worst.not_completed, &worst.by_wait, &worst.others].into_iter().flatten());
    keys.sort_unstable();
    keys.dedup();
    let listings = [
        lists::jobs(history, &keys, &worst, total.max(keys.len())),
        lists::faults(history, window),
        lists::decisions(history, window, &|at| detail.focus.iter().any(|time| time.contains(&at.seconds()))),
        lists::attempts(history, &keys),
        lists::workers(history, &keys, window),
    ];
    let shown = ["The worst jobs", "Faults", "The scaler's decisions"].into_iter().zip(&listings);
    let time = window.cut(time_range(history));
    let page = Page {
        heading: heading::of_run(info),
        reason: summary::reason(&summary),
        created: origin.created.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        measures: summary.checks.iter().map(summary::value_and_limit).collect(),
        tables: summary::tables(&summary),
        findings,
        window: (window != Window::WHOLE).then(|| (moment(time.start), moment(time.end))),
        time,
        graphs,
        listings: shown.filter(|(_, listing)| !listing.is_empty()).collect(),
        data: script::data(&RunData { context, listings: listings.each_ref().map(Listing::data) }),
        history,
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
    let shown = |line: &str| shortened(line, LONGEST_LINE) + "\n";
    let count = text.lines().count();
    if count <= HEAD_LINES + TAIL_LINES {
        return text.lines().map(shown).collect();
    }
    let gap = format!("# … {} left out …\n", counted((count - HEAD_LINES - TAIL_LINES) as u64, "line"));
    let (head, tail) = (text.lines().take(HEAD_LINES), text.lines().skip(count - TAIL_LINES));
    head.map(shown).chain([gap]).chain(tail.map(shown)).collect()
}
