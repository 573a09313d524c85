//! Imports what Slurm's `sacct` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::Path;

use anyhow::{Error, Result};
use jiff::tz::TimeZone;

use super::history::{Attempt, JobHistory};
use super::{Import, MOST_RECORDS, RECORDS_BETWEEN_CHECKS};
use crate::engine::model::event::Outcome;
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::sacct::{Allocation, COMMAND, Column, Reader};
use crate::hpc::slurm::{State, sacct};
use crate::sys::exit::Exit;
use crate::sys::textfile::dates::{Dates, Order};
use crate::sys::textfile::excerpt;
use crate::sys::{memory, textfile};

/// Slurm's own limit on the size of an array.
const MOST_TASKS: u64 = 4_000_001;
/// A shell exits with 128 more than these when SIGILL, ABRT, BUS, FPE, KILL, SEGV, PIPE or TERM ended its command.
const USUAL_SIGNALS: [i32; 8] = [4, 6, 7, 8, 9, 11, 13, 15];

/// What the file as a whole tells about each of its rows.
struct Context {
    has_several_clusters: bool,
    /// Whether a job without an eligible time is one that was still held.
    tells_eligibility: bool,
    /// Before 25.11, sacct's tables show an exit code from 128 up as 128 less.
    may_hide_high_exit_codes: bool,
    /// The latest time that is no forecast.
    taken: Time,
}

fn refusal(path: &Path, cause: &str) -> Error {
    Exit::Input.because(format!("cannot import {}: {cause}", textfile::name(path)))
}

pub fn read(path: &Path, zone: Option<&TimeZone>, order: Option<Order>) -> Result<Import> {
    let mut import = Import { setup: "Slurm accounting", ..Import::default() };
    let mut reader = Reader::open(path, Dates::new(zone.cloned().unwrap_or_else(TimeZone::system), order))?;
    if reader.is_table() {
        import.zone(zone);
    }
    if let Some(lack) = missing_columns(&reader) {
        return Err(refusal(path, &format!("it lacks {lack}; save it with\n  {COMMAND}")));
    } else if !reader.has(Column::Submit) && !reader.has(Column::Eligible) {
        import.notices.push("Waits need the column Submit, which the file lacks".into());
    } else if !reader.has(Column::Eligible) {
        import.notices.push("Without the column Eligible, a wait includes any time for which the job was held".into());
    }
    let mut rows = read_rows(&mut reader, path)?;
    import.notices.extend(reader.warnings());
    import.damage.extend(reader.damage());
    let is_lost = |row: &&Allocation| row.has_ended() && [row.submit, row.eligible, row.start, row.end] == [None; 4];
    if let Some(row) = rows.iter().find(is_lost) {
        import.damage.push(format!("job {} has ended, but has no time that can be read", excerpt(row.id.as_str(), 40)));
    }
    import.notices.extend(unknown_states(&rows));
    import.notices.extend(cancellations_by_root(&rows));
    let context = Context::of(&rows, reader.is_table());
    import.jobs.reserve_exact(rows.len());
    import.jobs.extend(sacct::into_jobs(&mut rows).map(|attempts| context.history(attempts)));
    let timeless = import.jobs.extract_if(.., |job| job.first_trace().is_none()).count() as u64;
    if import.jobs.is_empty() {
        let causes = [vec!["it holds no job with a time".to_owned()], reader.warnings()];
        return Err(refusal(path, &causes.concat().join("; ")));
    }
    import.notices.extend(failures(&import.jobs));
    if timeless > 0 {
        import.notices.push(format!("Skipped {} without any time", counted(timeless, "job")));
    }
    if import.jobs.iter().all(|job| job.attempts.len() < 2) {
        import.notices.push("No job has two attempts; sacct shows the earlier ones only with --duplicates".into());
    }
    import.notices.push("Slurm's accounting cannot tell when nodes lived or what they cost".into());
    Ok(import)
}

