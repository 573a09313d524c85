//! How much of a run its page holds. Of a large one, it keeps whole the stretches that a reader will look at first.

use std::ops::Range;

use super::lists::{Worst, is_during};
use crate::engine::analysis::{History, Summary};
use crate::engine::model::Time;
use crate::report::chart::Detail;
use crate::report::graph::{Window, time_range};

/// A run with no more jobs and attempts than this is not thinned.
const MOST_WHOLE: usize = 30_000;
/// The shapes of a layer, in such a run and in a larger one. An attempt of a schedule may be several.
const MOST_SHAPES: [usize; 2] = [5 * MOST_WHOLE, 12_000];
const MOST_JOBS_IN_FOCUS: usize = 10_000;
const MOST_STRETCHES: usize = 8;
const MOST_TRIED: usize = 16;
/// A jump to a moment shows about so many jobs around it.
const JOBS_OF_CONTEXT: f64 = 400.0;

pub(super) struct Focus {
    pub detail: Detail,
    /// The least number of seconds that a jump shows.
    pub context: f64,
    /// The keys of the jobs that are kept whole, and how many the window has.
    pub jobs: Vec<usize>,
    pub total: usize,
}

impl Focus {
    pub fn of(history: &History, summary: &Summary, worst: &Worst, window: Window) -> Self {
        let jobs_during = |window: Window| {
            Vec::from_iter(
                history.jobs.iter().enumerate().filter(|(_, job)| is_during(job, window)).map(|(key, _)| key),
            )
        };
        let (all, whole) = (jobs_during(window), window.cut(time_range(history)));
        let (total, attempts) = (all.len(), all.iter().map(|&key| history.jobs[key].attempts.len()).sum::<usize>());
        let context = (whole.end - whole.start) * (JOBS_OF_CONTEXT / total as f64).min(0.25);
        if total.max(attempts) <= MOST_WHOLE {
            return Self { detail: Detail { most: MOST_SHAPES[0], focus: Vec::new() }, context, jobs: all, total };
        }
        let life = |&key: &usize| history.jobs[key].submitted.seconds()..history.jobs[key].settled.seconds();
        let findings = summary.findings.iter().map(|finding| finding.from_s..finding.to_s);
        let firsts = [&worst.not_completed, &worst.by_wait].into_iter().filter_map(|keys| keys.first()).map(life);
        let faults = history.faults.iter().map(|strike| strike.time.start.seconds()..strike.time.end.seconds());
        let mut faults: Vec<Range<f64>> = faults.collect();
        faults.dedup();
        let (mut focus, mut jobs) = (Vec::<Range<f64>>::new(), Vec::new());
        for time in findings.chain(firsts).chain(faults).take(MOST_TRIED) {
            // Twice what a jump to it shows, which leaves room to look around.
            let (middle, reach) = (time.start.midpoint(time.end), (1.5 * (time.end - time.start)).max(context));
            let stretch = window.cut(middle - reach..middle + reach);
            let is_held = |other: &Range<f64>| other.start <= middle - reach / 2.0 && middle + reach / 2.0 <= other.end;
            if focus.len() == MOST_STRETCHES || stretch.is_empty() || focus.iter().any(is_held) {
                continue;
            }
            let more =
                jobs_during(Window { from: Time::from_seconds(stretch.start), to: Time::from_seconds(stretch.end) });
            if jobs.len() + more.len() <= MOST_JOBS_IN_FOCUS {
                jobs.extend(more);
                focus.push(stretch);
            }
        }
        Self { detail: Detail { most: MOST_SHAPES[1], focus }, context, jobs, total }
    }
}
