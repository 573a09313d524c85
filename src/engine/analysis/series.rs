//! Counts over time. Each costs one sort of its changes, however long the run.

use std::ops::Range;

use super::History;
use super::history::{Job, JobState};
use crate::engine::model::Time;
use crate::engine::model::event::Outcome;

/// A step function that is zero before its first point. Each point's value holds until the next point.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Series(Vec<(Time, i64)>);

impl Series {
    pub fn from_changes(changes: impl IntoIterator<Item = (Time, i64)>) -> Self {
        let mut points: Vec<(Time, i64)> = changes.into_iter().collect();
        points.sort_unstable_by_key(|&(at, _)| at);
        let mut total = 0;
        for (_, value) in &mut points {
            total += *value;
            *value = total;
        }
        points.dedup_by(|later, earlier| {
            let same_instant = later.0 == earlier.0;
            if same_instant {
                earlier.1 = later.1;
            }
            same_instant
        });
        points.dedup_by_key(|&mut (_, value)| value);
        points.shrink_to_fit();
        Self(points)
    }

    /// How many of the intervals cover each instant. One that ends at `Time::NEVER` stays open.
    pub fn overlapping(intervals: impl IntoIterator<Item = Range<Time>>) -> Self {
        let changes =
            intervals.into_iter().filter(|time| !time.is_empty()).flat_map(|time| [(time.start, 1), (time.end, -1)]);
        Self::from_changes(changes.filter(|&(at, _)| at != Time::NEVER))
    }

    pub fn cumulative(instants: impl IntoIterator<Item = Time>) -> Self {
        Self::from_changes(instants.into_iter().map(|at| (at, 1)))
    }

    pub fn points(&self) -> &[(Time, i64)] {
        &self.0
    }

    pub fn at(&self, time: Time) -> i64 {
        self.0[..self.0.partition_point(|&(at, _)| at <= time)].last().map_or(0, |&(_, value)| value)
    }

    pub fn peak(&self) -> i64 {
        self.0.iter().map(|&(_, value)| value).max().unwrap_or(0)
    }
}

pub fn submitted(history: &History) -> Series {
    Series::cumulative(history.jobs.iter().map(|job| job.submitted))
}

pub fn completed(history: &History) -> Series {
    Series::cumulative(history.jobs.iter().filter(|job| job.state == JobState::Completed).map(|job| job.settled))
}

/// Jobs that ran and are over, whatever their outcome.
pub fn ended(history: &History) -> Series {
    let is_over = |job: &&Job| job.state != JobState::Unfinished && (!job.attempts.is_empty() || job.completions > 0);
    Series::cumulative(history.jobs.iter().filter(is_over).map(|job| job.settled))
}

/// The last attempt of an unfinished job goes on beyond the record, unless it is known to have ended.
fn runs<'a>(history: &'a History, job: &Job) -> impl Iterator<Item = Range<Time>> + use<'a> {
    let (attempts, is_open) = (history.attempts_of(job), job.state == JobState::Unfinished);
    attempts.iter().zip(1..).map(move |(attempt, nth)| {
        let goes_on = is_open && nth == attempts.len() && attempt.outcome == Outcome::Unknown;
        attempt.start..if goes_on { Time::NEVER } else { attempt.end }
    })
}

/// Jobs that wait for a first attempt, or for another.
pub fn queued(history: &History) -> Series {
    Series::overlapping(history.jobs.iter().flat_map(|job| {
        let settled = if job.state == JobState::Unfinished { Time::NEVER } else { job.settled };
        let attempts = runs(history, job).map(|run| (run.start, run.end));
        attempts.chain([(settled, settled)]).scan(job.submitted, move |free_since, (start, end)| {
            let wait = *free_since..start.min(settled);
            *free_since = end.max(*free_since);
            Some(wait)
        })
    }))
}

pub fn running(history: &History) -> Series {
    Series::overlapping(history.jobs.iter().flat_map(|job| runs(history, job)))
}

/// Started workers that are alive, whether booting, ready or draining.
pub fn workers(history: &History) -> Series {
    Series::overlapping(history.workers.iter().filter_map(|worker| worker.life(Time::NEVER)))
}

/// 1 while a controller runs.
pub fn controllers(history: &History) -> Series {
    let Some(&first_start) = history.controller_starts.first() else { return Series::default() };
    let first_start = history.outages.first().map_or(first_start, |outage| outage.start.min(first_start));
    let downs = history.outages.iter().map(|outage| (outage.start, -1));
    let ups = history.outages.iter().filter(|outage| outage.recovered).map(|outage| (outage.end, 1));
    Series::from_changes(downs.chain(ups).chain([(first_start, 1)]))
}
