//! The monitor's web pages. Each is one file with relative links, so a server and a folder can hold the same ones.

use anyhow::Result;
use askama::Template;
use jiff::tz::TimeZone;

use super::plots::{LENGTHS, Length};
use super::whitespace::{sentences, tables};
use super::{NO_FIGURE, changes, date, plots, sample};
use crate::engine::model::Time;
use crate::monitor;
use crate::monitor::changes::USUAL_WINDOW;
use crate::monitor::history::History;
use crate::monitor::sample::{JobCounts, Probe, Query};
use crate::monitor::sampler::latest;
use crate::monitor::whitespace::{Job, Report};
use crate::report::html;
use crate::report::table::Table;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Page {
    Plots(Length),
    Changes,
    WhitespaceYesterday,
    WhitespaceToday,
}

impl Page {
    pub const INDEX: Self = Self::Plots(LENGTHS[1]);

    pub fn all() -> impl Iterator<Item = Self> {
        LENGTHS.map(Self::Plots).into_iter().chain([Self::Changes, Self::WhitespaceYesterday, Self::WhitespaceToday])
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Plots(length) => (length.name, length.name),
            Self::Changes => ("changes", "changes"),
            Self::WhitespaceYesterday => ("whitespace", "whitespace yesterday"),
            Self::WhitespaceToday => ("whitespace-today", "whitespace today"),
        }
    }

    pub fn file(self) -> String {
        format!("{}.html", self.names().0)
    }
}

/// What every page has at its top.
pub struct Frame {
    /// The pages to link to. None for a report that stands alone.
    pub pages: Vec<Page>,
    pub current: Page,
    pub zone: TimeZone,
}

#[derive(Template)]
#[template(path = "monitor/plots.html")]
struct Plots<'a> {
    frame: &'a Frame,
    heading: String,
    warnings: Vec<String>,
    sections: Vec<(&'static str, Vec<String>)>,
    tables: Vec<Table>,
}

#[derive(Template)]
#[template(path = "monitor/tables.html")]
struct Tables<'a> {
    frame: &'a Frame,
    title: &'a str,
    heading: String,
    warnings: Vec<String>,
    tables: Vec<Table>,
}

#[derive(Template)]
#[template(path = "monitor/whitespace.html")]
struct Whitespace<'a> {
    frame: &'a Frame,
    heading: String,
    warnings: &'a [String],
    remarks: Vec<String>,
    rankings: Vec<Ranking>,
    details: Vec<(&'a Job, Table)>,
}

struct Ranking {
    table: Table,
    /// For a table of jobs, the place in the page's details of its first row.
    first_detail: Option<usize>,
    /// For each column.
    is_figures: Vec<bool>,
}

impl Ranking {
    fn new(table: Table, first_detail: Option<usize>) -> Self {
        let is_figure = |cell: &str| cell == NO_FIGURE || cell.trim_end_matches('%').parse::<f64>().is_ok();
        let is_figures =
            |column: usize| column > 0 && table.rows.iter().all(|row: &Vec<String>| is_figure(row[column].as_str()));
        Self { is_figures: (0..table.header.len()).map(is_figures).collect(), table, first_detail }
    }
}

pub fn plots(frame: &Frame, history: &History, length: Length, until: Time) -> Result<String> {
    let (drawn, step) = plots::draw(history, length, until, &frame.zone)?;
    let mut sections = Vec::new();
    for section in drawn.chunk_by(|a, b| a.section == b.section) {
        sections.push((section[0].section, section.iter().map(|plot| plot.figure.svg()).collect()));
    }
    let mut heading = format!("The {} until {}", length.name, date(until, &frame.zone));
    heading.extend((step.0 > 0).then(|| format!(", in steps of {step}")));
    heading += &match history.newest()? {
        Some(at) => format!(". The last sample is from {}.", date(at, &frame.zone)),
        None => ". There is no sample yet.".to_owned(),
    };
    let queries: std::collections::BTreeMap<String, Query> = history.recall(latest::QUERIES)?.unwrap_or_default();
    let failure = |(name, query): (String, Query)| {
        Some(format!("No sample of {name} at {}: {}", date(Time::from_seconds(query.at), &frame.zone), query.error?))
    };
    let jobs = history.recall::<Option<JobCounts>>(latest::JOBS)?.flatten();
    let probes = history.recall::<Vec<Probe>>(latest::PROBES)?.filter(|_| queries.contains_key("probes"));
    let mut tables: Vec<Table> = jobs.as_ref().map(sample::jobs).into_iter().collect();
    tables.extend(probes.filter(|probes| !probes.is_empty()).as_deref().map(sample::probes));
    let warnings = queries.into_iter().filter_map(failure).collect();
    html(&Plots { frame, heading, warnings, sections, tables })
}

pub fn changes(frame: &Frame, history: &History) -> Result<String> {
    let compared = monitor::changes::compare(history, USUAL_WINDOW)?;
    let tables = compared.iter().map(|change| changes::table(change, &frame.zone)).collect();
    let heading = match compared.is_empty() {
        true => changes::NONE_YET,
        false => "The day before each change against the day after it. Another change cuts a side short.",
    };
    html(&Tables { frame, title: "Changes", heading: heading.to_owned(), warnings: Vec::new(), tables })
}

pub fn whitespace(frame: &Frame, report: &Report) -> Result<String> {
    let mut rankings = vec![
        Ranking::new(tables::users(report), None),
        Ranking::new(tables::accounts(report), None),
        Ranking::new(tables::jobs(report), Some(0)),
        Ranking::new(tables::advice(report), None),
        Ranking::new(tables::idle_gpus(report), Some(report.jobs.len())),
        Ranking::new(tables::nodes(report), None),
    ];
    rankings.retain(|ranking| !ranking.table.rows.is_empty());
    let others = sentences::other_states(report).map(|sentence| sentence + ".");
    let remarks = [sentences::LEGEND.to_owned()].into_iter().chain(others).collect();
    let jobs = report.jobs.iter().chain(report.idle_gpu_jobs.iter().map(|idle| &idle.job));
    let details = jobs.map(|job| (job, tables::details(job, &frame.zone))).collect();
    let heading = sentences::heading(report, &frame.zone);
    html(&Whitespace { frame, heading, warnings: &report.warnings, remarks, rankings, details })
}

/// Whether `html` is a page of a monitor's site, which links to the others.
pub fn is_ours(html: &str) -> bool {
    html.contains("<title>Slurm: ") && html.contains(&format!("<a href=\"{}\"", Page::Changes.file()))
}

/// Stands in for a report that could not be made.
pub fn no_whitespace(frame: &Frame, error: &anyhow::Error) -> Result<String> {
    let (heading, warnings) = ("There is no report.".to_owned(), vec![format!("{error:#}")]);
    html(&Tables { frame, title: "Whitespace", heading, warnings, tables: Vec::new() })
}
