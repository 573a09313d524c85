//! The monitor's web pages. Each is one file with relative links, so a server and a folder can hold the same ones.

use anyhow::Result;
use askama::Template;
use jiff::tz::TimeZone;

use super::plots::{DAY, Drawn, HOUR, LENGTHS, Length, WEEK};
use super::status::{Tile, Warning};
use super::whitespace::{sentences, tables};
use super::{NO_FIGURE, changes, date, status};
use crate::engine::model::Time;
use crate::monitor;
use crate::monitor::history::History;
use crate::monitor::snapshot::Snapshot;
use crate::monitor::whitespace::{Job, Report};
use crate::report::html;
use crate::report::table::Table;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Page {
    Plots(Length),
    /// With sides of this length.
    Changes(Length),
    WhitespaceYesterday,
    WhitespaceToday,
}

/// The time that a page shows the cluster at.
#[derive(Clone, Copy)]
pub enum When {
    /// The page loads itself again from time to time.
    Now(Time),
    Then(Time),
}

impl When {
    pub fn time(self) -> Time {
        let (Self::Now(at) | Self::Then(at)) = self;
        at
    }
}

const SIDES: [Length; 3] = [HOUR, DAY, WEEK];

impl Page {
    pub fn all() -> impl Iterator<Item = Self> {
        let others = SIDES.map(Self::Changes).into_iter().chain([Self::WhitespaceYesterday, Self::WhitespaceToday]);
        LENGTHS.map(Self::Plots).into_iter().chain(others)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Plots(length) => length.name,
            Self::Changes(_) => "changes",
            Self::WhitespaceYesterday => "whitespace yesterday",
            Self::WhitespaceToday => "whitespace today",
        }
    }

    /// The menu's entry that stands for it.
    fn entry(self) -> Self {
        if let Self::Changes(_) = self { Self::Changes(DAY) } else { self }
    }

    fn has_plots(self) -> bool {
        matches!(self, Self::Plots(_))
    }

    pub fn file(self) -> String {
        match self {
            Self::Changes(side) if side != DAY => format!("changes-{}.html", side.name),
            Self::WhitespaceYesterday => "whitespace.html".to_owned(),
            _ => format!("{}.html", self.name().replace(' ', "-")),
        }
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
    warnings: Vec<Warning>,
    /// In epoch seconds, for a page of the present.
    made: Option<i64>,
    tiles: Vec<Tile>,
    tables: Vec<Table>,
    period: String,
    /// Each mark's time in epoch seconds, its date and its text.
    marks: Vec<(f64, String, String)>,
    /// Each figure with its id.
    sections: Vec<(&'static str, Vec<(String, String)>)>,
}

#[derive(Template)]
#[template(path = "monitor/tables.html")]
struct Tables<'a> {
    frame: &'a Frame,
    title: &'a str,
    heading: String,
    warnings: Vec<Warning>,
    /// Other lengths of the same page.
    sides: &'a [Length],
    tables: Vec<Table>,
}

#[derive(Template)]
#[template(path = "monitor/whitespace.html")]
struct Whitespace<'a> {
    frame: &'a Frame,
    heading: String,
    warnings: Vec<Warning>,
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

/// Where the plots could not be drawn, the page says why and has the rest.
pub fn plots(frame: &Frame, when: When, snapshot: &Snapshot, drawn: Result<Drawn>) -> Result<String> {
    let (zone, until) = (&frame.zone, when.time());
    let mut page = Plots {
        frame,
        heading: snapshot
            .at
            .map_or("There is no sample to show.".to_owned(), |at| format!("As sampled at {}.", date(at, zone))),
        warnings: status::warnings(
            snapshot,
            drawn.as_ref().map_or(Time::ZERO, |drawn| drawn.during.start),
            until,
            zone,
        ),
        made: matches!(when, When::Now(_)).then(|| until.seconds() as i64),
        tiles: status::tiles(snapshot),
        tables: status::tables(snapshot),
        period: String::new(),
        marks: Vec::new(),
        sections: Vec::new(),
    };
    match drawn {
        Err(error) => page.warnings.push(format!("There are no plots: {error:#}").into()),
        Ok(Drawn { step, figures, marks, .. }) => {
            let steps = if step.0 > 0 { format!(", in steps of {step}") } else { String::new() };
            page.period = format!("The {} until {}{steps}", frame.current.name(), date(until, zone));
            page.marks = marks.into_iter().map(|mark| (mark.at.seconds(), date(mark.at, zone), mark.text)).collect();
            let id = |title: &str| title.to_lowercase().replace(':', "").replace(' ', "-");
            for section in figures.chunk_by(|a, b| a.0 == b.0) {
                let figures = section.iter().map(|(_, figure)| (id(figure.title()), figure.html()));
                page.sections.push((section[0].0, figures.collect()));
            }
        }
    }
    html(&page)
}

pub fn changes(frame: &Frame, history: &History, side: Length, until: Time) -> Result<String> {
    let compared = monitor::changes::compare(history, side.span, until)?;
    let tables = compared.iter().map(|change| changes::table(change, &frame.zone)).collect();
    let heading = match (compared.is_empty(), side.name) {
        (true, _) => changes::NONE_YET.to_owned(),
        (_, side) => {
            format!("The {side} before each change against the {side} after it. Another change cuts a side short.")
        }
    };
    html(&Tables { frame, title: "Changes", heading, warnings: Vec::new(), sides: &SIDES, tables })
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
    let warnings = report.warnings.iter().cloned().map(Warning::from).collect();
    html(&Whitespace { frame, heading, warnings, remarks, rankings, details })
}

/// Whether `html` is a page of a monitor's site, which links to the others.
pub fn is_ours(html: &str) -> bool {
    html.contains("<title>Slurm: ") && html.contains(&format!("<a href=\"{}\"", Page::Changes(DAY).file()))
}

/// Stands in for a page that could not be made.
pub fn failure(frame: &Frame, error: &anyhow::Error) -> Result<String> {
    let title = if let Page::Changes(_) = frame.current { "Changes" } else { "Whitespace" };
    let (heading, warnings) = ("There is no report.".to_owned(), vec![format!("{error:#}").into()]);
    html(&Tables { frame, title, heading, warnings, sides: &[], tables: Vec::new() })
}
