//! When a check went wrong, and for which jobs.

use std::cmp::Reverse;
use std::ops::Range;

use super::circumstances;
use crate::engine::analysis::checks;
use crate::engine::analysis::history::{History, Job, JobState};
use crate::engine::analysis::metrics::{Metric, Origin};
use crate::engine::analysis::naming::{MOST_NAMED, longest_first, name_jobs};
use crate::engine::analysis::verdict::{Cause, Check, Finding};
use crate::engine::model::wording::{counted, moment, number};
use crate::engine::model::{JobId, Span, Time};

pub struct Trouble {
    check: &'static str,
    /// From its first sign until its worst was over.
    pub time: Range<Time>,
    worst: Range<Time>,
    jobs: Vec<JobId>,
    /// Sentences: when, which jobs, and what else went on.
    pub text: String,
    /// Whether the pool could not grow for most of that time.
    pub(super) is_at_maximum: bool,
}

struct Scene {
    first_sign: Time,
    worst: Range<Time>,
    jobs: Vec<JobId>,
    sentence: String,
}

impl Trouble {
    /// Of a check that failed.
    pub fn of(check: &Check, history: &History) -> Self {
        let scene = match checks::metric_of(check.name) {
            Some(metric) if !matches!(metric.origin, Origin::Figure(_)) => worst_stretch(check, metric, history),
            _ => affected_jobs(check, history),
        };
        let Some(Scene { first_sign, worst, jobs, sentence }) = scene else {
            let first_failure = history.failed_steps.first().map(|(step, _)| step.planned);
            let time = match (check.name, first_failure) {
                ("failed_steps", Some(at)) => at..at,
                ("max_leaked", _) => history.end()..history.end(),
                _ => Time::ZERO..history.end(),
            };
            let text = format!("That was {}.", during(&time));
            return Self { check: check.name, worst: time.clone(), time, jobs: Vec::new(), text, is_at_maximum: false };
        };
        let (time, maximum) = (first_sign..worst.end, circumstances::maximum(history, &worst));
        let is_at_maximum = maximum.as_ref().is_some_and(|&(share, _)| share >= 0.5);
        let held = maximum.map(|(_, text)| text).or_else(|| circumstances::brake(history, &worst));
        let sentences = [Some(sentence), circumstances::faults(history, &worst), held];
        let text = sentences.into_iter().flatten().collect::<Vec<_>>().join(" ");
        Self { check: check.name, time, worst, jobs, text, is_at_maximum }
    }

    pub fn finding(&self, cause: Cause, text: String) -> Finding {
        let (from_s, to_s, jobs) = (self.worst.start.seconds(), self.worst.end.seconds(), self.jobs.clone());
        Finding { check: self.check, cause, from_s, to_s, text, jobs, simulated: false, remedies: Vec::new() }
    }
}

fn during(time: &Range<Time>) -> String {
    let (from, to) = (moment(time.start), moment(time.end));
    if from == to { format!("at {from}") } else { format!("from {from} to {to}") }
}

/// A stretch is a time in which some job that ends up over the limit is always on its way. The worst has the most
/// time over the limit or, for a check of the longest, the longest. Its worst part has the jobs that took at least half
/// as long as its longest.
fn worst_stretch(check: &Check, metric: &Metric, history: &History) -> Option<Scene> {
    // Each time is worked out again where it is needed, as all of twenty million jobs may be over the limit.
    let overrun = |job: &Job| checks::overrun(metric, check.limit, history, job);
    let taken = |job: &Job| overrun(job).unwrap_or_default();
    let mut overruns: Vec<&Job> = Vec::with_capacity(history.jobs.len());
    overruns.extend(history.jobs.iter().filter(|job| overrun(job).is_some()));
    overruns.sort_unstable_by(|a, b| a.submitted.cmp(&b.submitted).then_with(|| taken(a).cmp(&taken(b))));
    let longest = overruns.iter().min_by_key(|job| (Reverse(taken(job)), job.id))?;
    let mut end = Time(i64::MIN);
    let stretches = overruns.chunk_by(|job, next| {
        end = end.max(job.submitted + taken(job));
        next.submitted <= end
    });
    let weight = |stretch: &[&Job]| {
        let excesses = stretch.iter().map(|job| taken(job).seconds() - check.limit);
        if check.name.starts_with("max_") { excesses.fold(0.0, f64::max) } else { excesses.sum() }
    };
    let (_, worst) = stretches.map(|stretch| (-weight(stretch), stretch)).min_by(|a, b| a.0.total_cmp(&b.0))?;
    let (first_sign, peak) = (worst[0].submitted, worst.iter().map(|job| taken(job)).max()?);
    let threshold = (peak.seconds() / 2.0).floor().max(check.limit);
    let named = || worst.iter().map(|job| (job, taken(job))).filter(|(_, time)| time.seconds() > threshold);
    let time = named().next()?.0.submitted..named().map(|(job, time)| job.submitted + time).max()?;
    let others = longest_first(named().map(|(job, time)| (job.id, time)).filter(|&(job, _)| job != longest.id));
    let verb = if matches!(metric.origin, Origin::Waits(_)) { "waited" } else { "took" };
    let sentence = format!(
        "It was worst {}, when {} {verb} over {} s. In the whole run, job {} {verb} longest: {} s.",
        during(&time),
        counted(named().count() as u64, "job"),
        number(threshold),
        history.label_of(longest.id),
        number(taken(longest).seconds()),
    );
    Some(Scene {
        first_sign,
        worst: time,
        jobs: [longest.id].into_iter().chain(others).take(MOST_NAMED).collect(),
        sentence,
    })
}

fn affected_jobs(check: &Check, history: &History) -> Option<Scene> {
    let due = history.first_submit()? + Span::from_seconds(check.limit);
    let time_of = |job: &Job| {
        let attempts = history.attempts_of(job);
        let last_end = attempts.last().map_or(job.settled, |attempt| attempt.end);
        match (check.name, job.state) {
            ("max_lost", JobState::Lost) | ("max_failed", JobState::Failed) => Some(last_end..last_end),
            ("max_unfinished" | "replay_cut_short", JobState::Unfinished) => Some(job.submitted..history.end()),
            ("max_duplicated", _) if job.completions > 1 => {
                Some(attempts.get(1).map_or(last_end, |it| it.start)..last_end)
            }
            ("max_killed_without_fault", _) => {
                attempts.iter().find(|attempt| history.is_killed_without_fault(attempt)).map(|it| it.end..it.end)
            }
            ("max_makespan", _) if job.settled > due => Some(due..job.settled),
            _ => None,
        }
    };
    let time = history.jobs.iter().filter_map(time_of).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
    let jobs = longest_first(history.jobs.iter().filter_map(|job| time_of(job).map(|it| (job.id, it.end - it.start))));
    let sentence = format!("It concerns {}, {}.", name_jobs(history, |job| time_of(job).is_some()), during(&time));
    Some(Scene { first_sign: time.start, worst: time, jobs, sentence })
}
