//! A task's own process prints its end, and the worker's main process sends an event for it, unless that is cut off,
//! busy or killed first. This takes each end from whichever account has it first, and once only.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::engine::model::event::Outcome;
use crate::engine::model::patterns::JobNews;
use crate::engine::model::{Time, WorkerId};
use crate::evidence::ledger::PrintedEnd;
use crate::evidence::witness::Subject;

#[derive(Default)]
pub(super) struct Accounts {
    /// How many more such ends the events have told of than the output. No entry is 0.
    leads: FxHashMap<(WorkerId, Subject, u8), i32>,
    /// When attempts ended whose start no event had told of.
    unannounced: FxHashMap<(WorkerId, Subject), Time>,
    has_printed_an_end: bool,
}

impl Accounts {
    /// Returns whether that account is now ahead.
    fn count(&mut self, worker: &WorkerId, job: Subject, outcome: Outcome, change: i32) -> bool {
        let key = (worker.clone(), job, outcome as u8);
        let lead = self.leads.remove(&key).unwrap_or(0) + change;
        self.leads.extend((lead != 0).then_some((key, lead)));
        lead.signum() == change
    }

    /// Takes over from earlier drivers, and leaves in `printed` the ends that they have not `recorded`.
    pub fn resume(&mut self, recorded: Vec<(WorkerId, Subject, Outcome)>, printed: &mut VecDeque<PrintedEnd>) {
        let is_printable =
            |outcome: &Outcome| [Outcome::Completed, Outcome::Failed, Outcome::Retried].contains(outcome);
        for (worker, job, outcome) in recorded.into_iter().filter(|(.., outcome)| is_printable(outcome)) {
            self.count(&worker, job, outcome, 1);
        }
        self.has_printed_an_end = !printed.is_empty();
        let mut known = Vec::new();
        for end in std::mem::take(printed) {
            if self.leads.contains_key(&(end.worker.clone(), end.job, end.outcome as u8)) {
                self.count(&end.worker, end.job, end.outcome, -1);
                known.push(end);
            } else {
                printed.push_back(end);
            }
        }
        // Their events may be yet to come. If not, a later end of the same job is taken from the output.
        known.iter().for_each(|end| _ = self.count(&end.worker, end.job, end.outcome, -1));
    }

    /// Whether the workers' output tells of ends. It does not if their log goes elsewhere, or has a higher level.
    pub fn output_tells(&self, has_printed_ready: bool) -> bool {
        self.has_printed_an_end || (has_printed_ready && self.leads.is_empty())
    }

    pub fn is_new_event(&mut self, worker: &WorkerId, job: Subject, at: Time, news: &JobNews) -> bool {
        match (news, news.end()) {
            (_, Some((outcome, _))) => self.count(worker, job, outcome, 1),
            _ if self.unannounced.is_empty() => true,
            (JobNews::Started, _) => self.unannounced.remove(&(worker.clone(), job)).is_none(),
            (JobNews::Received, _) => self.unannounced.get(&(worker.clone(), job)).is_none_or(|&ended| ended < at),
            _ => true,
        }
    }

    /// `None` if an event has told of it.
    pub fn news_in(&mut self, end: &PrintedEnd, has_start: bool) -> Option<JobNews> {
        self.has_printed_an_end = true;
        self.count(&end.worker, end.job, end.outcome, -1).then_some(())?;
        self.unannounced.extend((!has_start).then(|| ((end.worker.clone(), end.job), end.at)));
        Some(match end.outcome {
            Outcome::Completed => JobNews::Completed { length: end.length },
            Outcome::Retried => JobNews::Retried { cause: None },
            _ => JobNews::Failed { cause: None },
        })
    }
}
