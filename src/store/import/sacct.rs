//! Imports what Slurm's `sacct` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::history::{Attempt, JobHistory};
use super::{Import, MOST_RECORDS};
use crate::exit::Exit;
use crate::model::event::Outcome;
use crate::model::{NodeId, Time};
use crate::slurm::sacct::{self, COMMAND, Column, Reader};
use crate::slurm::{State, hostlist};
use crate::spelling::counted;
use crate::textfile;

/// Slurm's own limit on the size of an array.
const MOST_TASKS: u64 = 4_000_001;

/// One attempt of one job, without the columns that a run has no use for.
#[derive(Clone)]
struct Row {
    id: String,
    user: String,
    state: Option<State>,
    exit_code: Option<i32>,
    submit: Option<Time>,
    start: Option<Time>,
    end: Option<Time>,
    nodes: Option<u32>,
    first_node: Option<NodeId>,
}

pub fn read(path: &Path, zone: Option<&TimeZone>) -> Result<Import> {
    let mut import = Import { setup: "Slurm accounting", ..Import::default() };
    let refuse = |cause: &str| Exit::Input.because(format!("cannot import {}: {cause}", textfile::name(path)));
    let mut reader = Reader::open(path, import.zone(zone))?;
    let times = [Column::Start, Column::End, Column::Elapsed];
    let absent: Vec<&str> = times.into_iter().filter(|&column| !reader.has(column)).map(Column::name).collect();
    let lack = match absent.len() {
        _ if !reader.has(Column::State) => Some("the column State".to_owned()),
        2 => Some(format!("the column {}", absent.join(" or "))),
        3 => Some("two of the columns Start, End and Elapsed".to_owned()),
        _ => None,
    };
    if let Some(lack) = lack {
        return Err(refuse(&format!("it lacks {lack}; save it with\n  {COMMAND}")));
    } else if !reader.has(Column::Submit) {
        import.notices.push("Waits need the column Submit, which the file lacks".into());
    }
    // A short file can stand for any number of waiting tasks, so all are counted before any is made.
    let (mut rows, mut arrays, mut count) = (Vec::new(), Vec::new(), 0);
    for attempt in &mut reader {
        let attempt = attempt?;
        count += attempt.id.tasks();
        if attempt.id.tasks() > MOST_TASKS {
            let id = textfile::excerpt(attempt.id.as_str(), 40);
            return Err(refuse(&format!("job {id} exceeds the limit of {MOST_TASKS} tasks")));
        } else if count > MOST_RECORDS as u64 {
            return Err(refuse(&format!("it exceeds the limit of {MOST_RECORDS} rows and array tasks")));
        }
        let row = Row::of(&attempt);
        if row.id.contains('[') { arrays.push((attempt.id, row)) } else { rows.push(row) }
    }
    for (array, mut row) in arrays {
        row.id.clear();
        rows.extend(array.indexes().map(|index| Row { id: format!("{}_{index}", array.base()), ..row.clone() }));
    }
    import.notices.extend(reader.warnings());
    import.notices.extend(unknown_states(&rows));
    import.jobs = histories(rows);
    let timeless = import.jobs.extract_if(.., |job| job.first_trace().is_none()).count() as u64;
    if import.jobs.is_empty() {
        return Err(refuse(&[vec!["it holds no job with a time".to_owned()], reader.warnings()].concat().join("; ")));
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

/// Most of a real cluster's failures are its users' own.
fn failures(jobs: &[JobHistory]) -> Option<String> {
    let mut counts = BTreeMap::<&str, u64>::new();
    for (_, cause) in jobs.iter().filter_map(|job| job.failure.as_ref()) {
        *counts.entry(cause.split(',').next()?).or_default() += 1;
    }
    let counts: Vec<String> = counts.iter().map(|(state, count)| format!("{count} {state}")).collect();
    (!counts.is_empty()).then(|| format!("The jobs that count as failed are {}", counts.join(", ")))
}

fn unknown_states(rows: &[Row]) -> Option<String> {
    let unknown = rows.iter().filter_map(|row| row.state.as_ref()).filter(|state| matches!(state, State::Other(_)));
    let words: BTreeSet<&str> = unknown.map(State::as_str).collect();
    let words = words.into_iter().take(10).collect::<Vec<_>>().join(", ");
    (!words.is_empty()).then(|| format!("Jobs in these unknown states count as unfinished: {words}"))
}

impl Row {
    fn of(attempt: &sacct::Attempt) -> Self {
        let &sacct::Attempt { submit, start, end, elapsed, nodes, .. } = attempt;
        let start = start.or_else(|| Some(end? - elapsed?).filter(|start| *start > Time::ZERO));
        let end = end.or_else(|| Some(start? + elapsed?));
        let first_node = hostlist::first(&attempt.node_list).map(NodeId::new);
        // Slurm gives a waiting job its expected start, and may give one that never ran its end as its start.
        let never_ran = match attempt.state {
            Some(State::Pending) => true,
            Some(State::Cancelled | State::Deadline) => start == end && first_node.is_none(),
            _ => false,
        };
        Self {
            id: attempt.id.to_string(),
            user: attempt.user.clone(),
            state: attempt.state.clone(),
            exit_code: attempt.exit.map(|(code, _)| code.into()),
            start: start.filter(|_| !never_ran),
            submit,
            end,
            nodes,
            first_node,
        }
    }

    fn has_ended(&self) -> bool {
        self.state.as_ref().is_some_and(State::has_ended)
    }

    /// Files that were taken at different times and joined show one attempt twice.
    fn is_superseded_by(&self, later: &Self) -> bool {
        let is_repeat = (self.start, self.end, &self.state) == (later.start, later.end, &later.state);
        let has_moved_on = !self.has_ended() && (self.start.is_none() || self.start == later.start);
        self.submit == later.submit && (is_repeat || has_moved_on)
    }
}

fn histories(mut rows: Vec<Row>) -> Vec<JobHistory> {
    let order = |row: &Row| (row.submit, row.start, row.has_ended(), row.end);
    rows.sort_by(|a, b| a.id.cmp(&b.id).then_with(|| order(a).cmp(&order(b))));
    // An id that comes round again goes to another user's job, or follows a success.
    let is_same_job = |a: &Row, b: &Row| {
        a.id == b.id && a.user == b.user && (a.state != Some(State::Completed) || a.submit == b.submit)
    };
    rows.chunk_by(is_same_job).map(history).collect()
}

fn history(rows: &[Row]) -> JobHistory {
    let first = &rows[0];
    let number = first.id.split(['_', '+']).next().and_then(|base| base.parse::<u64>().ok());
    let mut job = JobHistory {
        number: number.unwrap_or(u64::MAX),
        label: first.id.parse::<u64>().is_err().then(|| first.id.clone()),
        submitted: first.submit,
        user: (!first.user.is_empty()).then(|| first.user.as_str().into()),
        nodes: rows.iter().filter_map(|row| row.nodes).max().filter(|&nodes| nodes > 0),
        ..JobHistory::default()
    };
    // A job that changes size goes on in a new row.
    let mut resized_since = None;
    for (index, row) in rows.iter().enumerate() {
        let next = rows.get(index + 1);
        if next.is_some_and(|next| row.is_superseded_by(next)) {
            continue;
        }
        let start = resized_since.take().or(row.start);
        if row.state == Some(State::Resizing) && next.is_some() {
            resized_since = start;
            continue;
        }
        let outcome = row.state.as_ref().map_or(Outcome::Unknown, State::outcome);
        let end = row.end.or(start.filter(|_| row.has_ended()));
        if start.is_some() || outcome == Outcome::Completed {
            let (node, exit_code) = (row.first_node.clone(), row.exit_code);
            job.attempts.push(Attempt { node, start, end: end.map(|at| (at, outcome)), exit_code });
        }
        let cause = row.state.as_ref().and_then(|state| state.failure(row.exit_code));
        job.failure = end.or(row.submit).zip(cause);
    }
    job
}
