//! As much of a workload as can be simulated many times.

use std::ops::Range;

use crate::engine::model::{Span, Time};
use crate::engine::workload::{Step, Workload};

/// In jobs, of which a fault counts as one.
const LARGEST_WHOLE: u64 = 30_000;
const LARGEST_PART: u64 = 10_000;
/// What comes before the trouble, so that the pool meets it warm.
const LEAD: u64 = LARGEST_PART / 4;

pub struct Excerpt<'a> {
    all: &'a [Step],
    pub places: Range<usize>,
}

fn size(step: &Step) -> u64 {
    step.action.jobs().max(1).into()
}

/// How many of the steps stay within `most` together.
fn fitting<'a>(steps: impl Iterator<Item = &'a Step>, most: u64) -> usize {
    let mut total = 0;
    let fits = |step: &&Step| {
        total += size(step);
        total <= most
    };
    steps.take_while(fits).count()
}

impl<'a> Excerpt<'a> {
    /// Absent if too much comes at the very time of the trouble. A part of a burst would need another pool than all.
    pub fn around(workload: &'a Workload, trouble: Time) -> Option<Self> {
        let all = workload.steps.as_slice();
        if fitting(all.iter(), LARGEST_WHOLE) == all.len() {
            return Some(Self { all, places: 0..all.len() });
        }
        let first_at = |at: Time| all.partition_point(|step| step.at < at);
        let pivot = first_at(all[all.partition_point(|step| step.at <= trouble).saturating_sub(1)].at);
        let start = match pivot - fitting(all[..pivot].iter().rev(), LEAD) {
            0 => 0,
            start => all.partition_point(|step| step.at <= all[start - 1].at),
        };
        let end =
            all.get(start + fitting(all[start..].iter(), LARGEST_PART)).map_or(all.len(), |step| first_at(step.at));
        (end > pivot).then_some(Self { all, places: start..end })
    }

    pub fn is_whole(&self) -> bool {
        self.places.len() == self.all.len()
    }

    pub fn steps(&self) -> &'a [Step] {
        &self.all[self.places.clone()]
    }

    /// By how much its steps are brought forward, so that the pool does not idle until the first.
    pub fn shift(&self) -> Span {
        if self.places.start == 0 { Span::ZERO } else { self.all[self.places.start].at - Time::ZERO }
    }
}
