//! The Standard Workload Format of the Parallel Workloads Archive, cleaned by the rules of Gaussier et al. (SC'15).

use std::io::Read;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::intake::{Flaw, Intake, UNNUMBERED};
use crate::model::trace::TraceJob;
use crate::model::{JobId, Span, Time};
use crate::spelling::counted;
use crate::textfile::Lines;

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
const USER: usize = 11;

struct Record {
    id: JobId,
    /// Submit, run and requested.
    times: [Span; 3],
    /// Allocated and requested.
    widths: [i64; 2],
    user: i64,
}

/// A comment or a record.
pub fn is_typical(line: &str) -> bool {
    let numbers = line.split_whitespace().take_while(|field| field.parse::<f64>().is_ok()).count();
    numbers >= 5 || (line.starts_with(';') && line.contains(':'))
}

pub fn read(mut lines: Lines<impl Read>, intake: &mut Intake) -> Result<()> {
    let mut users = FxHashMap::default();
    let mut repeats = 0;
    while lines.advance()? {
        let line = lines.bytes().trim_ascii_start();
        if let [b';' | b'#', comment @ ..] = line {
            read_header(&String::from_utf8_lossy(comment), &mut intake.trace.nodes);
            continue;
        }
        let Record { id, times: [submit, walltime, request], widths, user } =
            record(line).map_err(|cause| lines.error(cause))?;
        let [allocated, requested] = widths.map(|count| count.clamp(0, u32::MAX.into()) as u32);
        let nodes = if requested > 0 { requested } else { allocated };
        let (submit, request) = (Time(submit.0), request.max(Span::ZERO));
        let mut job = TraceJob { id, submit, walltime, request, nodes, user: None, extra: None };
        let flaw = intake.flaw(&job, allocated.max(requested));
        if let Some(flaw) = flaw.or(intake.lacks_request(&job).then_some(Flaw::NoRequest)) {
            intake.reject(flaw, job.work(), move || id.to_string());
            continue;
        }
        intake.cut_to_request(&mut job);
        job.user = match users.get(&user) {
            Some(&known) => known,
            None => *users.entry(user).or_insert((user >= 0).then(|| intake.user(&user.to_string()))),
        };
        if intake.has_id(id) {
            job.id = UNNUMBERED;
            repeats += 1;
        }
        intake.keep(job).map_err(|cause| lines.error(cause))?;
    }
    if repeats > 0 {
        let (records, first) = (counted(repeats, "record"), intake.first_free_id());
        intake.trace.notes.push(format!("gave new ids, from {first}, to {records} with the id of an earlier one"));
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
    let line = Line::of(line).map_err(|count| format!("an SWF record has 18 fields, and this line has {count}"))?;
    plain_record(&line).map_or_else(|| any_record(&line), Ok)
}

/// Nearly every record is all short integers, which need no further checks.
#[inline(always)]
fn plain_record(line: &Line) -> Option<Record> {
    let times = [line.short_integer(SUBMIT)?, line.short_integer(RUN)?, line.short_integer(REQUEST)?];
    let widths = [line.short_integer(ALLOCATED)?, line.short_integer(REQUESTED)?];
    let id = JobId(line.short_integer(ID)?.try_into().ok()?);
    Some(Record { id, times: times.map(Span::secs), widths, user: line.short_integer(USER)? })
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
    Ok(Record { id, times, widths: [whole(ALLOCATED)?, whole(REQUESTED)?], user: whole(USER)? })
}

fn complaint(line: &Line, index: usize, wanted: &str) -> String {
    format!("field {} ({}): `{}` is not {wanted}", index + 1, FIELDS[index], String::from_utf8_lossy(line.text(index)))
}
