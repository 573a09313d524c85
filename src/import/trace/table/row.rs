//! The cells of one row of a CSV trace.

use csv::StringRecord;

use super::headings::{Column, Heading, Headings};
use crate::engine::model::resources::CPU;
use crate::engine::model::trace::{GPUS, TraceJob, TraceJobExtra, parse_requests};
use crate::engine::model::{JobId, Span};
use crate::import::trace::Purpose;
use crate::import::trace::cells::{Moment, duration_in, is_blank, whole, with_decimal_point};
use crate::import::trace::cleaner::{Cleaner, Flaw, UNNUMBERED};
use crate::import::trace::size::Size;
use crate::sys::textfile::dates::Dates;

const LONGEST_ID: usize = 256;

pub struct Row {
    pub line: u64,
    pub job: TraceJob,
    pub size: Size,
    pub submit: Option<Moment>,
    pub eligible: Option<Moment>,
    pub start: Option<Moment>,
    pub end: Option<Moment>,
    pub run: Option<Span>,
    /// Whether it gives a start, readable or not.
    pub has_started: bool,
    /// It has fewer cells than there are headings.
    pub is_short: bool,
    /// What its state says against it.
    pub state: Option<Flaw>,
}

pub struct Cells {
    pub headings: Headings,
    pub delimiter: char,
    pub dates: Dates,
    /// It tells what became of its jobs, so some may never have run.
    pub is_log: bool,
}

impl Row {
    pub fn moments(&self) -> impl Iterator<Item = Moment> + use<> {
        [self.submit, self.eligible, self.start, self.end].into_iter().flatten()
    }
}

impl Cells {
    pub fn read(&mut self, cells: &StringRecord, line: u64, cleaner: &mut Cleaner) -> Result<Row, String> {
        let mut row = Row {
            line,
            job: TraceJob::blank(UNNUMBERED),
            size: Size::default(),
            submit: None,
            eligible: None,
            start: None,
            end: None,
            run: None,
            has_started: false,
            is_short: cells.len() < self.headings.0.len(),
            state: None,
        };
        let mut totals = [None; 2];
        for (index, heading) in self.headings.0.iter().enumerate() {
            let (Some(heading), cell) = (heading, cells.get(index).unwrap_or_default().trim()) else { continue };
            // Only a remark may have several lines.
            if cell.contains('\n') && heading.column != Column::State {
                return Err("a quote is not closed on its line".into());
            }
            let is_needed =
                matches!(heading.column, Column::Start | Column::End) && !self.headings.has(Column::Walltime);
            let mut cell = Cell { text: cell, heading, delimiter: self.delimiter, dates: &mut self.dates, is_needed };
            cell.fill(&mut row, &mut totals, self.is_log, cleaner).map_err(|cause| {
                format!("{}: {cause}", if heading.is_own() { heading.column.name() } else { &heading.text })
            })?;
        }
        if cells.iter().skip(self.headings.0.len()).any(|cell| !cell.trim().is_empty()) {
            let (cells, headings) = (cells.len(), self.headings.0.len());
            return Err(format!(
                "this row has {cells} cells under {headings} headings; quote a cell that holds the delimiter"
            ));
        }
        row.size = row.size.with_totals(totals[0], totals[1]);
        Ok(row)
    }
}

struct Cell<'a> {
    text: &'a str,
    heading: &'a Heading,
    delimiter: char,
    dates: &'a mut Dates,
    /// Beside a run time, a start and an end only serve to check it.
    is_needed: bool,
}

