//! Slurm's accounting as a trace. It has the jobs that `import` finds.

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
    line.split(|c: char| !c.is_alphanumeric()).any(Column::names_the_id)
        && !table::is_unlike_sacct(line)
        && !line.starts_with(';')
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
    cleaner.trace.damage.extend(reader.damage());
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
            logged(&name, job, cleaner).take(origin, cleaner)?;
        }
    }
    if reader.has_unreadable_cells() && cleaner.lacks_figures() {
        cleaner.trace.damage.push(format!("{origin} has jobs whose times or size cannot be read"));
    }
    log::explain("Slurm", cleaner);
    Ok(())
}

fn logged<'a>(id: &'a str, rows: &'a [Allocation], cleaner: &mut Cleaner) -> Logged<'a> {
    let (first, last) = (&rows[0], &rows[rows.len() - 1]);
    let never_started = |row: &Allocation| {
        matches!(row.state, Some(State::Cancelled | State::Deadline | State::Pending))
            && row.start.is_none()
            && row.elapsed.is_none_or(|elapsed| elapsed.0 == 0)
    };
    let ran = || rows.iter().filter(|row| !never_started(row));
    let whole = match &last.state {
        Some(state) if !state.has_ended() || matches!(state, State::Requeued | State::Resizing) => Err(Flaw::NotEnded),
        _ if ran().next().is_none() => Err(Flaw::NeverStarted),
        _ => log::join(ran().filter_map(|row| Some((row.elapsed?, row.time_limit))), cleaner).ok_or(Flaw::NoRunTime),
    };
    let most = |of: fn(&Allocation) -> Option<u32>| rows.iter().filter_map(of).max();
    let (nodes, cpus) = (most(|row| row.nodes), most(|row| row.cpus));
    // A row whose size cannot be read has none.
    let has_size = if cleaner.options.unit == Unit::Nodes { nodes.is_some() } else { cpus > Some(0) };
    Logged {
        id,
        user: &first.user,
        submit: first.submit,
        arrival: first.arrival(),
        run: whole.map(|(run, _)| run),
        limit: whole.ok().and_then(|(_, limit)| limit),
        size: Size::of_allocation(if has_size { nodes } else { Some(0) }, cpus, most(|row| row.gpus)),
        has_failed: last.state.as_ref().is_some_and(|state| *state != State::Completed),
    }
}
