//! The Standard Workload Format of the Parallel Workloads Archive, cleaned by the rules of Gaussier et al. (SC'15).

use std::io::BufRead;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::intake::{Flaw, Intake, UNNUMBERED};
use super::lines::Lines;
use crate::model::trace::TraceJob;
use crate::model::{JobId, Span, Time};
use crate::render::summary::counted;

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

struct Record {
    job: TraceJob,
    /// The greater of the allocated and the requested processors.
    extent: u32,
    user: i64,
}

/// A comment or a record.
pub fn is_typical(line: &str) -> bool {
    let numbers = line.split_whitespace().take_while(|field| field.parse::<f64>().is_ok()).count();
    numbers >= 5 || (line.starts_with(';') && line.contains(':'))
}

pub fn read(mut lines: Lines<impl BufRead>, intake: &mut Intake) -> Result<()> {
    let mut users = FxHashMap::default();
    let mut repeats = 0;
    while lines.advance()? {
        let line = lines.line().trim_ascii_start();
        if let [b';' | b'#', comment @ ..] = line {
            read_header(&String::from_utf8_lossy(comment), &mut intake.trace.nodes);
            continue;
        }
        let Record { mut job, extent, user } = record(line).map_err(|cause| lines.error(cause))?;
        if let Some(flaw) = intake.flaw(&job, extent).or(intake.lacks_request(&job).then_some(Flaw::NoRequest)) {
            intake.reject(flaw, || job.id.to_string());
            continue;
        }
        intake.cut_to_request(&mut job);
        job.user = (user >= 0).then(|| *users.entry(user).or_insert_with(|| intake.user(&user.to_string())));
        if intake.has_id(job.id) {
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

fn record(line: &[u8]) -> Result<Record, String> {
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    let mut fields: [&[u8]; FIELDS.len()] = Default::default();
    for (index, field) in fields.iter_mut().enumerate() {
        *field = words.next().ok_or_else(|| format!("an SWF record has 18 fields, and this line has {index}"))?;
    }
    let bad = |index: usize, wanted: &str| {
        format!("field {} ({}): `{}` is not {wanted}", index + 1, FIELDS[index], String::from_utf8_lossy(fields[index]))
    };
    let whole = |index: usize| {
        let written_with_point = || decimal(fields[index]).filter(|number| number.fract() == 0.0);
        let number = integer(fields[index]).or_else(|| written_with_point().map(|number| number as i64));
        number.ok_or_else(|| bad(index, "a whole number"))
    };
    let span = |index: usize| {
        let span = integer(fields[index]).map(Span::secs).or_else(|| decimal(fields[index]).map(Span::from_seconds));
        span.filter(|span| *span <= Span::LONGEST).ok_or_else(|| bad(index, "a number of seconds up to 100 years"))
    };
    let width = |index: usize| whole(index).map(|count| count.clamp(0, u32::MAX.into()) as u32);
    let (allocated, requested) = (width(4)?, width(7)?);
    let job = TraceJob {
        id: JobId(whole(0)?.try_into().map_err(|_| bad(0, "0 or more"))?),
        submit: Time::ZERO + span(1)?,
        walltime: span(3)?,
        request: span(8)?.max(Span::ZERO),
        nodes: if requested > 0 { requested } else { allocated },
        user: None,
        extra: None,
    };
    Ok(Record { job, extent: allocated.max(requested), user: whole(11)? })
}

fn integer(field: &[u8]) -> Option<i64> {
    let (sign, digits) = field.strip_prefix(b"-").map_or((1, field), |digits| (-1, digits));
    let push = |number: i64, digit: &u8| digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'));
    (1..=18).contains(&digits.len()).then(|| digits.iter().try_fold(0, push))?.map(|number| sign * number)
}

fn decimal(field: &[u8]) -> Option<f64> {
    str::from_utf8(field).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}
