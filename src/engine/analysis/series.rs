//! Counts over time. Each costs one sort of its changes, however long the run.

use std::ops::Range;

use super::History;
use super::history::{Job, JobState, Worker};
use crate::engine::model::event::Outcome;
use crate::engine::model::{Span, Time};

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

    /// One up at each of `rises`, and one down at each of `falls`. These are quicker to sort apart than as changes.
    fn from_instants(mut rises: Vec<Time>, mut falls: Vec<Time>) -> Self {
        rises.sort_unstable();
        falls.sort_unstable();
        let (mut points, mut risen, mut fallen) = (Vec::new(), 0, 0);
        loop {
            let next = |times: &[Time], place: usize| times.get(place).copied().unwrap_or(Time::NEVER);
            let at = next(&rises, risen).min(next(&falls, fallen));
            if at == Time::NEVER {
                return Self(points);
            }
            risen += rises[risen..].iter().take_while(|&&rise| rise == at).count();
            fallen += falls[fallen..].iter().take_while(|&&fall| fall == at).count();
            let value = risen as i64 - fallen as i64;
            if points.last().is_none_or(|&(_, before)| before != value) {
                points.push((at, value));
            }
        }
    }

    /// How many of the intervals cover each instant. One that ends at `Time::NEVER` stays open.
    pub fn overlapping(intervals: impl IntoIterator<Item = Range<Time>>) -> Self {
        let (starts, ends) =
            intervals.into_iter().filter(|time| !time.is_empty()).map(|time| (time.start, time.end)).unzip();
        Self::from_instants(starts, ends)
    }

    pub fn cumulative(instants: impl IntoIterator<Item = Time>) -> Self {
        Self::from_instants(instants.into_iter().collect(), Vec::new())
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

/// When it waited for its first attempt, or for another.
fn waits<'a>(history: &'a History, job: &Job) -> impl Iterator<Item = Range<Time>> + use<'a> {
    let settled = if job.state == JobState::Unfinished { Time::NEVER } else { job.settled };
    let attempts = runs(history, job).map(|run| (run.start, run.end));
    attempts.chain([(settled, settled)]).scan(job.submitted, move |free_since, (start, end)| {
        let wait = *free_since..start.min(settled);
        *free_since = end.max(*free_since);
        Some(wait)
    })
}

pub fn queued(history: &History) -> Series {
    Series::overlapping(history.jobs.iter().flat_map(|job| waits(history, job)))
}

pub fn running(history: &History) -> Series {
    Series::overlapping(history.jobs.iter().flat_map(|job| runs(history, job)))
}

/// The longest that passing from one job to the next is taken to last: little beside a job. A schedule takes no time.
fn longest_hand_over(history: &History) -> Span {
    let worked: f64 = history.attempts.iter().map(|attempt| (attempt.end - attempt.start).seconds()).sum();
    let mean = worked / history.attempts.len().max(1) as f64;
    if history.cluster.is_some() { Span::ZERO } else { Span::from_seconds((mean / 20.0).min(5.0)) }
}

/// For graphs: `queued`, without the moment that it takes to hand a job to a free worker.
pub fn queued_without_hand_overs(history: &History) -> Series {
    let moment = longest_hand_over(history).times(0.2);
    let waits = history.jobs.iter().flat_map(|job| waits(history, job));
    Series::overlapping(waits.filter(|wait| wait.end - wait.start > moment))
}

/// For graphs: `running`, in which a completed job lasts until its worker starts, a moment later, one that was waiting.
pub fn running_through_hand_overs(history: &History) -> Series {
    let longest = longest_hand_over(history);
    let row = |worker: Option<u32>| worker.map_or(history.workers.len(), |index| index as usize);
    // For each worker: its completions, and its starts with the times from which those jobs waited.
    let mut rows = vec![(Vec::<Time>::new(), Vec::<(Time, Time)>::new()); history.workers.len() + 1];
    let (mut starts, mut ends) =
        (Vec::with_capacity(history.attempts.len()), Vec::with_capacity(history.attempts.len()));
    for job in &history.jobs {
        for ((attempt, run), wait) in history.attempts_of(job).iter().zip(runs(history, job)).zip(waits(history, job)) {
            let (completions, takings) = &mut rows[row(history.grant_of(attempt).worker)];
            starts.push(run.start);
            takings.push((run.start, wait.start));
            if attempt.outcome == Outcome::Completed { completions.push(run.end) } else { ends.push(run.end) }
        }
    }
    for (mut completions, mut takings) in rows {
        completions.sort_unstable();
        takings.sort_unstable_by_key(|&(start, _)| start);
        let mut next = 0;
        for (start, waiting_since) in takings {
            next += completions[next..].iter().take_while(|&&end| end < (start - longest).max(waiting_since)).count();
            if let Some(end) = completions.get_mut(next).filter(|end| **end <= start) {
                (*end, next) = (start, next + 1);
            }
        }
        ends.append(&mut completions);
    }
    Series::from_instants(starts, ends)
}

