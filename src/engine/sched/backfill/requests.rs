//! TOptimal: the list of time limits that reserves the least time on average, when a killed job starts over and
//! each attempt costs its whole request.
//!
//! The cost of limits t(1) < … < t(k) is the sum of t(i) × P(walltime > t(i - 1)), and dynamic programming finds the
//! least.
//!
//! The published code has left out the last step's probability since August 2019, which adds a useless request just
//! below the upper bound. This has the correct form.

use serde::Serialize;

use crate::engine::model::Span;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::trace::TraceJob;

pub const DEFAULT_STEPS: u32 = 127;
/// The search is quadratic in the number of steps.
pub const MOST_STEPS: u32 = 20_000;
/// A distribution without an upper bound is cut where this share of all runs has finished.
const COVERED_SHARE: f64 = 0.999_999;
/// A long history is thinned to this many quantiles, and as many evenly spaced run times.
const HISTORY_POINTS: usize = 1000;

#[derive(Clone, Debug, Serialize)]
pub struct Sequence {
    /// Strictly increasing, in whole seconds.
    pub requests_s: Vec<u64>,
    /// For each request, the share of jobs that have finished by the end of that attempt.
    pub finished_share: Vec<f64>,
    pub expected_cost_s: f64,
    pub expected_attempts: f64,
}

/// A sequence, and the costs to set it against.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    #[serde(flatten)]
    pub sequence: Sequence,
    /// The cost of always asking for the upper bound.
    pub single_request_s: f64,
    /// The share of that cost which the sequence saves.
    pub saving: f64,
    /// What the jobs of a history asked for, if all of them set a limit.
    pub mean_requested_s: Option<f64>,
    pub mean_run_s: f64,
    /// The length of the history.
    pub runs: Option<usize>,
    pub notes: Vec<String>,
}

/// A limit that may be requested, and the share of runs that it is long enough for.
struct Point {
    seconds: f64,
    covers: f64,
}

/// The one request that no run outlasts.
pub fn upper_bound(distribution: &Distribution) -> Span {
    whole_seconds_above(distribution.bounds().1.unwrap_or_else(|| distribution.quantile(COVERED_SHARE)))
}

pub fn whole_seconds_above(span: Span) -> Span {
    Span::from_seconds(span.seconds().ceil().max(1.0))
}

impl Sequence {
    pub fn for_distribution(distribution: &Distribution, steps: u32) -> Self {
        let (low, high) = (distribution.bounds().0, upper_bound(distribution));
        let points = (1..=steps).map(|step| {
            // Multiplying first keeps a step that falls on a whole second from losing it.
            let seconds = low.seconds() + f64::from(step) * (high - low).seconds() / f64::from(steps);
            Point { seconds, covers: distribution.cdf(Span::from_seconds(seconds)) }
        });
        let mut points: Vec<Point> = points.take(steps as usize - 1).filter(|point| point.seconds >= 1.0).collect();
        points.push(Point { seconds: high.seconds(), covers: 1.0 });
        Self::cheapest(&points)
    }

    /// `runs` is not empty. The best limits are always run times that occurred.
    pub fn for_history(runs: impl IntoIterator<Item = Span>) -> Self {
        let mut runs: Vec<Span> = runs.into_iter().map(whole_seconds_above).collect();
        runs.sort_unstable();
        let mut limits = runs.clone();
        limits.dedup();
        if limits.len() > 2 * HISTORY_POINTS {
            let longest = runs[runs.len() - 1];
            let marks = (1..=HISTORY_POINTS).flat_map(|mark| {
                let even = longest.times(mark as f64 / HISTORY_POINTS as f64);
                [runs.len() * mark / HISTORY_POINTS, runs.partition_point(|run| *run <= even)]
            });
            limits = marks.map(|count| runs[count.saturating_sub(1)]).collect();
            limits.sort_unstable();
            limits.dedup();
        }
        let covers = |limit: Span| runs.partition_point(|run| *run <= limit) as f64 / runs.len() as f64;
        let points = limits.into_iter().map(|limit| Point { seconds: limit.seconds(), covers: covers(limit) });
        Self::cheapest(&points.collect::<Vec<_>>())
    }

    /// `points` ascend, and the last covers every run.
    fn cheapest(points: &[Point]) -> Self {
        let last = points.len() - 1;
        let unfinished_before = |index: usize| index.checked_sub(1).map_or(1.0, |before| 1.0 - points[before].covers);
        // For the runs that outlast every point before `from`: the least cost, and the point to request next.
        let mut best = vec![(0.0, last); points.len() + 1];
        for from in (0..=last).rev() {
            let unfinished = unfinished_before(from);
            if unfinished > 0.0 {
                let costs = (from..=last).map(|next| (unfinished * points[next].seconds + best[next + 1].0, next));
                best[from] =
                    costs.fold((f64::INFINITY, last), |least, cost| if cost.0 < least.0 { cost } else { least });
            }
        }
        let mut sequence = Self {
            requests_s: Vec::new(),
            finished_share: Vec::new(),
            expected_cost_s: best[0].0,
            expected_attempts: 0.0,
        };
        let mut from = 0;
        while from <= last {
            let next = best[from].1;
            let request = points[next].seconds as u64;
            // Two steps may fall within one second.
            if sequence.requests_s.last() != Some(&request) {
                sequence.requests_s.push(request);
                sequence.finished_share.push(points[next].covers);
                sequence.expected_attempts += unfinished_before(from);
            }
            from = next + 1;
        }
        sequence
    }

    pub fn requests(&self) -> Vec<Span> {
        self.requests_s.iter().map(|&seconds| Span::secs(seconds as i64)).collect()
    }
}

impl Advice {
    fn new(sequence: Sequence, mean_run_s: f64) -> Self {
        let single_request_s = sequence.requests_s.last().map_or(0.0, |&longest| longest as f64);
        let saving = 1.0 - sequence.expected_cost_s / single_request_s;
        Self { sequence, single_request_s, saving, mean_requested_s: None, mean_run_s, runs: None, notes: Vec::new() }
    }

    pub fn for_distribution(distribution: &Distribution, steps: u32) -> Self {
        let mut advice = Self::new(Sequence::for_distribution(distribution, steps), distribution.mean().seconds());
        if distribution.bounds().1.is_none() {
            let cut = upper_bound(distribution);
            advice.notes.push(format!("the distribution has no upper bound; one run in a million outlasts {cut}"));
        }
        advice
    }

    /// `jobs` is not empty.
    pub fn for_history(jobs: &[TraceJob]) -> Self {
        let mean =
            |of: fn(&TraceJob) -> Span| jobs.iter().map(|job| of(job).seconds()).sum::<f64>() / jobs.len() as f64;
        let mut advice =
            Self::new(Sequence::for_history(jobs.iter().map(|job| job.walltime)), mean(|job| job.walltime));
        advice.runs = Some(jobs.len());
        advice.mean_requested_s = jobs.iter().all(|job| job.request > Span::ZERO).then(|| mean(TraceJob::reserved));
        advice.notes.push(format!("runs in the history: {}; a longer run than any of them fits no limit", jobs.len()));
        if advice.mean_requested_s.is_some_and(|requested| requested < advice.sequence.expected_cost_s) {
            advice
                .notes
                .push("the requests so far beat any one list; try the history of one user or one kind of job".into());
        }
        let stopped = jobs.iter().filter(|job| job.walltime == job.request).count();
        if stopped > 0 {
            advice.notes.push(format!("runs that ended at their time limit, and may have needed longer: {stopped}"));
        }
        advice
    }
}
