//! Once every event is in: how each attempt ended, and what became of each job.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::{Declared, End, HistoryBuilder, unsubmitted};
use crate::engine::analysis::history::{Attempt, History, Job, JobState};
use crate::engine::model::event::{EndCause, Ending, Outcome, Unproven};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{JobId, Time};

impl HistoryBuilder {
    /// The pool outlives a replay that was cut short, but what it does after the deadline must not rescue the verdict.
    fn cutoff(&self) -> Time {
        match self.history.ending {
            Some((at, Ending::Deadline)) => at,
            _ => Time::NEVER,
        }
    }

    pub(super) fn close_attempts(&mut self) {
        let cutoff = self.cutoff();
        let History { attempts, grants, workers, horizon, .. } = &mut self.history;
        let worker = |attempt: &Attempt| grants[attempt.grant as usize].worker.map(|index| &workers[index as usize]);
        attempts.retain_mut(|attempt| {
            if attempt.end == Time::NEVER {
                let (at, outcome) = match worker(attempt).and_then(|worker| worker.ended) {
                    Some((at, EndCause::Teardown)) => (at, Outcome::Unknown),
                    Some((at, _)) => (at, Outcome::Killed),
                    None => (*horizon, Outcome::Unknown),
                };
                End { at, outcome, exit_code: None }.close(attempt);
            }
            if attempt.outcome == Outcome::Failed && self.retried_failures.contains(&(attempt.job, attempt.end)) {
                attempt.outcome = Outcome::Retried;
            }
            if attempt.end > cutoff {
                End { at: cutoff, outcome: Outcome::Unknown, exit_code: None }.close(attempt);
            }
            attempt.start <= cutoff
        });
        let within_job = |attempt: &Attempt| {
            (attempt.start, attempt.end, attempt.outcome as u8, worker(attempt).map(|worker| &worker.id))
        };
        sort_with_stragglers(attempts, |a, b| a.job.cmp(&b.job).then_with(|| within_job(a).cmp(&within_job(b))));
    }

    pub(super) fn settle_jobs(&mut self) {
        let cutoff = self.cutoff();
        let mut verdicts = std::mem::take(&mut self.verdicts);
        let unseen = self.ends_without_start.iter().filter(|(_, end)| end.at <= cutoff);
        self.history.unseen_starts.extend(unseen.map(|(&(job, ..), _)| job));
        let ends =
            self.ends_without_start.drain().filter(|&((job, ..), end)| !self.retried_failures.contains(&(job, end.at)));
        verdicts.extend(ends.filter_map(|((job, ..), end)| Some((job, end.at, end.outcome.settles()?))));
        verdicts.retain(|&(_, at, _)| at <= cutoff);
        verdicts.sort_unstable_by_key(|&(job, at, _)| (job, at));

        let history = &mut self.history;
        sort_by_id(&mut history.jobs);
        // Only a log that lacks a submission needs a second round.
        while !settle_all(history, &verdicts, cutoff.min(history.horizon)) {
            let History { jobs, attempts, .. } = history;
            add_unsubmitted(jobs, attempts.iter().map(|attempt| (attempt.job, attempt.start)));
            add_unsubmitted(jobs, verdicts.iter().map(|&(job, at, _)| (job, at)));
        }
    }

    /// Once the workers are in order.
    pub(super) fn find_stranded(&mut self) {
        if self.receipts.is_empty() {
            return;
        }
        let history = &self.history;
        let indices: FxHashMap<_, _> = history.workers.iter().map(|worker| &worker.id).zip(0u32..).collect();
        let stranded = self.receipts.iter().filter_map(|(id, received, worker)| {
            let (job, index) = (history.job(*id)?, *indices.get(worker)?);
            let (ended, _) = history.workers[index as usize].ended.filter(|(_, cause)| *cause != EndCause::Teardown)?;
            // A start that was worked out from a job's length may fall just before its receipt.
            let took_it_up = |attempt: &Attempt| attempt.end >= *received && attempt.start <= ended;
            let is_settled = job.state != JobState::Unfinished && job.settled < ended;
            (!is_settled && !history.attempts_of(job).iter().any(took_it_up)).then_some((*id, index))
        });
        let mut stranded: Vec<(JobId, u32)> = stranded.collect();
        stranded.shared_sort();
        stranded.dedup();
        if history.unproven.contains_key(&Unproven::Starts) {
            let was_cut_short =
                |worker: u32| !matches!(history.workers[worker as usize].ended, Some((_, EndCause::ScaledIn)));
            let unseen =
                Vec::from_iter(stranded.iter().filter(|(_, worker)| was_cut_short(*worker)).map(|(job, _)| *job));
            self.history.unseen_starts.extend(unseen);
        }
        self.history.stranded = stranded;
    }
}

