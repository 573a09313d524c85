//! CSV traces. Columns go by name, and a spreadsheet's title lines, empty rows, tabs and semicolons are fine.

use std::borrow::Cow;
use std::io::Read;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use csv::StringRecord;
use rustc_hash::FxHashSet;

use super::intake::{Intake, UNNUMBERED};
use super::rows::Rows;
use super::{Purpose, duration};
use crate::model::trace::{TraceJob, TraceJobExtra, parse_requests};
use crate::model::{JobId, Time};
use crate::spelling::suggestion;
use crate::textfile::{Lines, excerpt};

const MOST_COLUMNS: usize = 1000;
pub const MOST_TITLE_LINES: usize = 30;
const DELIMITERS: [char; 3] = [',', ';', '\t'];
const EXPECTED: &str = "a CSV trace starts with the header `id,submit,nodes,walltime,requests`";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Column {
    Id,
    Submit,
    Nodes,
    Walltime,
    Requests,
    Distribution,
    User,
    Priority,
    Resource(&'static str),
}

/// Each column's own name comes before its other names.
const NAMES: [(&str, Column); 19] = [
    ("id", Column::Id),
    ("jobid", Column::Id),
    ("submit", Column::Submit),
    ("nodes", Column::Nodes),
    ("tasks", Column::Nodes),
    ("walltime", Column::Walltime),
    ("runtime", Column::Walltime),
    ("requests", Column::Requests),
    ("request", Column::Requests),
    ("distribution", Column::Distribution),
    ("user", Column::User),
    ("priority", Column::Priority),
    ("cpu", Column::Resource("cpu")),
    ("cpus", Column::Resource("cpu")),
    ("memory", Column::Resource("memory")),
    ("mem", Column::Resource("memory")),
    ("gpus", Column::Resource("gpus")),
    ("gpu", Column::Resource("gpus")),
    ("disk", Column::Resource("disk")),
];

struct Table {
    /// Absent where the heading is not known.
    columns: Vec<Option<Column>>,
    delimiter: char,
    /// The ids so far that are not numbers.
    labels: FxHashSet<String>,
}

impl Column {
    fn named(heading: &str) -> Option<Self> {
        let letters = heading.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
        NAMES.iter().find(|(name, _)| *name == letters).map(|&(_, column)| column)
    }

    fn name(self) -> &'static str {
        NAMES.iter().find(|(_, column)| *column == self).map_or("", |(name, _)| name)
    }
}

/// The delimiter that makes `line` a header, which names at least two columns, or one beside unknown ones.
fn delimiter_of(line: &str) -> Option<char> {
    let known = |delimiter: char| line.split(delimiter).filter_map(Column::named).collect::<Vec<_>>();
    let is_header = |delimiter: &char| {
        let columns = known(*delimiter);
        columns.len() >= 2 || (columns == [Column::Walltime] && line.contains(*delimiter) && !line.starts_with(';'))
    };
    DELIMITERS.into_iter().find(is_header)
}

pub fn is_header(line: &str) -> bool {
    delimiter_of(line).is_some()
}

pub fn read(mut lines: Lines<impl Read>, intake: &mut Intake) -> Result<()> {
    let delimiter = find_header(&mut lines)?;
    let (mut rows, mut row) = (Rows::new(lines, delimiter as u8), StringRecord::new());
    rows.read(&mut row)?;
    let columns = columns(&row, intake).map_err(|cause| rows.error(cause))?;
    let mut table = Table { columns, delimiter, labels: FxHashSet::default() };
    while rows.read(&mut row)? {
        if !row.as_slice().trim().is_empty() && !row[0].starts_with("# ") {
            table.take(&row, rows.line(), intake).map_err(|cause| rows.error(cause))?;
        }
    }
    Ok(())
}

fn find_header(lines: &mut Lines<impl Read>) -> Result<char> {
    let mut missing = None;
    for _ in 0..MOST_TITLE_LINES {
        if !lines.advance()? {
            break;
        }
        if let Some(delimiter) = delimiter_of(lines.text()) {
            return Ok(delimiter);
        }
        missing.get_or_insert_with(|| lines.error(format!("this is not SWF, CSV or `sacct -P` output; {EXPECTED}")));
    }
    Err(missing.unwrap_or_else(|| anyhow!("{}; {EXPECTED}", lines.error("the file is empty"))))
}

fn columns(headings: &StringRecord, intake: &mut Intake) -> Result<Vec<Option<Column>>, String> {
    if headings.len() > MOST_COLUMNS {
        return Err(format!("the header has more than the limit of {MOST_COLUMNS} columns"));
    }
    let columns: Vec<_> = headings.iter().map(Column::named).collect();
    let mut unknown = Vec::new();
    for (index, (heading, column)) in headings.iter().map(str::trim).zip(&columns).enumerate() {
        match column {
            Some(known) if columns[..index].contains(column) => {
                return Err(format!("two columns both mean `{}`", known.name()));
            }
            None if !heading.is_empty() => {
                let heading = excerpt(heading, 100);
                let hint = suggestion(&heading, NAMES.map(|(name, _)| name));
                unknown.push(format!("ignored the column `{heading}`{hint}"));
            }
            _ => {}
        }
    }
    let has_resources = columns.iter().any(|column| matches!(column, Some(Column::Resource(_))));
    let required: &[Column] = match intake.options.purpose {
        Purpose::RunTimes => &[Column::Walltime],
        _ if has_resources => &[Column::Submit, Column::Walltime],
        _ => &[Column::Submit, Column::Nodes, Column::Walltime],
    };
    if let Some(missing) = required.iter().find(|column| !columns.contains(&Some(**column))) {
        let problem = format!("there is no column `{}`; {EXPECTED}", missing.name());
        return Err([problem].into_iter().chain(unknown).collect::<Vec<_>>().join("; "));
    }
    intake.trace.notes.append(&mut unknown);
    Ok(columns)
}

