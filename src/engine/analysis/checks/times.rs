//! Checks of waits, turnarounds and the makespan. A job that is not there yet counts with its time so far.

use std::cell::OnceCell;
use std::cmp::Reverse;

use super::{Check, Evidence, Verdict};
use crate::engine::analysis::History;
use crate::engine::analysis::history::{Job, JobState};
use crate::engine::analysis::metrics::{Metric, Origin};
use crate::engine::analysis::naming::name_jobs;
use crate::engine::analysis::waits::Waits;
use crate::engine::model::Span;
use crate::engine::model::wording::{counted, moment, number};

/// Each is worked out for the first check that needs it.
#[derive(Default)]
pub(super) struct Times {
    waits: OnceCell<Bracket>,
    turnarounds: OnceCell<Bracket>,
}

/// The least and the most that the figures can come to, and why those differ.
struct Bracket {
    least: Waits,
    most: Waits,
    caveat: Option<String>,
}

/// How long a job took to get somewhere.
enum Taken {
    Known(Span),
    /// It was still on its way when the record ended.
    AtLeast(Span),
    /// The logs do not say.
    Unknown,
    NotCounted,
}

/// Fails if the least that the figure can be is over the limit, and passes only if the most is within it.
pub(super) fn over_jobs(
    check: Check,
    metric: &Metric,
    Evidence { history, times, .. }: &Evidence<'_>,
) -> Option<Check> {
    let (bracket, statistic) = match metric.origin {
        Origin::Waits(statistic) => (times.waits.get_or_init(|| bracket(history, "started", wait)), statistic),
        Origin::Turnarounds(statistic) => {
            (times.turnarounds.get_or_init(|| bracket(history, "completed", turnaround)), statistic)
        }
        Origin::Figure(_) => return Some(check),
    };
    let [least, most] = [&bracket.least, &bracket.most].map(|times| check.clone().with(statistic(times)));
    let verdict = if least.verdict == most.verdict { least.verdict } else { Verdict::Unknown };
    let overrun = (verdict == Verdict::Fail).then(|| describe_overruns(metric, check.limit, history)).flatten();
    let detail = overrun.into_iter().chain(bracket.caveat.clone()).reduce(|first, second| format!("{first}; {second}"));
    Some(Check { verdict, detail, ..least })
}

/// The job's own wait or turnaround, if that is over `limit` seconds.
pub fn overrun(metric: &Metric, limit: f64, history: &History, job: &Job) -> Option<Span> {
    match if matches!(metric.origin, Origin::Waits(_)) { wait(history, job) } else { turnaround(history, job) } {
        Taken::Known(time) | Taken::AtLeast(time) if time.seconds() > limit => Some(time),
        _ => None,
    }
}

fn describe_overruns(metric: &Metric, limit: f64, history: &History) -> Option<String> {
    let mut count = 0;
    let overruns = history.jobs.iter().filter_map(|job| Some((job, overrun(metric, limit, history, job)?)));
    let (worst, time) = overruns.inspect(|_| count += 1).min_by_key(|&(_, time)| Reverse(time))?;
    let (worst, time) = (history.label_of(worst.id), number(time.seconds()));
    Some(format!("{} over the limit, job {worst} the most with {time} s", counted(count, "job")))
}

pub(super) fn makespan(check: Check, _: &Metric, Evidence { history, .. }: &Evidence<'_>) -> Option<Check> {
    let Some(open) = history.jobs.iter().find(|job| job.state == JobState::Unfinished) else {
        let last =
            (check.verdict == Verdict::Fail).then(|| history.jobs.iter().max_by_key(|job| job.settled)).flatten();
        let detail = last.map(|job| format!("job {} ended last, at {}", history.label_of(job.id), moment(job.settled)));
        return Some(Check { detail, ..check });
    };
    let so_far = check.with(history.first_submit().map(|first| (open.settled - first).seconds()));
    let detail = Some("so far, as some jobs are unfinished".to_owned());
    Some(Check { verdict: so_far.verdict.max(Verdict::Unknown), detail, ..so_far })
}

fn so_far(job: &Job) -> Span {
    (job.settled - job.submitted).max(Span::ZERO)
}

fn wait(history: &History, job: &Job) -> Taken {
    match history.wait_of(job) {
        _ if !job.submit_known || history.unseen_starts.contains(&job.id) => Taken::Unknown,
        Some(wait) => Taken::Known(wait),
        None if job.state == JobState::Unfinished => Taken::AtLeast(so_far(job)),
        None => Taken::Known(so_far(job)),
    }
}

fn turnaround(_: &History, job: &Job) -> Taken {
    match job.state {
        _ if !job.submit_known => Taken::Unknown,
        JobState::Completed | JobState::Lost => Taken::Known(so_far(job)),
        JobState::Unfinished => Taken::AtLeast(so_far(job)),
        JobState::Failed => Taken::NotCounted,
    }
}

fn bracket(history: &History, goal: &str, taken: impl Fn(&History, &Job) -> Taken) -> Bracket {
    let bound = |uncertain: fn(Span) -> Span| {
        Waits::over(&history.jobs, |job| match taken(history, job) {
            Taken::Known(time) => Some(time),
            Taken::AtLeast(time) => Some(uncertain(time)),
            Taken::Unknown => Some(uncertain(Span::ZERO)),
            Taken::NotCounted => None,
        })
    };
    let is_unknown = |job: &Job| matches!(taken(history, job), Taken::Unknown);
    let is_open = |job: &Job| matches!(taken(history, job), Taken::AtLeast(_));
    let caveat = if history.jobs.iter().any(is_unknown) {
        Some(format!("the logs lack the submission or a start of {}", name_jobs(history, is_unknown)))
    } else {
        let open = || format!("with the time so far of {}, not yet {goal}", name_jobs(history, is_open));
        history.jobs.iter().any(is_open).then(open)
    };
    let least = bound(|time| time);
    let most = if caveat.is_some() { bound(|_| Span(i64::MAX)) } else { least.clone() };
    Bracket { least, most, caveat }
}