/// Started workers that are alive, whether booting, ready, paused or draining.
pub fn workers(history: &History) -> Series {
    Series::overlapping(history.workers.iter().filter_map(|worker| worker.life(Time::NEVER)))
}

/// The workers there were at each time, each in one state.
pub struct WorkerStates {
    /// Ready, and neither paused nor gone. One that drains still runs its jobs.
    pub running: Series,
    /// Asked for, and not yet ready.
    pub starting: Series,
    pub paused: Series,
}

pub fn worker_states(history: &History) -> WorkerStates {
    // Some logs say only when machines started.
    let says_ready = history.attempts.is_empty() || history.workers.iter().any(|worker| worker.ready.is_some());
    let (mut running, mut starting, mut paused) = (Vec::new(), Vec::new(), Vec::new());
    for worker @ Worker { requested, started, pauses, .. } in &history.workers {
        let end = worker.ended.map_or(Time::NEVER, |(at, _)| at);
        let ready = if says_ready { worker.ready } else { *started };
        let mut awake_since = ready.unwrap_or(end).min(end);
        starting.extend(requested.or(*started).map(|first| first..awake_since));
        for pause in pauses {
            running.push(awake_since..pause.start);
            paused.push(pause.start.max(awake_since)..pause.end);
            awake_since = awake_since.max(pause.end);
        }
        running.push(awake_since..end);
    }
    let [running, starting, paused] = [running, starting, paused].map(Series::overlapping);
    WorkerStates { running, starting, paused }
}

/// 1 while a controller runs.
pub fn controllers(history: &History) -> Series {
    let Some(&first_start) = history.controller_starts.first() else { return Series::default() };
    let first_start = history.outages.first().map_or(first_start, |outage| outage.start.min(first_start));
    let downs = history.outages.iter().map(|outage| (outage.start, -1));
    let ups = history.outages.iter().filter(|outage| outage.recovered).map(|outage| (outage.end, 1));
    Series::from_changes(downs.chain(ups).chain([(first_start, 1)]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::analysis::HistoryBuilder;
    use crate::engine::model::event::{EndCause, Event, EventSink};
    use crate::engine::model::{JobId, WorkerId};

    fn in_seconds(series: &Series) -> Vec<(f64, i64)> {
        series.points().iter().map(|&(at, value)| (at.seconds(), value)).collect()
    }

    #[test]
    fn a_hand_over_is_bridged_but_idleness_and_a_stall_are_not() {
        let (mut builder, worker, at) = (HistoryBuilder::default(), WorkerId::new("w1"), Time::from_seconds);
        // Submitted, started and completed. The third job comes after the second's end, and the fourth is left waiting.
        let jobs = [(0.0, 0.1, 60.0), (1.0, 60.2, 120.0), (120.5, 120.6, 180.0), (130.0, 200.0, 260.0)];
        for ((submitted, start, end), id) in jobs.into_iter().zip((0..).map(JobId)) {
            builder.record_job(id, at(submitted), Span::ZERO, 1, None);
            let ticket = builder.record_start(at(start), id, &worker, 1);
            builder.record_end(at(end), id, &worker, ticket, Outcome::Completed);
        }
        let history = builder.finish();
        let running = [(0.1, 1), (120.0, 0), (120.6, 1), (180.0, 0), (200.0, 1), (260.0, 0)];
        assert_eq!(in_seconds(&running_through_hand_overs(&history)), running);
        assert_eq!(in_seconds(&queued_without_hand_overs(&history)), [(1.0, 1), (60.2, 0), (130.0, 1), (200.0, 0)]);
    }

    #[test]
    fn a_worker_that_boots_or_is_paused_is_not_running() {
        let (mut builder, worker) = (HistoryBuilder::default(), || WorkerId::new("w1"));
        let life = [
            (0.0, Event::WorkerRequested { worker: worker() }),
            (1.0, Event::WorkerStarted { worker: worker(), host: None }),
            (240.0, Event::WorkerReady { worker: worker() }),
            (300.0, Event::WorkerPaused { worker: worker() }),
            (330.0, Event::WorkerWoke { worker: worker() }),
            (400.0, Event::WorkerEnded { worker: worker(), cause: EndCause::Killed }),
        ];
        life.into_iter().for_each(|(at, event)| builder.record(Time::from_seconds(at), event));
        let states = worker_states(&builder.finish());
        assert_eq!(in_seconds(&states.starting), [(0.0, 1), (240.0, 0)]);
        assert_eq!(in_seconds(&states.running), [(240.0, 1), (300.0, 0), (330.0, 1), (400.0, 0)]);
        assert_eq!(in_seconds(&states.paused), [(300.0, 1), (330.0, 0)]);
    }
}
