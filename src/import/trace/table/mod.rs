//! CSV traces. Columns go by name, and a spreadsheet's title lines, empty rows, tabs and semicolons are fine.

mod days;
pub(super) mod headings;
mod row;

use std::io::Read;

use anyhow::{Result, anyhow, bail};
use csv::StringRecord;
use rustc_hash::FxHashSet;

use self::headings::{Column, EXPECTED, Heading, Headings};
use self::row::{Cells, Row};
use super::Purpose;
use super::cells::{Moment, unit_name, words};
use super::cleaner::{Cleaner, Flaw, UNNUMBERED, check_room};
use super::rows::{MOST_TITLE_LINES, Rows};
use crate::engine::model::resources::MEMORY;
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time};
use crate::sys::textfile::dates::Order;
use crate::sys::textfile::{Lines, error_at};

const DELIMITERS: [char; 3] = [',', ';', '\t'];
/// A spreadsheet drops a date's seconds.
const ROUNDING: Span = Span::secs(60);

/// Turns rows into jobs.
struct Table {
    origin: String,
    cells: Cells,
    /// The ids so far that are not numbers.
    labels: FxHashSet<String>,
    /// Run times that were counted from the submit, and those that fit their start and end in no way.
    with_waits: u64,
    misfits: u64,
    /// Run times of over twice their limit.
    overruns: usize,
}

/// The delimiter that makes `line` a header, which names at least two columns, or one beside unknown ones.
fn delimiter_of(line: &str) -> Option<char> {
    let is_header = |delimiter: &char| {
        let known = Vec::from_iter(line.split(*delimiter).take(2000).filter_map(Heading::of));
        let is_comment = line.starts_with(';') && *delimiter != ';';
        match &known[..] {
            [only] => only.column == Column::Walltime && line.contains(*delimiter) && !line.starts_with(';'),
            _ => known.iter().any(|heading| heading.column.is_time() || heading.is_own()) && !is_comment,
        }
    };
    DELIMITERS.into_iter().find(is_header)
}

pub fn is_header(line: &str) -> bool {
    delimiter_of(line).is_some()
}

/// Whether a header names its times otherwise than sacct does.
pub fn is_unlike_sacct(line: &str) -> bool {
    let of_sacct = ["submit", "eligible", "start", "end", "elapsed", "elapsedraw", "timelimit"];
    let is_foreign = |name: &str| {
        Heading::of(name).is_some_and(|heading| heading.column.is_time()) && !of_sacct.contains(&&*words(name).concat())
    };
    !line.contains('|') && line.split(DELIMITERS).take(2000).any(is_foreign)
}

/// Whether a row of names could stand over SWF's fields, whose submit and run time are the second and the fourth.
pub fn fits_swf(line: &str) -> bool {
    let Some(delimiter) = delimiter_of(line) else { return true };
    let place = |column| line.split(delimiter).position(|name| Heading::of(name).is_some_and(|it| it.column == column));
    let third = line.split(delimiter).nth(2).and_then(Heading::of);
    third.is_none()
        && place(Column::Submit).is_none_or(|at| at == 1)
        && place(Column::Walltime).is_none_or(|at| [3, 8].contains(&at))
}

pub fn read(mut lines: Lines<impl Read>, cleaner: &mut Cleaner) -> Result<()> {
    let (delimiter, origin) = (find_header(&mut lines)?, lines.origin().to_owned());
    let (mut rows, mut cells) = (Rows::new(lines, delimiter as u8), StringRecord::new());
    rows.read(&mut cells)?;
    let headings = Headings::read(&cells, cleaner.options, &mut cleaner.trace).map_err(|cause| rows.error(cause))?;
    let is_log = [Column::Start, Column::End, Column::State].into_iter().any(|column| headings.has(column));
    let header = cells.clone();
    let mut table = Table {
        origin,
        cells: Cells { headings, delimiter, dates: cleaner.options.dates(), is_log },
        labels: FxHashSet::default(),
        with_waits: 0,
        misfits: 0,
        overruns: 0,
    };
    // What a date means depends on all the others, so from the first one on the rows wait.
    let mut dated: Vec<Row> = Vec::new();
    while rows.read(&mut cells)? {
        if cells.as_slice().trim().is_empty() || cells[0].starts_with("# ") || cells == header {
            continue;
        }
        let row = table.cells.read(&cells, rows.line(), cleaner).map_err(|cause| rows.error(cause))?;
        let may_be_days = cleaner.trace.jobs.is_empty() && days::may_count(&row, &table.cells.headings);
        if dated.is_empty() && !may_be_days && row.moments().all(|moment| moment.plain().is_some()) {
            table.take(row, Order::DayFirst, cleaner)?;
        } else {
            check_room(&mut dated)?;
            dated.push(row);
        }
    }
    table.take_dated(dated, cleaner)?;
    table.explain(cleaner)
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
        let problem = "this is not SWF, CSV, sacct's output or PBS accounting";
        missing.get_or_insert_with(|| lines.error(format!("{problem}; {EXPECTED}")));
    }
    Err(missing.unwrap_or_else(|| anyhow!("{}; {EXPECTED}", lines.error("the file is empty"))))
}