/// Quick where nearly all are in order, as attempts are but for those of jobs that ran again.
fn sort_with_stragglers<T: Copy>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering + Copy) {
    let Some(last_in_place) = items.array_windows().position(|[a, b]| compare(a, b).is_gt()) else { return };
    let (mut in_order, mut stragglers) = (last_in_place + 1, Vec::new());
    for index in last_in_place + 1..items.len() {
        if compare(&items[in_order - 1], &items[index]).is_le() {
            items[in_order] = items[index];
            in_order += 1;
        } else if stragglers.len() < items.len() / 32 {
            stragglers.push(items[index]);
        } else {
            items[in_order..index].copy_from_slice(&stragglers);
            return items.sort_unstable_by(compare);
        }
    }
    stragglers.sort_unstable_by(compare);
    while let Some(last) = stragglers.pop() {
        let place = items[..in_order].partition_point(|item| compare(item, &last).is_le());
        items.copy_within(place..in_order, place + stragglers.len() + 1);
        (items[place + stragglers.len()], in_order) = (last, place);
    }
}

/// Keeps the earliest submission of each job.
fn sort_by_id(jobs: &mut Vec<Job>) {
    if !jobs.is_sorted_by(|a, b| a.id < b.id) {
        jobs.sort_unstable_by_key(|job| (job.id, job.submitted));
        jobs.dedup_by_key(|job| job.id);
    }
}

/// Adds an entry for each id in `traces` that `jobs` lacks. Both come sorted, and `jobs` stays so.
fn add_unsubmitted(jobs: &mut Vec<Job>, traces: impl Iterator<Item = (JobId, Time)>) {
    let (submitted, mut next) = (jobs.len(), 0);
    for (id, at) in traces {
        next += jobs[next..submitted].iter().take_while(|job| job.id < id).count();
        if next == submitted || jobs[next].id != id {
            jobs.push(unsubmitted(id, at));
        }
    }
    if jobs.len() > submitted {
        sort_by_id(jobs);
    }
}

/// Jobs, attempts and verdicts come sorted by job. Returns whether each of the last two had its job.
fn settle_all(history: &mut History, mut verdicts: &[Declared], horizon: Time) -> bool {
    const LONG_AGO: Time = Time(i64::MIN);
    let (attempts, mut next, mut first_submit, mut last_end) = (&history.attempts, 0, Time::NEVER, LONG_AGO);
    for job in &mut history.jobs {
        let count = attempts[next..].iter().take_while(|attempt| attempt.job == job.id).count();
        let own_attempts = &attempts[next..next + count];
        job.attempts = next as u32..(next + count) as u32;
        let own_verdicts;
        (own_verdicts, verdicts) = verdicts.split_at(verdicts.iter().take_while(|verdict| verdict.0 == job.id).count());
        settle(job, own_attempts, own_verdicts, horizon);
        next += count;
        let ends = own_attempts.iter().filter(|attempt| attempt.outcome != Outcome::Unknown).map(|attempt| attempt.end);
        last_end = ends.chain((job.state == JobState::Completed).then_some(job.settled)).fold(last_end, Time::max);
        first_submit = first_submit.min(job.submitted);
    }
    history.first_submit = (!history.jobs.is_empty()).then_some(first_submit);
    history.last_end = (last_end > LONG_AGO).then_some(last_end);
    next == attempts.len() && verdicts.is_empty()
}

fn settle(job: &mut Job, attempts: &[Attempt], verdicts: &[Declared], horizon: Time) {
    if let ([Attempt { outcome: Outcome::Completed, end, .. }], []) = (attempts, verdicts) {
        (job.completions, job.state, job.settled) = (1, JobState::Completed, *end);
        return;
    }
    let declared = |state: JobState| verdicts.iter().filter(move |verdict| verdict.2 == state).map(|verdict| verdict.1);
    let completed = attempts.iter().filter(|attempt| attempt.outcome.settles() == Some(JobState::Completed));
    let completions = completed.map(|attempt| attempt.end).chain(declared(JobState::Completed));
    job.completions = completions.clone().count().try_into().unwrap_or(u16::MAX);
    let failed_last = attempts
        .last()
        .filter(|attempt| attempt.outcome.settles() == Some(JobState::Failed))
        .map(|attempt| attempt.end);
    (job.state, job.settled) = if let Some(at) = completions.min() {
        (JobState::Completed, at)
    } else if let Some(at) = failed_last.or_else(|| declared(JobState::Failed).next()) {
        (JobState::Failed, at)
    } else if let Some(at) = declared(JobState::Lost).next() {
        (JobState::Lost, at)
    } else {
        (JobState::Unfinished, horizon)
    };
}

#[cfg(test)]
mod tests {
    #[test]
    fn stragglers_are_sorted_in_whether_they_are_few_or_many() {
        for every in [1, 3, 50, 1000] {
            let mut items: Vec<u32> = (1..500).map(|n| if n % every == 0 { n * 7919 % 97 } else { n }).collect();
            let mut expected = items.clone();
            expected.sort_unstable();
            super::sort_with_stragglers(&mut items, u32::cmp);
            assert_eq!(items, expected);
        }
    }
}
