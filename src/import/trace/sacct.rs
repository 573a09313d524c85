//! Slurm's accounting as a trace. Each allocation is a job, so a job that was requeued arrives again.

use std::io::Read;

use anyhow::{Result, bail};

use super::cleaner::{Cleaner, Flaw, check_room};
use super::log::Logged;
use super::size::Size;
use super::{Purpose, log, table};
use crate::engine::model::cluster::Unit;
use crate::hpc::slurm::State;
use crate::hpc::slurm::sacct::{Allocation, COMMAND, Column, Reader, into_jobs};

/// A CSV trace may call its ids `JobID` too, but has other names for its times.
pub fn is_header(line: &str) -> bool {
    let is_id = |word: &str| ["JobID", "JobIDRaw"].iter().any(|name| name.eq_ignore_ascii_case(word));
    line.split(|c: char| !c.is_alphanumeric()).any(is_id) && !table::is_unlike_sacct(line) && !line.starts_with(';')
}

pub fn read(text: impl Read, origin: &str, cleaner: &mut Cleaner) -> Result<()> {
    let mut reader = Reader::new(text, origin, cleaner.options.dates())?;
    let widths: &[Column] = match cleaner.options.unit {
        Unit::Nodes => &[Column::Nodes, Column::AllocTres],
        Unit::Cpus => &[Column::Cpus, Column::ReqCpus, Column::AllocTres],
    };
    let needed = [&[Column::Elapsed, Column::ElapsedRaw, Column::End], &[Column::Submit][..], widths];
    for any_of in needed.into_iter().take(if cleaner.options.purpose == Purpose::RunTimes { 1 } else { 3 }) {
        if !any_of.iter().any(|column| reader.has(*column)) {
            bail!("{origin} has no {} column; save it with\n  {COMMAND}", any_of[0].name());
        }
    }
    let mut rows = Vec::new();
    for attempt in &mut reader {
        check_room(&mut rows)?;
        rows.push(Allocation::of(&attempt?));
    }
    cleaner.trace.notes.extend(reader.warnings());
    let has_clusters = rows.iter().any(|row| row.cluster != rows[0].cluster);
    if has_clusters && cleaner.options.purpose != Purpose::RunTimes {
        cleaner.trace.warnings.push("the jobs of several clusters share one machine here; `sacct -M` picks one".into());
    }
    // Slurm takes the jobs of one instant by their number.
    let mut jobs = Vec::from_iter(into_jobs(&mut rows).map(|job| (job[0].id.as_str(), job)));
    jobs.sort_by_cached_key(|(id, job)| {
        (
            id.split(['_', '+']).next().and_then(|base| base.parse::<u64>().ok()),
            id.len(),
            *id,
            &job[0].cluster,
            job[0].submit,
        )
    });
    for same_id in jobs.chunk_by(|(a, first), (b, second)| a == b && first[0].cluster == second[0].cluster) {
        for ((id, job), nth_use) in same_id.iter().zip(1..) {
            let mut name = if has_clusters { format!("{}:{id}", job[0].cluster) } else { (*id).to_owned() };
            name.extend((nth_use > 1).then(|| format!("#{nth_use}")));
            for (row, nth) in job.iter().zip(1..) {
                let id = if nth > 1 { &format!("{name}/{nth}") } else { &name };
                logged(id, row, cleaner.options.unit).take(origin, cleaner)?;
            }
        }
    }
    log::explain("Slurm", cleaner);
    Ok(())
}

fn logged<'a>(id: &'a str, row: &'a Allocation, unit: Unit) -> Logged<'a> {
    let has_no_start = row.start.is_none() && row.elapsed.is_none_or(|elapsed| elapsed.0 == 0);
    let run = match &row.state {
        Some(state) if !state.has_ended() => Err(Flaw::NotEnded),
        Some(State::Cancelled | State::Deadline) if has_no_start => Err(Flaw::NeverStarted),
        _ => row.elapsed.ok_or(Flaw::NoRunTime),
    };
    // A row whose size cannot be read has none.
    let has_size = if unit == Unit::Nodes { row.nodes.is_some() } else { row.cpus > Some(0) };
    Logged {
        id,
        user: &row.user,
        submit: row.submit,
        arrival: row.arrival(),
        run,
        limit: row.time_limit,
        size: Size::of_allocation(if has_size { row.nodes } else { Some(0) }, row.cpus, row.gpus),
        has_failed: row.state.as_ref().is_some_and(|state| *state != State::Completed),
    }
}
