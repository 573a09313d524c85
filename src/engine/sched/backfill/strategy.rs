//! Replaces the time limits that a trace's jobs ask for.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use rand::Rng;
use serde::{Deserialize, Serialize, Serializer};

use super::requests::{Sequence, upper_bound, whole_seconds_above};
use crate::engine::model::Span;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::trace::{TraceJob, parse_requests};

pub const DEFAULT_MARGIN: Distribution = Distribution::uniform(Span::secs(3600), Span::secs(7200));
/// A user with fewer jobs than this is judged by the whole trace.
const LEAST_HISTORY: usize = 20;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Strategy {
    /// The true walltime.
    Exact,
    /// The longest possible walltime.
    Hpc,
    /// The true walltime and a random margin.
    Masi,
    TOptimal,
    Listed(Vec<Span>),
}

pub struct Tuning {
    /// For `TOptimal`.
    pub steps: u32,
    /// For `Masi`.
    pub margin: Distribution,
}

impl Strategy {
    pub fn reads_distributions(&self) -> bool {
        matches!(self, Self::Hpc | Self::TOptimal)
    }

    pub fn gives_lists(&self) -> bool {
        matches!(self, Self::TOptimal | Self::Listed(_))
    }

    /// Answers how many jobs had no distribution, so that the run times in `jobs` had to stand in for one.
    pub fn apply(&self, jobs: &mut [TraceJob], tuning: &Tuning, rng: &mut impl Rng) -> usize {
        match self {
            Self::Exact => jobs.iter_mut().for_each(|job| job.set_requests(&[job.exact_request()])),
            Self::Listed(requests) => jobs.iter_mut().for_each(|job| job.set_requests(requests)),
            Self::Masi => jobs.iter_mut().for_each(|job| {
                let margin = Span::from_seconds(tuning.margin.sample(rng).seconds().floor());
                job.set_requests(&[(job.walltime + margin).max(job.exact_request())]);
            }),
            Self::Hpc => {
                let longest = |runs: &[Span]| runs.iter().copied().max().map(whole_seconds_above).into_iter().collect();
                return from_knowledge(jobs, |distribution| vec![upper_bound(distribution)], longest);
            }
            Self::TOptimal => {
                return from_knowledge(
                    jobs,
                    |distribution| Sequence::for_distribution(distribution, tuning.steps).requests(),
                    |runs| Sequence::for_history(runs.iter().copied()).requests(),
                );
            }
        }
        0
    }
}

fn from_knowledge(
    jobs: &mut [TraceJob],
    for_distribution: impl Fn(&Distribution) -> Vec<Span>,
    for_history: impl Fn(&[Span]) -> Vec<Span>,
) -> usize {
    let mut by_distribution = BTreeMap::new();
    let mut histories: BTreeMap<Option<u32>, Vec<Span>> = BTreeMap::new();
    for job in jobs.iter_mut() {
        match job.distribution() {
            Some(distribution) => {
                let requests = by_distribution.entry(distribution.to_string());
                job.set_requests(requests.or_insert_with(|| for_distribution(&distribution)));
            }
            None => histories.entry(job.user).or_default().push(job.walltime),
        }
    }
    let everyone: Vec<Span> = histories.values().flatten().copied().collect();
    if everyone.is_empty() {
        return 0;
    }
    let long_enough = histories.iter().filter(|(_, runs)| runs.len() >= LEAST_HISTORY);
    let by_user: BTreeMap<_, _> = long_enough.map(|(user, runs)| (*user, for_history(runs))).collect();
    let others = for_history(&everyone);
    for job in jobs.iter_mut().filter(|job| job.distribution().is_none()) {
        job.set_requests(by_user.get(&job.user).unwrap_or(&others));
    }
    everyone.len()
}

impl FromStr for Strategy {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().to_lowercase().as_str() {
            "exact" => Ok(Self::Exact),
            "hpc" => Ok(Self::Hpc),
            "masi" => Ok(Self::Masi),
            "toptimal" => Ok(Self::TOptimal),
            list if list.starts_with(|c: char| c.is_ascii_digit()) => {
                parse_requests(&list.replace(',', ";")).map(Self::Listed)
            }
            _ => Err(format!("`{text}` is none of exact, hpc, masi, toptimal, or a list of limits such as 2h,8h")),
        }
    }
}

impl TryFrom<String> for Strategy {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact => out.pad("exact"),
            Self::Hpc => out.pad("hpc"),
            Self::Masi => out.pad("masi"),
            Self::TOptimal => out.pad("toptimal"),
            Self::Listed(requests) => out.pad(&requests.iter().map(Span::to_string).collect::<Vec<_>>().join(",")),
        }
    }
}

impl Serialize for Strategy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
