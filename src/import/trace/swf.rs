//! The Standard Workload Format of the Parallel Workloads Archive.

use std::io::Read;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cleaner::{Cleaner, Flaw, UNNUMBERED};
use super::fields::Fields;
use super::rows::MOST_TITLE_LINES;
use crate::engine::model::trace::TraceJob;
use crate::engine::model::{JobId, Span, Time};
use crate::sys::textfile::Lines;

/// The format has 18 fields; these are the first, up to the last that matters.
const FIELDS: [&str; 12] = [
    "job number",
    "submit time",
    "wait time",
    "run time",
    "allocated processors",
    "CPU time",
    "used memory",
    "requested processors",
    "requested time",
    "requested memory",
    "status",
    "user",
];
const ID: usize = 0;
const SUBMIT: usize = 1;
const RUN: usize = 3;
const ALLOCATED: usize = 4;
const REQUESTED: usize = 7;
const REQUEST: usize = 8;
const STATUS: usize = 10;
const USER: usize = 11;

/// A spreadsheet or a data frame saves the fields with one of these between them.
const DELIMITERS: [char; 2] = [',', ';'];

struct Record {
    id: JobId,
    /// Submit, run and requested.
    times: [Span; 3],
    /// Allocated and requested.
    widths: [i64; 2],
    user: i64,
    is_part: bool,
}

/// A comment or a record.
pub fn is_typical(line: &str) -> bool {
    let numbers = line.split_whitespace().take_while(|field| field.parse::<f64>().is_ok()).count();
    numbers >= 5 || (line.starts_with(';') && line.contains(':'))
}

/// All 18 fields, whatever is between them.
pub fn is_whole_record(line: &str) -> bool {
    let fields =
        Vec::from_iter(line.split(|c: char| c.is_whitespace() || DELIMITERS.contains(&c)).filter(|it| !it.is_empty()));
    !line.starts_with(';')
        && fields.len() >= 18
        && fields[..FIELDS.len()].iter().all(|field| field.parse::<f64>().is_ok())
}

pub fn read(mut lines: Lines<impl Read>, cleaner: &mut Cleaner) -> Result<()> {
    let mut users = FxHashMap::default();
    let mut without_whole = FxHashSet::default();
    let mut titles_left = MOST_TITLE_LINES;
    while lines.advance()? {
        let line = lines.bytes().trim_ascii_start();
        if let [b';' | b'#', comment @ ..] = line {
            read_header(&String::from_utf8_lossy(comment), &mut cleaner.trace.nodes);
            continue;
        }
        let Record { id, times: [submit, walltime, request], widths, user, is_part } = match record(line) {
            Ok(record) => record,
            // A row of names may stand above the first record.
            Err(_) if titles_left > 0 && !line.first().is_some_and(u8::is_ascii_digit) => {
                titles_left -= 1;
                continue;
            }
            Err(cause) => return Err(lines.error(cause)),
        };
        titles_left = 0;
        let [allocated, requested] = widths.map(|count| count.clamp(0, u32::MAX.into()) as u32);
        let nodes = if requested > 0 { requested } else { allocated };
        let (submit, request) = (Time(submit.0), request.max(Span::ZERO));
        let mut job = TraceJob { id, submit, walltime, request, nodes, user: None, extra: None };
        // The archive's logs give 0 s to jobs that were cancelled while they waited.
        if let Some(flaw) = if walltime == Span::ZERO { Some(Flaw::NoRunTime) } else { cleaner.flaw(&job) } {
            cleaner.reject(flaw, move || id.to_string());
            continue;
        }
        let is_repeat = cleaner.has_id(id);
        // A job that was checkpointed has a record of the whole, and then one with such a status for each part.
        if is_part {
            if is_repeat && !without_whole.contains(&id) {
                cleaner.reject(Flaw::Part, move || id.to_string());
                continue;
            }
            without_whole.insert(id);
        }
        cleaner.cut_to_request(&mut job);
        job.user = match users.get(&user) {
            Some(&known) => known,
            None => *users.entry(user).or_insert((user >= 0).then(|| cleaner.user(&user.to_string()))),
        };
        if is_repeat {
            job.id = UNNUMBERED;
            cleaner.repeats += 1;
        }
        cleaner.keep(job)?;
    }
    Ok(())
}