fn missing_columns(reader: &Reader<impl Read>) -> Option<String> {
    let has = |column| reader.has(column) || column == Column::Elapsed && reader.has(Column::ElapsedRaw);
    let times = [Column::Start, Column::End, Column::Elapsed];
    let absent: Vec<&str> = times.into_iter().filter(|&column| !has(column)).map(Column::name).collect();
    match absent.len() {
        _ if !reader.has(Column::State) => Some("the column State".to_owned()),
        2 => Some(format!("the column {}", absent.join(" or "))),
        3 => Some("two of the columns Start, End and Elapsed".to_owned()),
        _ => None,
    }
}

/// A short file can stand for any number of waiting tasks, so all are counted before any is made.
fn read_rows(reader: &mut Reader<impl Read>, path: &Path) -> Result<Vec<Allocation>> {
    let (mut rows, mut arrays, mut count) = (Vec::new(), Vec::new(), 0);
    let (mut bytes_of_rows, mut bytes_of_arrays) = (0, 0);
    let require = |bytes: u64, held: usize, jobs: u64| {
        let work = format!("importing {jobs} jobs of {}", textfile::name(path));
        memory::require(bytes.saturating_sub((held * size_of::<Allocation>()) as u64), work)
    };
    for attempt in reader {
        let row = Allocation::of(&attempt?);
        count += row.id.tasks();
        if row.id.tasks() > MOST_TASKS {
            let id = excerpt(row.id.as_str(), 40);
            return Err(refusal(path, &format!("job {id} exceeds the limit of {MOST_TASKS} tasks")));
        } else if count > MOST_RECORDS as u64 {
            return Err(refusal(path, &format!("it exceeds the limit of {MOST_RECORDS} rows and array tasks")));
        }
        if row.id.as_str().contains('[') {
            bytes_of_arrays += bytes_to_import(&row) * row.id.tasks();
            arrays.push(row);
        } else {
            bytes_of_rows += bytes_to_import(&row);
            rows.push(row);
            if rows.len().is_multiple_of(RECORDS_BETWEEN_CHECKS) {
                require(bytes_of_rows, rows.len(), rows.len() as u64)?;
            }
        }
    }
    require(bytes_of_rows + bytes_of_arrays, rows.len(), count)?;
    rows.reserve_exact(count as usize - rows.len());
    for array in arrays {
        rows.extend(array.listed_tasks());
    }
    Ok(rows)
}

/// At the peak, as measured.
fn bytes_to_import(row: &Allocation) -> u64 {
    let is_labelled = row.id.base() != row.id.as_str();
    let has_failed = row.has_ended() && row.state != Some(State::Completed);
    let has_detail = is_labelled || row.cpus > Some(0);
    let parts =
        [(true, 450), (row.start.is_some(), 250), (has_detail, 150), (has_failed, 200), (row.gpus > Some(0), 400)];
    parts.into_iter().filter(|(applies, _)| *applies).map(|(_, bytes)| bytes).sum()
}

/// Most of a real cluster's failures are its users' own.
fn failures(jobs: &[JobHistory]) -> Option<String> {
    let mut counts = BTreeMap::<&str, u64>::new();
    for (_, cause) in jobs.iter().filter_map(|job| job.failure.as_ref()) {
        *counts.entry(cause.split(',').next()?).or_default() += 1;
    }
    let counts: Vec<String> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    (!counts.is_empty()).then(|| format!("The jobs that count as failed are {}", counts.join(", ")))
}

/// An operator may have cleared the queue for an outage, which the accounting cannot tell from tidying up.
fn cancellations_by_root(rows: &[Allocation]) -> Option<String> {
    let is_imposed = |row: &&Allocation| {
        row.state == Some(State::Cancelled) && row.cancelled_by_root && !["", "root", "0"].contains(&&*row.user)
    };
    let count = rows.iter().filter(is_imposed).count() as u64;
    (count > 0).then(|| format!("Root cancelled {} of other users", counted(count, "job")))
}

