//! Slurm's accounting as a trace. Each allocation is a job, so a job that was requeued arrives again.

use std::io::Read;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rustc_hash::FxHashMap;

use super::Purpose;
use super::intake::{Flaw, Intake, UNNUMBERED};
use crate::model::cluster::Unit;
use crate::model::resources::CPU;
use crate::model::trace::{Trace, TraceJob};
use crate::model::{JobId, Span, Time};
use crate::slurm::State;
use crate::slurm::sacct::{Attempt, COMMAND, Column, Reader};
use crate::spelling::counted;

#[derive(Default)]
struct Seen {
    /// How many each job has had.
    allocations: FxHashMap<String, u32>,
    unsuccessful: u64,
    /// The least and the most, where widths count nodes.
    cpus_per_node: Option<(u32, u32)>,
}

/// A CSV trace may call its ids `JobID` too, but sacct has no `walltime`.
pub fn is_header(line: &str) -> bool {
    let has = |names: [&str; 2]| {
        line.split(|c: char| !c.is_alphanumeric()).any(|word| names.iter().any(|name| name.eq_ignore_ascii_case(word)))
    };
    has(["JobID", "JobIDRaw"]) && !has(["walltime", "runtime"]) && !line.starts_with(';')
}

pub fn read(text: impl Read, origin: &str, intake: &mut Intake) -> Result<()> {
    let zone = intake.options.zone.clone().unwrap_or_else(TimeZone::system);
    let mut reader = Reader::new(text, origin, zone.clone())?;
    let replayed = intake.options.purpose != Purpose::RunTimes;
    let widths: &[Column] = match intake.options.unit {
        Unit::Nodes => &[Column::Nodes, Column::AllocTres],
        Unit::Cpus => &[Column::Cpus, Column::ReqCpus, Column::AllocTres],
    };
    let needed = [&[Column::Elapsed, Column::ElapsedRaw, Column::End], &[Column::Submit][..], widths];
    for any_of in needed.into_iter().take(if replayed { 3 } else { 1 }) {
        if !any_of.iter().any(|column| reader.has(*column)) {
            bail!("{origin} has no {} column; save it with\n  {COMMAND}", any_of[0].name());
        }
    }
    if intake.options.purpose == Purpose::Batch && !reader.has(Column::Timelimit) && !reader.has(Column::TimelimitRaw) {
        intake.trace.warnings.push("without a Timelimit column, every job asks for exactly its run time".into());
    }
    let mut seen = Seen::default();
    for attempt in &mut reader {
        take(&attempt?, &mut seen, intake).map_err(|cause| anyhow!("{origin}: {cause}"))?;
    }
    intake.trace.notes.extend(reader.warnings());
    if let Some(first) = intake.trace.jobs.iter().map(|job| job.submit).min().filter(|_| replayed) {
        intake.trace.jobs.iter_mut().for_each(|job| job.submit = Time::ZERO + (job.submit - first));
        let date = Timestamp::from_microsecond(first.0)?.to_zoned_datetime(zone);
        intake.trace.notes.push(format!("second 0 is the first submit, {}", date.strftime("%F %T %:z")));
        seen.explain(intake);
    }
    Ok(())
}

fn take(attempt: &Attempt, seen: &mut Seen, intake: &mut Intake) -> Result<(), String> {
    let id = attempt.id.as_str();
    let ran_for = attempt.elapsed.or_else(|| Some(attempt.end? - attempt.start?));
    let width = if intake.options.unit == Unit::Nodes { attempt.nodes } else { attempt.cpus };
    let mut job = TraceJob {
        submit: attempt.submit.unwrap_or_default(),
        walltime: ran_for.unwrap_or_default().min(Span::LONGEST),
        request: attempt.time_limit.unwrap_or_default().min(Span::LONGEST),
        nodes: width.unwrap_or(0),
        ..TraceJob::blank(UNNUMBERED)
    };
    let flaw = if attempt.state.as_ref().is_some_and(|state| !state.has_ended()) {
        Some(Flaw::NotEnded)
    } else if attempt.submit.is_none() && intake.options.purpose != Purpose::RunTimes {
        Some(Flaw::NoSubmitTime)
    } else {
        intake.flaw(&job, job.nodes)
    };
    if let Some(flaw) = flaw {
        intake.reject(flaw, job.work(), || id.to_owned());
        return Ok(());
    }
    intake.cut_to_request(&mut job);
    intake.supply_request(&mut job);
    job.user = (!attempt.user.is_empty()).then(|| intake.user(&attempt.user));
    seen.unsuccessful += u64::from(attempt.state.as_ref().is_some_and(|state| *state != State::Completed));
    if let Some((nodes @ 1.., cpus @ 1..)) =
        attempt.nodes.zip(attempt.cpus).filter(|_| intake.options.unit == Unit::Nodes)
    {
        let (least, most) = seen.cpus_per_node.get_or_insert((u32::MAX, 0));
        (*least, *most) = (cpus.div_ceil(nodes).min(*least), cpus.div_ceil(nodes).max(*most));
        if shares_nodes(intake) {
            let per_node = (f64::from(cpus) / f64::from(nodes) * 1000.0).floor() / 1000.0;
            job.extra.get_or_insert_default().resources.insert(CPU.into(), per_node);
        }
    }
    let allocation = *seen.allocations.entry(id.to_owned()).and_modify(|count| *count += 1).or_insert(1);
    match id.parse::<u32>() {
        _ if allocation > 1 => job.extra.get_or_insert_default().label = Some(format!("{id}/{allocation}")),
        Ok(number) if !intake.has_id(JobId(number.into())) => job.id = JobId(number.into()),
        _ => job.extra.get_or_insert_default().label = Some(id.to_owned()),
    }
    intake.keep(job)
}

/// Tasks without a machine's size go on the nodes of a cluster file.
fn shares_nodes(intake: &Intake) -> bool {
    intake.options.purpose == Purpose::Tasks && intake.options.nodes.is_none()
}

impl Seen {
    fn explain(&self, intake: &mut Intake) {
        let shares_nodes = shares_nodes(intake);
        let Trace { notes, warnings, .. } = &mut intake.trace;
        notes.push("a replay has no partitions or Slurm priorities, so set its waits against other replays".into());
        if self.unsuccessful > 0 {
            let jobs = counted(self.unsuccessful, "job");
            notes.push(format!("a replay counts as completed the {jobs} that Slurm ended in another state"));
        }
        match self.cpus_per_node {
            Some(_) if shares_nodes => {
                notes.push("a job has a task for each node, which asks for a `cpu` for each CPU".into())
            }
            Some((least, most)) if least < most => {
                let total =
                    intake.options.nodes.map_or("N".into(), |nodes| (u64::from(nodes) * u64::from(most)).to_string());
                warnings.push(format!(
                    "each job takes whole nodes here, though jobs had {least} to {most} CPUs a node; if they share \
                     nodes, give the machine's size as --cpus {total}"
                ));
            }
            _ => {}
        }
    }
}
