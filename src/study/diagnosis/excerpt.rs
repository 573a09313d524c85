//! As much of a workload as can be simulated many times.

use std::ops::Range;

use crate::engine::model::{Span, Time};
use crate::engine::workload::{Step, Workload};

/// In jobs, of which a fault counts as one.
const LARGEST_WHOLE: u64 = 30_000;
const LARGEST_PART: u64 = 10_000;
/// What comes before the trouble, so that the pool meets it warm.
const LEAD: u64 = LARGEST_PART / 4;

pub struct Excerpt {
    steps: Vec<Step>,
    /// Among the workload's steps.
    pub places: Range<usize>,
    is_whole: bool,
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

impl Excerpt {
    /// Absent if too much comes at the very time of the trouble. A part of a burst would need another pool than all.
    pub fn around(workload: &Workload, trouble: Time) -> Option<Self> {
        let count = workload.steps().len();
        if workload.steps().map(|step| size(&step)).sum::<u64>() <= LARGEST_WHOLE {
            return Some(Self { steps: workload.steps().collect(), places: 0..count, is_whole: true });
        }
        let last_before = workload.steps().take_while(|step| step.at <= trouble).last();
        let pivot = last_before.map_or(Some(0), |last| workload.steps().position(|step| step.at == last.at))?;
        // All that can be in it, and a step more on either side.
        let offset = pivot.saturating_sub(LEAD as usize + 1);
        let near = Vec::from_iter(workload.steps().skip(offset).take((LEAD + LARGEST_PART) as usize + 2));
        let pivot = pivot - offset;
        let start = match pivot - fitting(near[..pivot].iter().rev(), LEAD) {
            0 => 0,
            start => near.partition_point(|step| step.at <= near[start - 1].at),
        };
        let beyond = near.get(start + fitting(near[start..].iter(), LARGEST_PART));
        let end = beyond.map_or(near.len(), |beyond| near.partition_point(|step| step.at < beyond.at));
        (end > pivot).then(|| Self {
            steps: near[start..end].to_vec(),
            places: offset + start..offset + end,
            is_whole: false,
        })
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// By how much its steps are brought forward, so that the pool does not idle until the first.
    pub fn shift(&self) -> Span {
        if self.places.start == 0 { Span::ZERO } else { self.steps[0].at - Time::ZERO }
    }
}