fn unknown_states(rows: &[Allocation]) -> Option<String> {
    let unknown = rows.iter().filter_map(|row| row.state.as_ref()).filter(|state| matches!(state, State::Other(_)));
    let words: BTreeSet<&str> = unknown.map(State::as_str).collect();
    let words = words.into_iter().take(10).collect::<Vec<_>>().join(", ");
    (!words.is_empty()).then(|| format!("Jobs in these unknown states count as unfinished: {words}"))
}

impl Context {
    fn of(rows: &[Allocation], is_table: bool) -> Self {
        let mut clusters = rows.iter().map(|row| &row.cluster).filter(|cluster| !cluster.is_empty());
        let past =
            |row: &Allocation| [row.submit, row.start, row.end.filter(|_| row.has_ended() || row.start.is_some())];
        Self {
            has_several_clusters: clusters.next().is_some_and(|first| clusters.any(|other| other != first)),
            tells_eligibility: rows.iter().any(|row| row.eligible.is_some()),
            may_hide_high_exit_codes: is_table && rows.iter().all(|row| row.exit_code < Some(128)),
            taken: rows.iter().flat_map(past).flatten().max().unwrap_or_default(),
        }
    }

    fn history(&self, rows: &[Allocation]) -> JobHistory {
        let (first, last) = (&rows[0], &rows[rows.len() - 1]);
        let label = match first.id.as_str() {
            id if self.has_several_clusters && !first.cluster.is_empty() => Some(format!("{}:{id}", first.cluster)),
            id => id.parse::<u64>().is_err().then(|| id.to_owned()),
        };
        let end = |row: &Allocation| row.end.or(row.start.filter(|_| row.has_ended()));
        let outcome = |row: &Allocation| row.state.as_ref().map_or(Outcome::Unknown, State::outcome);
        let ran = rows.iter().filter(|row| row.start.is_some() || outcome(row) == Outcome::Completed);
        let mut attempts = Vec::with_capacity(ran.clone().count());
        attempts.extend(ran.map(|row| Attempt {
            worker: row.first_node.clone(),
            start: row.start,
            end: end(row).map(|at| (at, outcome(row))),
            exit_code: row.exit_code,
            time_limit: row.time_limit,
        }));
        let suspension = |row: &Allocation| Some((row.end? - row.start? - row.elapsed?).max(Span::ZERO));
        JobHistory {
            number: first.id.base().parse().unwrap_or(u64::MAX),
            label,
            submitted: first.submit.or(first.arrival()),
            eligible: self.eligible(first),
            user: (!first.user.is_empty()).then(|| first.user.clone()),
            nodes: rows.iter().filter_map(|row| row.nodes).max().filter(|&nodes| nodes > 0),
            cpus: rows.iter().filter_map(|row| row.cpus).max().filter(|&cpus| cpus > 0),
            gpus: rows.iter().filter_map(|row| row.gpus).max().unwrap_or(0),
            suspended: rows.iter().filter_map(suspension).sum(),
            attempts,
            failure: end(last).or(last.submit).zip(self.cause(last)),
            cancelled: last.state == Some(State::Cancelled),
            ..JobHistory::default()
        }
    }

    /// A job that never became eligible was held for as long as the file knows it.
    fn eligible(&self, row: &Allocation) -> Option<Time> {
        if self.tells_eligibility && row.eligible.is_none() && row.start.is_none() {
            return Some(row.end.filter(|_| row.has_ended()).unwrap_or(self.taken));
        }
        row.arrival().map(|at| at.min(self.taken))
    }

    fn cause(&self, row: &Allocation) -> Option<String> {
        let cause = row.state.as_ref()?.failure(row.exit_code)?;
        Some(match row.exit_code.filter(|code| self.may_hide_high_exit_codes && USUAL_SIGNALS.contains(code)) {
            Some(code) => format!("{cause} or, before Slurm 25.11, {}", code + 128),
            None => cause,
        })
    }
}
