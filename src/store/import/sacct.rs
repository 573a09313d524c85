//! Imports what Slurm's `sacct` prints.

use std::path::Path;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::Import;
use super::history::{Attempt, JobHistory};
use crate::exit::Exit;
use crate::model::event::Outcome;
use crate::model::{NodeId, Time};
use crate::slurm::sacct::{self, Column, Reader};
use crate::slurm::{State, hostlist};
use crate::spelling::counted;

/// Slurm's own limit on the size of an array.
const MOST_TASKS: u64 = 4_000_001;
const MOST_JOBS: usize = 50_000_000;
const COMMAND: &str = "sacct -a -X -D -P -o JobID,User,State,ExitCode,Submit,Start,End,NNodes,NodeList";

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
    let refuse = |cause: &str| Exit::Input.because(format!("cannot import {}: {cause}", path.display()));
    let mut reader = Reader::open(path, import.zone(zone))?;
    let times = [Column::Start, Column::End, Column::Elapsed].into_iter().filter(|&column| reader.has(column));
    if !reader.has(Column::State) || times.count() < 2 {
        return Err(refuse(&format!("it needs the column State, and two of Start, End and Elapsed; run `{COMMAND}`")));
    }
    let mut rows = Vec::new();
    for attempt in &mut reader {
        let attempt = attempt?;
        if attempt.id.tasks() > MOST_TASKS || rows.len() > MOST_JOBS {
            return Err(refuse(&format!(
                "job {} exceeds the limit of {MOST_TASKS} tasks or {MOST_JOBS} rows",
                attempt.id
            )));
        }
        let row = Row::of(&attempt);
        if row.id.contains('[') {
            let tasks = attempt.id.indexes().map(|index| format!("{}_{index}", attempt.id.base()));
            rows.extend(tasks.map(|id| Row { id, ..row.clone() }));
        } else {
            rows.push(row);
        }
    }
    import.notices.extend(reader.warnings());
    import.notices.extend(unknown_states(&rows));
    import.jobs = histories(rows);
    let timeless = import.jobs.extract_if(.., |job| job.first_trace().is_none()).count() as u64;
    if import.jobs.is_empty() {
        return Err(refuse(&[vec!["it holds no job with a time".to_owned()], reader.warnings()].concat().join("; ")));
    }
    if timeless > 0 {
        import.notices.push(format!("Skipped {} without any time", counted(timeless, "job")));
    }
    if import.jobs.iter().all(|job| job.attempts.len() < 2) {
        import.notices.push("No job has two attempts; sacct shows the earlier ones only with --duplicates".into());
    }
    import.notices.push("Slurm's accounting cannot tell when nodes lived or what they cost".into());
    Ok(import)
}

fn unknown_states(rows: &[Row]) -> Option<String> {
    let unknown = rows.iter().filter_map(|row| row.state.as_ref()).filter(|state| matches!(state, State::Other(_)));
    let words: std::collections::BTreeSet<&str> = unknown.map(State::as_str).collect();
    let words = words.into_iter().take(10).collect::<Vec<_>>().join(", ");
    (!words.is_empty()).then(|| format!("Jobs in these unknown states count as unfinished: {words}"))
}

impl Row {
    fn of(attempt: &sacct::Attempt) -> Self {
        let &sacct::Attempt { submit, start, end, elapsed, nodes, .. } = attempt;
        let start = start.or_else(|| Some(end? - elapsed?));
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
