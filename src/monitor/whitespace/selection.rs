//! Which jobs a report covers, and why it may cover none.

use std::collections::BTreeSet;
use std::io::Read;

use anyhow::Result;

use crate::engine::model::Time;
use crate::hpc::slurm::State;
use crate::hpc::slurm::sacct::{Attempt, Column, Reader};
use crate::monitor::period::Period;
use crate::sys::exit::Exit;

/// Of each kind, in a hint.
const MOST_NAMES: usize = 20;

/// An empty list selects everything.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A job belongs to the period in which it ended, so that daily reports count it once.
    pub period: Period,
    /// Selects every state in which an attempt is over, beside `states`.
    pub finished: bool,
    pub states: Vec<State>,
    pub users: Vec<String>,
    pub accounts: Vec<String>,
    pub partitions: Vec<String>,
    pub top: usize,
    pub keep_details: bool,
}

/// A list of names to select by.
pub struct Filter<'a> {
    /// Also the option's name.
    pub noun: &'static str,
    pub names: &'a [String],
    column: Column,
    name_of: fn(&Attempt) -> &str,
}

impl Filter<'_> {
    fn passes(&self, attempt: &Attempt) -> bool {
        self.names.is_empty() || self.names.iter().any(|name| name == (self.name_of)(attempt))
    }
}

impl Selection {
    pub const USUAL_TOP: usize = 15;

    pub fn filters(&self) -> [Filter<'_>; 3] {
        [
            Filter { noun: "user", names: &self.users, column: Column::User, name_of: |job| &job.user },
            Filter { noun: "account", names: &self.accounts, column: Column::Account, name_of: |job| &job.account },
            Filter {
                noun: "partition",
                names: &self.partitions,
                column: Column::Partition,
                name_of: |job| &job.partition,
            },
        ]
    }

    pub(super) fn includes_state(&self, attempt: &Attempt) -> bool {
        let is_listed = |state: &State| self.finished && state.has_ended() || self.states.contains(state);
        !self.finished && self.states.is_empty() || attempt.state.as_ref().is_none_or(is_listed)
    }

    pub(super) fn includes_in_some_state(&self, attempt: &Attempt) -> bool {
        let is_unfinished = attempt.state.as_ref().is_some_and(|state| !state.has_ended());
        let in_period = match attempt.end {
            _ if self.period == Period::default() => true,
            Some(end) => self.period.contains(end),
            None => is_unfinished && attempt.submit.zip(self.period.until).is_none_or(|(submit, until)| submit < until),
        };
        in_period && self.filters().iter().all(|filter| filter.passes(attempt))
    }

    pub(super) fn check_columns(&self, input: &Reader<impl Read>) -> Result<()> {
        let by_name = self.filters().map(|filter| (!filter.names.is_empty(), filter.column, filter.noun));
        let mut needs =
            by_name.into_iter().chain([(self.period != Period::default(), Column::End, "since or --until")]);
        match needs.find(|(is_used, column, _)| *is_used && !input.has(*column)) {
            Some((_, column, option)) => {
                Err(Exit::Input.because(format!("--{option} needs the column {}, which the file lacks", column.name())))
            }
            None => Ok(()),
        }
    }
}

/// The first and the last end of some jobs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ends(pub Option<(Time, Time)>);

impl Ends {
    pub(super) fn add(&mut self, attempt: &Attempt) {
        if let Some(end) = attempt.end {
            self.0 = Some(self.0.map_or((end, end), |(first, last)| (first.min(end), last.max(end))));
        }
    }
}

/// What the input holds beside the selected times and names.
#[derive(Debug, Default)]
pub struct Elsewhere {
    pub jobs: u64,
    pub ends: Ends,
    /// Some names for each filter, and whether any job has one that the filter wants.
    pub names: [(BTreeSet<String>, bool); 3],
}

impl Elsewhere {
    pub(super) fn add(&mut self, attempt: &Attempt, selection: &Selection) {
        self.jobs += attempt.id.tasks();
        self.ends.add(attempt);
        for (filter, (names, has_wanted)) in selection.filters().iter().zip(&mut self.names) {
            *has_wanted |= filter.passes(attempt);
            if !*has_wanted && names.len() < MOST_NAMES {
                names.insert((filter.name_of)(attempt).to_owned());
            }
        }
    }
}
