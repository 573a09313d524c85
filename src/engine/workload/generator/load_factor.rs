//! More or fewer jobs in the same time.

use std::fmt;
use std::str::FromStr;

use rand::seq::SliceRandom;

use crate::engine::model::trace::{Trace, TraceJob};
use crate::engine::model::{JobId, random};

/// Of this many recorded jobs in a row, just the right number get a further copy.
const BLOCK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoadFactor(f64);

/// Makes whole jobs of fractions, carrying over what is left, so that the total is right.
#[derive(Default)]
pub struct Rounding {
    left_over: f64,
}

impl Rounding {
    pub fn whole(&mut self, jobs: f64) -> u64 {
        let whole = (jobs + self.left_over).round().max(0.0);
        self.left_over += jobs - whole;
        whole as u64
    }
}

impl LoadFactor {
    pub const ONE: Self = Self(1.0);

    pub fn of(self, jobs: f64) -> f64 {
        jobs * self.0
    }

    /// How often each of `count` jobs comes, in their order of arrival. Taking every second job for a factor of 0.5
    /// would lose a whole kind where two alternate, so the choice is random, but the same for every seed.
    pub fn copies(self, count: usize) -> Vec<u32> {
        let (mut rounding, mut rng) = (Rounding::default(), random::stream(0, "load factor", 0));
        let mut copies: Vec<u32> = (0..count).map(|_| rounding.whole(self.0) as u32).collect();
        copies.chunks_mut(BLOCK).for_each(|block| block.shuffle(&mut rng));
        copies
    }

    /// A copy arrives with its original. Answers the first id that a copy got.
    pub fn multiply(self, trace: &mut Trace) -> JobId {
        let mut jobs = std::mem::take(&mut trace.jobs);
        jobs.sort_by_key(|job| job.submit);
        let first = jobs.iter().map(|job| job.id.0 + 1).max().unwrap_or(1);
        let (copies, mut ids) = (self.copies(jobs.len()), (first..).map(JobId));
        trace.jobs.reserve_exact(copies.iter().map(|count| *count as usize).sum());
        for (job, count) in jobs.into_iter().zip(copies).filter(|(_, count)| *count > 0) {
            let mut copy = job.clone();
            copy.extra.iter_mut().for_each(|extra| extra.label = None);
            trace.jobs.push(job);
            trace.jobs.extend(ids.by_ref().take(count as usize - 1).map(|id| TraceJob { id, ..copy.clone() }));
        }
        JobId(first)
    }
}

impl Default for LoadFactor {
    fn default() -> Self {
        Self::ONE
    }
}

impl FromStr for LoadFactor {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let factor = text.trim().trim_end_matches(['x', '×']).parse().ok();
        factor.filter(|factor| (1e-6..=1e6).contains(factor)).map(Self).ok_or("write a number from 0.000001 to 1000000")
    }
}

impl fmt::Display for LoadFactor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