impl Cell<'_> {
    fn fill(
        &mut self,
        row: &mut Row,
        totals: &mut [Option<f64>; 2],
        is_log: bool,
        cleaner: &mut Cleaner,
    ) -> Result<(), String> {
        fn extra(job: &mut TraceJob) -> &mut TraceJobExtra {
            job.extra.get_or_insert_default()
        }
        let (text, column, job) = (self.text, self.heading.column, &mut row.job);
        let is_unset = || is_blank(text) || text.parse() == Ok(-1.0) || text.eq_ignore_ascii_case("unlimited");
        match column {
            Column::Id if text.is_empty() => return Err("the cell is empty".into()),
            Column::Submit | Column::Width | Column::Nodes | Column::Walltime if text.is_empty() && !is_log => {
                return Err("the cell is empty".into());
            }
            Column::Id if ["total", "totals", "sum"].iter().any(|word| word.eq_ignore_ascii_case(text)) => {
                return Err(format!("`{text}` marks a row of totals, which is no job; remove it"));
            }
            Column::Id if text.len() > LONGEST_ID => {
                return Err(format!("the cell is longer than the limit of {LONGEST_ID} bytes"));
            }
            Column::Id => match text.parse::<i64>().ok().and_then(|id| id.try_into().ok()) {
                Some(id) => job.id = JobId(id),
                None => extra(job).label = Some(without_apostrophe(text).to_owned()),
            },
            Column::User if !text.is_empty() => job.user = Some(cleaner.user(without_apostrophe(text))),
            Column::Width | Column::Nodes if is_log && is_unset() => row.size.width = Some(0),
            _ if text.is_empty() || (is_log || !self.heading.is_own()) && is_unset() => {}
            Column::User => {}
            Column::Submit => row.submit = Some(self.moment()?),
            Column::Eligible => row.eligible = Some(self.moment()?),
            Column::Start => (row.start, row.has_started) = (self.moment_if_needed()?, true),
            Column::End => row.end = self.moment_if_needed()?,
            Column::Held => job.set_held(self.duration()?),
            Column::Walltime => row.run = Some(self.duration()?),
            Column::Limit => job.request = self.duration()?,
            Column::Requests if text.contains(';') || text.contains(',') && self.delimiter == ',' => {
                job.set_requests(&parse_requests(text)?);
            }
            Column::Requests if self.heading.is_own() && !text.contains(':') => {
                job.set_requests(&parse_requests(&with_decimal_point(text, self.delimiter)?)?);
            }
            Column::Requests => job.request = self.duration()?,
            Column::Width | Column::Nodes => {
                let count = with_decimal_point(text, self.delimiter)?;
                row.size.width = Some(whole(&count).ok_or_else(|| format!("`{text}` is not a count of nodes"))?);
                row.size.counts_nodes = column == Column::Nodes;
            }
            Column::Total(name) => totals[usize::from(name == GPUS)] = Some(self.amount()?),
            Column::Each(CPU) => row.size.cpus_each = Some(self.amount()?),
            Column::Each(GPUS) => row.size.gpus_each = Some(self.amount()?),
            Column::Each(name) if cleaner.options.has_cluster => {
                extra(job).resources.insert(name.to_owned(), self.amount()?);
            }
            Column::Priority if cleaner.options.purpose == Purpose::Tasks => {
                extra(job).priority = Some(whole(text).ok_or_else(|| format!("`{text}` is not a whole number"))?);
            }
            Column::Each(_) | Column::Priority => {}
            Column::Distribution => extra(job).distribution = Some(text.parse()?),
            Column::State => row.state = flaw_of(text),
        }
        Ok(())
    }

    fn moment(&mut self) -> Result<Moment, String> {
        Moment::read(self.text, self.heading.unit, self.delimiter, self.dates)
    }

    fn moment_if_needed(&mut self) -> Result<Option<Moment>, String> {
        if self.is_needed { self.moment().map(Some) } else { Ok(self.moment().ok()) }
    }

    fn duration(&self) -> Result<Span, String> {
        duration_in(&with_decimal_point(self.text, self.delimiter)?, self.heading.unit)
    }

    fn amount(&self) -> Result<f64, String> {
        let amount = with_decimal_point(self.text, self.delimiter)?.parse().ok();
        let amount = amount.filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
        amount.ok_or_else(|| format!("`{}` is not a plain number of 0 or more", self.text))
    }
}

/// `export` puts one before text that a spreadsheet would take for a formula.
fn without_apostrophe(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(text)
}

/// `NeverStarted` holds only if the job has no run time.
fn flaw_of(state: &str) -> Option<Flaw> {
    let starts = |words: &[&str]| {
        words.iter().any(|word| state.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word)))
    };
    if starts(&["running", "pending", "queued", "waiting", "suspended"]) {
        Some(Flaw::NotEnded)
    } else {
        starts(&["cancel", "rejected"]).then_some(Flaw::NeverStarted)
    }
}