impl Table {
    fn take_dated(&mut self, mut rows: Vec<Row>, cleaner: &mut Cleaner) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let note = days::settle(&mut rows, &mut self.cells).map_err(|cause| anyhow!("{}: {cause}", self.origin))?;
        cleaner.trace.notes.extend(note);
        let is_plain = |row: &&Row| row.submit.is_some_and(|submit| submit.plain().is_some());
        let first_date = rows.iter().find(|row| row.submit.is_some() && !is_plain(row));
        if let Some(row) =
            first_date.filter(|_| !cleaner.trace.jobs.is_empty()).or(first_date.and(rows.iter().find(is_plain)))
        {
            return Err(error_at(&self.origin, row.line, "some submits are dates, and others plain seconds"));
        }
        cleaner.has_dates = rows.iter().flat_map(Row::moments).any(|moment| moment.plain().is_none());
        cleaner.counts_from_1970 = first_date.is_some();
        let order = self.cells.dates.order().map_err(|cause| anyhow!("{}: {cause}", self.origin))?;
        rows.into_iter().try_for_each(|row| self.take(row, order, cleaner))
    }

    fn take(&mut self, mut row: Row, order: Order, cleaner: &mut Cleaner) -> Result<()> {
        let line = row.line;
        let verdict = self.settle_times(&mut row, order, cleaner.options.purpose);
        let lasted =
            row.end.and_then(Moment::plain).zip(row.start.and_then(Moment::plain)).map(|(end, start)| end - start);
        let has_run_it_all = self.is_exported() && lasted >= row.run;
        let Row { mut job, size, is_short, .. } = row;
        let (headings, refuse) = (&self.cells.headings, |cause: String| error_at(&self.origin, line, cause));
        let label = job.extra.as_ref().and_then(|extra| extra.label.clone());
        let is_repeat = label.map_or_else(|| cleaner.has_id(job.id), |label| !self.labels.insert(label));
        if is_repeat && !self.cells.is_log {
            return Err(refuse(format!("id: `{}` is also the id of an earlier job", job.name())));
        }
        let flaw = match verdict {
            Ok(()) => cleaner.fit(&mut job, size).map(|()| cleaner.flaw(&job)).map_err(refuse)?,
            Err(flaw) => Some(flaw),
        };
        if let Some(flaw) = flaw {
            if is_short && row.state.is_none() && cleaner.trace.damage.is_empty() {
                cleaner.trace.damage.push(format!("{} may lack jobs: line {line} is cut short", self.origin));
            }
            cleaner.reject(flaw, || if headings.has(Column::Id) { job.name() } else { format!("on line {line}") });
            return Ok(());
        }
        // Array tasks and requeued jobs share an id, and so do the jobs of Batsim's several workloads.
        if is_repeat {
            job.id = UNNUMBERED;
            job.extra.iter_mut().for_each(|extra| extra.label = None);
            cleaner.repeats += 1;
        }
        if headings.get(Column::Requests).is_some_and(|heading| heading.column == Column::Limit) {
            self.overruns +=
                usize::from(job.request > Span::ZERO && job.walltime > job.request + job.request.max(ROUNDING));
            cleaner.cut_to_request(&mut job);
        } else if has_run_it_all && job.extra.as_ref().is_none_or(|extra| extra.later_requests.is_empty()) {
            // A scheduler of ours would have killed it, so its one request is a log's limit.
            cleaner.cut_to_request(&mut job);
        }
        cleaner.keep(job)
    }

    fn is_exported(&self) -> bool {
        self.cells.headings.get(Column::Walltime).is_some_and(|heading| heading.text == "run_s")
    }

    /// Gives the job its arrival and its run time.
    fn settle_times(&mut self, row: &mut Row, order: Order, purpose: Purpose) -> Result<(), Flaw> {
        // Of a time that autumn repeats, the first reading that keeps a job's times in order.
        let after = |moment: Option<Moment>, before: Option<Time>| {
            let (earlier, later) = moment?.readings(order);
            Some(if Some(earlier) < before { later } else { earlier })
        };
        let submit = after(row.submit, None);
        let start = after(row.start, submit);
        let end = after(row.end, start);
        let between = start.zip(end).map(|(start, end)| end - start);
        let stated = self.cells.headings.get(Column::Walltime);
        // `export` knows how long a job would have run, and so may the author of a `walltime`.
        let is_exported = self.is_exported();
        let is_trusted = is_exported || stated.is_some_and(Heading::is_own);
        let never_started = !row.has_started && self.cells.headings.has(Column::Start);
        row.job.walltime = match row.run.or(between) {
            _ if row.state == Some(Flaw::NotEnded) => return Err(Flaw::NotEnded),
            run if never_started && !(is_trusted && run > Some(Span::ZERO)) => return Err(Flaw::NeverStarted),
            None | Some(Span::ZERO) if row.state.is_some() => return Err(Flaw::NeverStarted),
            None if row.has_started && end.is_none() => return Err(Flaw::NotEnded),
            run => run.ok_or(Flaw::NoRunTime)?.min(Span::LONGEST),
        };
        if let Some((run, between)) = row.run.zip(between).filter(|(run, between)| !is_exported && run != between) {
            // The Acme traces' `duration` is such a time on one of their clusters.
            if !is_trusted && submit.zip(end).is_some_and(|(submit, end)| end - submit == run) {
                row.job.walltime = between;
                self.with_waits += 1;
            } else {
                self.misfits += u64::from((run - between).0.abs() > ROUNDING.0);
            }
        }
        if purpose != Purpose::RunTimes {
            let submit = submit.ok_or(Flaw::NoSubmitTime)?;
            row.job.submit =
                after(row.eligible, Some(submit)).unwrap_or(submit).min(start.unwrap_or(Time::NEVER)).max(submit);
            if row.job.submit > submit {
                row.job.set_held(row.job.submit - submit);
            }
        }
        Ok(())
    }

    fn explain(&self, cleaner: &mut Cleaner) -> Result<()> {
        let (headings, origin, jobs) = (&self.cells.headings, &self.origin, &cleaner.trace.jobs);
        let name = |column| headings.get(column).map_or("", |heading| heading.text.as_str());
        if self.overruns > jobs.len() / 5 {
            let (limit, count) = (name(Column::Requests), counted(self.overruns as u64, "job"));
            bail!(
                "{origin}: {count} ran for over twice their `{limit}`; if that is not in seconds, name its unit in the \
                 heading, as in `{limit}_min`"
            );
        }
        let run = name(Column::Walltime);
        if let Some(heading) = headings.get(Column::Walltime).filter(|_| cleaner.options.purpose == Purpose::RunTimes) {
            cleaner
                .trace
                .notes
                .push(format!("read the numbers under `{run}` as {}", unit_name(heading.unit.unwrap_or(1.0))));
        }
        if self.with_waits > 0 {
            let jobs = counted(self.with_waits, "job");
            cleaner
                .trace
                .notes
                .push(format!("the `{run}` of {jobs} counts from the submit, so start to end was taken"));
        }
        if self.misfits > 0 {
            cleaner.trace.warnings.push(format!(
                "the `{run}` of {} is not the time from start to end; if it is a limit, call it `requests`, and if it is \
                 not in seconds, name its unit, as in `{run}_ms`",
                counted(self.misfits, "job")
            ));
        }
        let options = cleaner.options;
        let unused = [
            (Column::Each(MEMORY), options.has_cluster, "--cluster"),
            (Column::Each("disk"), options.has_cluster, "--cluster"),
            (Column::Priority, options.purpose == Purpose::Tasks, "drf and pools"),
        ];
        for (column, _, user) in unused.into_iter().filter(|(column, is_used, _)| headings.has(*column) && !is_used) {
            cleaner.trace.notes.push(format!("ignored the column `{}`; it is for {user}", name(column)));
        }
        Ok(())
    }
}
