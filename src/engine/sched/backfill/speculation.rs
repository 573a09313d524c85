//! Speculative backfill: a job may take a hole that is shorter than its request, if it is likely to finish there.
//!
//! After an early end and the usual backfill, each job with a walltime distribution p bets on the longest hole for its
//! width, of length g. Its gain is the integral of y p(y) from l to g, where l is the longest limit that it was killed
//! at, or else the lower bound of p. In order of width × gain, each job whose hole is still free is booked with g as
//! its limit.
//!
//! The formula is kept as published: the gain is not conditioned on having outlasted l, and a truncated normal is
//! integrated past its bounds. The published code handles only that family.
//!
//! That code makes one unseeded draw, and leaves ties to memory addresses. Here they go to the lower id.

use std::collections::BTreeMap;
use std::ops::Range;

use super::attempts::Job;
use super::order::Rank;
use super::profile::Profile;
use crate::engine::model::{JobId, Span, Time};

/// The published threshold, for which no derivation is given.
const LEAST_GAIN_HOURS: f64 = 0.18;

pub struct Bet {
    pub rank: Rank,
    pub width: u32,
    pub hole: Range<Time>,
    score: f64,
    id: JobId,
}

/// Each job's bet on the longest hole for its width, best first. Several bets may want the same hole.
pub fn bets<'a>(jobs: impl Iterator<Item = (Rank, &'a Job)>, profile: &Profile, window: &Range<Time>) -> Vec<Bet> {
    let mut holes = BTreeMap::new();
    let bets = jobs.filter_map(|(rank, job)| {
        let distribution = job.distribution()?;
        let hole = holes.entry(job.width).or_insert_with(|| profile.longest_hole(window.clone(), job.width)).clone()?;
        let needs_more_than = if job.outlasted > Span::ZERO { job.outlasted } else { distribution.bounds().0 };
        let length = Some(hole.end - hole.start).filter(|length| *length > needs_more_than)?;
        let gain = distribution.partial_mean(needs_more_than, length) / 3600.0;
        let score = f64::from(job.width) * gain;
        (gain >= LEAST_GAIN_HOURS).then_some(Bet { rank, width: job.width, hole, score, id: job.id })
    });
    let mut bets: Vec<Bet> = bets.collect();
    let ties = |bet: &Bet| (bet.hole.start, bet.hole.end, bet.id);
    bets.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then_with(|| ties(b).cmp(&ties(a))));
    bets
}
