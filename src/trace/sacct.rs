//! Slurm's accounting as a trace. Each allocation is a job, so a job that was requeued arrives again.

use std::io::BufRead;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use super::intake::{Flaw, Intake, UNNUMBERED};
use super::{Purpose, Width};
use crate::model::trace::TraceJob;
use crate::model::{JobId, Span, Time};
use crate::slurm::sacct::{Attempt, Column, Reader};

const ADVICE: &str = "run `sacct -a -X -D -P -o JobID,User,State,Submit,Elapsed,Timelimit,NNodes,NCPUS`";

/// A CSV trace may call its ids `JobID` too, but sacct has no `walltime`.
pub fn is_header(line: &str) -> bool {
    let has = |names: [&str; 2]| {
        line.split(|c: char| !c.is_alphanumeric()).any(|word| names.iter().any(|name| name.eq_ignore_ascii_case(word)))
    };
    has(["JobID", "JobIDRaw"]) && !has(["walltime", "runtime"]) && !line.starts_with(';')
}

pub fn read(text: impl BufRead, origin: &str, intake: &mut Intake) -> Result<()> {
    let zone = intake.options.zone.clone().unwrap_or_else(TimeZone::system);
    let mut reader = Reader::new(text, origin, zone.clone())?;
    let replayed = intake.options.purpose != Purpose::RunTimes;
    let widths: &[Column] = match intake.options.width {
        Width::Nodes => &[Column::Nodes, Column::AllocTres],
        Width::Cpus => &[Column::Cpus, Column::ReqCpus, Column::AllocTres],
    };
    let needed = [&[Column::Elapsed, Column::ElapsedRaw, Column::End], &[Column::Submit][..], widths];
    for any_of in needed.into_iter().take(if replayed { 3 } else { 1 }) {
        if !any_of.iter().any(|column| reader.has(*column)) {
            bail!("{origin} has no {} column; {ADVICE}", any_of[0].name());
        }
    }
    let mut allocations = FxHashMap::default();
    for attempt in &mut reader {
        take(&attempt?, &mut allocations, intake).map_err(|cause| anyhow!("{origin}: {cause}"))?;
    }
    intake.trace.notes.extend(reader.warnings());
    if let Some(first) = intake.trace.jobs.iter().map(|job| job.submit).min().filter(|_| replayed) {
        intake.trace.jobs.iter_mut().for_each(|job| job.submit = Time::ZERO + (job.submit - first));
        let date = Timestamp::from_microsecond(first.0)?.to_zoned_datetime(zone);
        intake.trace.notes.push(format!("second 0 is the first submit, {}", date.strftime("%F %T %:z")));
    }
    Ok(())
}

fn take(attempt: &Attempt, allocations: &mut FxHashMap<String, u32>, intake: &mut Intake) -> Result<(), String> {
    let id = attempt.id.as_str();
    let ran_for = attempt.elapsed.or_else(|| Some(attempt.end? - attempt.start?));
    let width = if intake.options.width == Width::Nodes { attempt.nodes } else { attempt.cpus };
    let mut job = TraceJob {
        id: UNNUMBERED,
        submit: attempt.submit.unwrap_or_default(),
        walltime: ran_for.unwrap_or_default().min(Span::LONGEST),
        request: attempt.time_limit.unwrap_or_default().min(Span::LONGEST),
        nodes: width.unwrap_or(0),
        user: None,
        extra: None,
    };
    let flaw = if attempt.state.as_ref().is_some_and(|state| !state.has_ended()) {
        Some(Flaw::NotEnded)
    } else if attempt.submit.is_none() && intake.options.purpose != Purpose::RunTimes {
        Some(Flaw::NoSubmitTime)
    } else {
        intake.flaw(&job, job.nodes)
    };
    if let Some(flaw) = flaw {
        intake.reject(flaw, || id.to_owned());
        return Ok(());
    }
    intake.cut_to_request(&mut job);
    intake.supply_request(&mut job);
    job.user = (!attempt.user.is_empty()).then(|| intake.user(&attempt.user));
    let allocation = *allocations.entry(id.to_owned()).and_modify(|count| *count += 1).or_insert(1);
    match id.parse::<u32>() {
        _ if allocation > 1 => job.extra.get_or_insert_default().label = Some(format!("{id}/{allocation}")),
        Ok(number) if !intake.has_id(JobId(number.into())) => job.id = JobId(number.into()),
        _ => job.extra.get_or_insert_default().label = Some(id.to_owned()),
    }
    intake.keep(job)
}
