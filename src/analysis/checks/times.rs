//! Checks of waits, turnarounds and the makespan. A job that is not there yet counts with its time so far.

use super::naming::name_jobs;
use super::{Check, Verdict};
use crate::analysis::ledger::{Job, JobState};
use crate::analysis::summary::Waits;
use crate::analysis::{Ledger, Summary};
use crate::model::Span;
use crate::model::limits::Limits;

type Statistic = fn(&Waits) -> Option<f64>;

/// How long a job took to get somewhere.
enum Taken {
    Known(Span),
    /// It was still on its way when the record ended.
    AtLeast(Span),
    /// The logs do not say.
    Unknown,
    NotCounted,
}

pub fn evaluate(limits: &Limits, summary: &Summary, ledger: &Ledger) -> Vec<Check> {
    let waits: [(_, _, Statistic); _] = [
        ("mean_wait", limits.mean_wait, |waits| waits.mean),
        ("p50_wait", limits.p50_wait, |waits| waits.p50),
        ("p95_wait", limits.p95_wait, |waits| waits.p95),
        ("p99_wait", limits.p99_wait, |waits| waits.p99),
        ("max_wait", limits.max_wait, |waits| waits.max),
    ];
    let turnarounds: [(_, _, Statistic); _] = [
        ("p95_turnaround", limits.p95_turnaround, |times| times.p95),
        ("max_turnaround", limits.max_turnaround, |times| times.max),
    ];
    let mut checks = judge(ledger, &waits, "started", wait);
    checks.extend(judge(ledger, &turnarounds, "completed", turnaround));
    checks.extend(limits.max_makespan.map(|limit| makespan(limit, summary, ledger)));
    checks
}

fn so_far(job: &Job) -> Span {
    (job.settled - job.submitted).max(Span::ZERO)
}

fn wait(ledger: &Ledger, job: &Job) -> Taken {
    match ledger.wait_of(job) {
        _ if !job.submit_known || ledger.unseen_starts.contains(&job.id) => Taken::Unknown,
        Some(wait) => Taken::Known(wait),
        None if job.state == JobState::Unfinished => Taken::AtLeast(so_far(job)),
        None => Taken::Known(so_far(job)),
    }
}

fn turnaround(_: &Ledger, job: &Job) -> Taken {
    match job.state {
        _ if !job.submit_known => Taken::Unknown,
        JobState::Completed | JobState::Lost => Taken::Known(so_far(job)),
        JobState::Unfinished => Taken::AtLeast(so_far(job)),
        JobState::Failed => Taken::NotCounted,
    }
}

/// A check fails if the least that its figure can be is over the limit, and passes only if the most is within it.
fn judge(
    ledger: &Ledger,
    limits: &[(&'static str, Option<Span>, Statistic)],
    goal: &str,
    taken: impl Fn(&Ledger, &Job) -> Taken,
) -> Vec<Check> {
    if limits.iter().all(|(_, limit, _)| limit.is_none()) {
        return Vec::new();
    }
    let bound = |uncertain: fn(Span) -> Span| {
        let times = ledger.jobs.iter().filter_map(|job| match taken(ledger, job) {
            Taken::Known(time) => Some(time),
            Taken::AtLeast(time) => Some(uncertain(time)),
            Taken::Unknown => Some(uncertain(Span::ZERO)),
            Taken::NotCounted => None,
        });
        Waits::of(times.collect())
    };
    let is_unknown = |job: &Job| matches!(taken(ledger, job), Taken::Unknown);
    let is_open = |job: &Job| matches!(taken(ledger, job), Taken::AtLeast(_));
    let caveat = if ledger.jobs.iter().any(is_unknown) {
        Some(format!("the logs lack the submission or a start of {}", name_jobs(ledger, is_unknown)))
    } else {
        let open = || format!("with the time so far of {}, not yet {goal}", name_jobs(ledger, is_open));
        ledger.jobs.iter().any(is_open).then(open)
    };
    let least = bound(|time| time);
    let most = if caveat.is_some() { bound(|_| Span(i64::MAX)) } else { least.clone() };
    let check = |&(name, limit, statistic): &(_, Option<Span>, Statistic)| {
        let [least, most] = [&least, &most].map(|times| Some(Check::at_most(name, limit?.seconds(), statistic(times))));
        let (least, most) = least.zip(most)?;
        let verdict = if least.verdict == most.verdict { least.verdict } else { Verdict::Unknown };
        Some(Check { verdict, detail: caveat.clone(), ..least })
    };
    limits.iter().filter_map(check).collect()
}

fn makespan(limit: Span, summary: &Summary, ledger: &Ledger) -> Check {
    let check = |value| Check::at_most("max_makespan", limit.seconds(), value);
    let Some(open) = ledger.jobs.iter().find(|job| job.state == JobState::Unfinished) else {
        return check(summary.makespan_s);
    };
    let so_far = check(ledger.first_submit().map(|first| (open.settled - first).seconds()));
    let detail = Some("so far, as some jobs are unfinished".to_owned());
    Check { verdict: so_far.verdict.max(Verdict::Unknown), detail, ..so_far }
}