/// `MaxProcs` is the machine's size. `MaxNodes` serves where that is missing.
fn read_header(comment: &str, nodes: &mut Option<u32>) {
    let Some((key, value)) = comment.split_once(':') else { return };
    let size = value.split_whitespace().next().and_then(|size| size.parse().ok()).filter(|size| *size > 0);
    match key.trim().to_ascii_lowercase().as_str() {
        "maxprocs" => *nodes = size.or(*nodes),
        "maxnodes" => *nodes = nodes.or(size),
        _ => {}
    }
}

type Line<'a> = Fields<'a, { FIELDS.len() }>;

#[inline]
fn record(line: &[u8]) -> Result<Record, String> {
    match Line::of(line) {
        Ok(fields) => plain_record(&fields).map_or_else(|| any_record(&fields).or_else(|_| delimited_record(line)), Ok),
        Err(_) => delimited_record(line),
    }
}

#[inline(never)]
fn delimited_record(line: &[u8]) -> Result<Record, String> {
    let text = String::from_utf8_lossy(line);
    // Between spaces, tabs or semicolons, a comma is a decimal mark.
    let is_spaced = text.split_whitespace().nth(FIELDS.len()).is_some() && !text.contains(", ");
    let text = if is_spaced || text.contains(';') { text.replace(',', ".") } else { text.into_owned() };
    let text = text.replace(DELIMITERS, " ");
    let fields = Line::of(text.as_bytes());
    any_record(&fields.map_err(|count| format!("an SWF record has 18 fields, and this line has {count}"))?)
}

/// Nearly every record is all short integers, which need no further checks.
#[inline(always)]
fn plain_record(line: &Line) -> Option<Record> {
    let times = [line.short_integer(SUBMIT)?, line.short_integer(RUN)?, line.short_integer(REQUEST)?];
    let widths = [line.short_integer(ALLOCATED)?, line.short_integer(REQUESTED)?];
    let id = JobId(line.short_integer(ID)?.try_into().ok()?);
    Some(Record { id, times: times.map(Span::secs), widths, user: line.short_integer(USER)?, is_part: is_part(line) })
}

#[inline(never)]
fn any_record(line: &Line) -> Result<Record, String> {
    let text = |index: usize| str::from_utf8(line.text(index)).unwrap_or_default();
    let decimal = |index: usize| text(index).parse().ok().filter(|number: &f64| number.is_finite());
    let whole = |index: usize| {
        let with_point = || decimal(index).filter(|number| number.fract() == 0.0).map(|number| number as i64);
        text(index).parse().ok().or_else(with_point).ok_or_else(|| complaint(line, index, "a whole number"))
    };
    let span = |index: usize| {
        let span = decimal(index).map(Span::from_seconds).filter(|span| *span <= Span::LONGEST);
        span.ok_or_else(|| complaint(line, index, "a number of seconds up to 100 years"))
    };
    let id = JobId(whole(ID)?.try_into().map_err(|_| complaint(line, ID, "0 or more"))?);
    let times = [span(SUBMIT)?, span(RUN)?, span(REQUEST)?];
    Ok(Record { id, times, widths: [whole(ALLOCATED)?, whole(REQUESTED)?], user: whole(USER)?, is_part: is_part(line) })
}

#[inline(always)]
fn is_part(line: &Line) -> bool {
    matches!(line.first_byte(STATUS), b'2'..=b'4')
}

fn complaint(line: &Line, index: usize, wanted: &str) -> String {
    format!("field {} ({}): `{}` is not {wanted}", index + 1, FIELDS[index], String::from_utf8_lossy(line.text(index)))
}