impl Table {
    fn take(&mut self, row: &StringRecord, line: u64, intake: &mut Intake) -> Result<(), String> {
        let mut job = TraceJob::blank(UNNUMBERED);
        for (index, column) in self.columns.iter().enumerate().filter_map(|(index, column)| Some((index, (*column)?))) {
            let cell = row.get(index).unwrap_or_default().trim();
            // Only a remark may have several lines.
            if cell.contains('\n') {
                return Err("a quote is not closed on its line".into());
            }
            let is_quantity =
                matches!(column, Column::Submit | Column::Walltime | Column::Requests | Column::Resource(_));
            let cell = if is_quantity { with_decimal_point(cell, self.delimiter) } else { Ok(cell.into()) };
            (cell.and_then(|cell| fill(&mut job, column, &cell, intake)))
                .map_err(|cause| format!("{}: {cause}", column.name()))?;
        }
        if row.iter().skip(self.columns.len()).any(|cell| !cell.trim().is_empty()) {
            let (cells, headings) = (row.len(), self.columns.len());
            return Err(format!(
                "this row has {cells} cells under {headings} headings; quote a cell that holds the delimiter"
            ));
        }
        let label = job.extra.as_ref().and_then(|extra| extra.label.clone());
        if label.map_or_else(|| intake.has_id(job.id), |label| !self.labels.insert(label)) {
            return Err(format!("id: `{}` is also the id of an earlier job", job.name()));
        }
        if let Some(flaw) = intake.flaw(&job, job.nodes) {
            let has_id = self.columns.contains(&Some(Column::Id));
            intake.reject(flaw, job.work(), || if has_id { job.name() } else { format!("on line {line}") });
            return Ok(());
        }
        intake.supply_request(&mut job);
        intake.keep(job)
    }
}

/// Spreadsheets save with semicolons where the decimal mark is a comma, and a point there marks thousands.
fn with_decimal_point(cell: &str, delimiter: char) -> Result<Cow<'_, str>, String> {
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let marks: &[char] = if delimiter == ';' { &[',', '.'] } else { &[','] };
    match cell.split_once(marks).filter(|(before, after)| are_digits(before) && are_digits(after)) {
        Some((before, after)) if before.len() <= 3 && after.len() == 3 && !before.starts_with('0') => Err(format!(
            "`{cell}` may mean {before}{after} or {before} and a fraction; save numbers without thousands separators, \
             or with another count of decimals"
        )),
        Some((before, after)) if delimiter != ',' => Ok(format!("{before}.{after}").into()),
        _ => Ok(cell.into()),
    }
}

fn fill(job: &mut TraceJob, column: Column, cell: &str, intake: &mut Intake) -> Result<(), String> {
    fn extra(job: &mut TraceJob) -> &mut TraceJobExtra {
        job.extra.get_or_insert_default()
    }
    match column {
        Column::Id | Column::Submit | Column::Nodes | Column::Walltime if cell.is_empty() => {
            return Err("the cell is empty".into());
        }
        Column::Id if ["total", "totals", "sum"].iter().any(|word| word.eq_ignore_ascii_case(cell)) => {
            return Err(format!("`{cell}` marks a row of totals, which is no job; remove it"));
        }
        _ if cell.is_empty() => {}
        Column::Id => match cell.parse::<i64>().ok().and_then(|id| id.try_into().ok()) {
            Some(id) => job.id = JobId(id),
            None => extra(job).label = Some(cell.to_owned()),
        },
        Column::Submit => {
            let since_zero =
                duration(cell).map_err(|cause| cause + "; a submit is a time since second 0, or a Unix time")?;
            job.submit = Time::ZERO + since_zero;
        }
        Column::Nodes => job.nodes = whole(cell).ok_or_else(|| format!("`{cell}` is not a count of nodes"))?,
        Column::Walltime => job.walltime = duration(cell)?,
        Column::Requests if cell.contains(':') && !cell.contains(';') => job.request = duration(cell)?,
        Column::Requests => job.set_requests(&parse_requests(cell)?),
        Column::Distribution => extra(job).distribution = Some(cell.parse()?),
        Column::User => job.user = Some(intake.user(cell)),
        Column::Priority | Column::Resource(_) if intake.options.purpose != Purpose::Tasks => {}
        Column::Priority => {
            extra(job).priority = Some(whole(cell).ok_or_else(|| format!("`{cell}` is not a whole number"))?);
        }
        Column::Resource(name) => {
            let amount = cell.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
            let amount = amount.ok_or_else(|| format!("`{cell}` is not a plain number of 0 or more"))?;
            extra(job).resources.insert(name.to_owned(), amount);
        }
    }
    Ok(())
}

/// Spreadsheets and data frames write 4 as `4.0` or `4.00`. `4.000` is refused, as it may mean 4000.
fn whole<T: FromStr>(cell: &str) -> Option<T> {
    cell.strip_suffix(".0").or(cell.strip_suffix(".00")).unwrap_or(cell).parse().ok()
}
