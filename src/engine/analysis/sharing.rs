//! How a cluster was shared between its users. The field names are the public JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use super::History;
use super::history::{Job, JobState};
use super::schedule::MICROS_PER_SECOND;
use super::series::Series;
use super::waits::Waits;
use crate::engine::model::cluster::{Cluster, NO_USER, NODES};
use crate::engine::model::event::Outcome;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};

/// A `Series` counts in whole numbers, so shares over time are in these parts of the cluster.
const PARTS: f64 = 1e12;

#[derive(Clone, Debug, Serialize)]
pub struct Sharing {
    /// Of the users' shares over their weights: 1 if all are equal, 1/n if one of n users has everything.
    pub jain_index: Option<f64>,
    pub evictions: u64,
    pub work_lost_s: f64,
    pub users: BTreeMap<String, UserFigures>,
}

#[derive(Clone, Debug, Serialize)]
pub struct UserFigures {
    pub jobs: u64,
    pub completed: u64,
    pub wait_s: Waits,
    /// As the mean wait, but with the waits after evictions and kills.
    pub mean_queued_s: Option<f64>,
    /// The user's mean part of the resource that they used most of, while they had jobs queued or running.
    pub share: Option<f64>,
    /// The largest part of any resource that is guaranteed.
    pub guaranteed_share: Option<f64>,
    pub weight: f64,
    pub evictions: u64,
    /// Task-seconds of all attempts, without the time for which they were suspended.
    pub work_s: f64,
    /// Task-seconds of the attempts that were evicted, killed or timed out.
    pub work_lost_s: f64,
}

/// The resources that shares are measured in: those that jobs record, or else whole nodes.
pub struct Resources<'a> {
    history: &'a History,
    cluster: &'a Cluster,
    pub names: Vec<&'a str>,
}

impl<'a> Resources<'a> {
    /// Absent unless the run was scheduled and its jobs have users.
    pub fn of(history: &'a History) -> Option<Self> {
        let cluster = history.cluster.as_ref().filter(|_| !history.users.is_empty())?;
        let is_used = |name: &&str| history.details.values().any(|detail| detail.resources.contains_key(*name));
        let names: Vec<&str> = cluster.capacity.keys().map(String::as_str).filter(is_used).collect();
        Some(Self { history, cluster, names: if names.is_empty() { vec![NODES] } else { names } })
    }

    fn part(&self, name: &str, amount: f64) -> f64 {
        let whole = self.cluster.capacity.get(name).copied().unwrap_or(self.cluster.nodes.into());
        if whole > 0.0 { amount / whole } else { 0.0 }
    }

    fn part_held_by(&self, job: &Job, name: &str) -> f64 {
        if name == NODES {
            return f64::from(self.history.claim_of(job).width) / f64::from(self.cluster.nodes.max(1));
        }
        let amount = self.history.details.get(&job.id).and_then(|detail| detail.resources.get(name));
        self.part(name, amount.copied().unwrap_or(0.0))
    }

    /// The part of one resource that these jobs hold together, from each second at which it changes.
    pub fn share_over_time<'j>(&self, name: &str, jobs: impl Iterator<Item = &'j Job>) -> Vec<(f64, f64)> {
        let held = Series::from_changes(jobs.flat_map(|job| {
            let parts = (self.part_held_by(job, name) * PARTS) as i64;
            self.history
                .attempts_of(job)
                .iter()
                .flat_map(move |attempt| [(attempt.start, parts), (attempt.end, -parts)])
        }));
        held.points().iter().map(|&(at, parts)| (at.seconds(), parts as f64 / PARTS)).collect()
    }
}

/// Work is in task-microseconds.
#[derive(Clone, Default)]
struct Tally {
    jobs: u64,
    completed: u64,
    waits: Vec<Span>,
    /// Between attempts.
    later_waits: Span,
    evictions: u64,
    work: f64,
    work_lost: f64,
    /// For each resource that tasks share, the part held times the microseconds for which it was.
    held: Vec<f64>,
    /// The time with jobs queued or running.
    active: Span,
    active_until: Option<Time>,
}

impl Tally {
    /// Jobs must come in order of submission.
    #[inline(always)]
    fn add(&mut self, job: &Job, history: &History, shared: Option<&Resources>) {
        self.jobs += 1;
        self.completed += u64::from(job.state == JobState::Completed);
        let since = self.active_until.map_or(job.submitted, |until| until.max(job.submitted));
        self.active += job.settled.max(since) - since;
        self.active_until = Some(job.settled.max(since));
        let (attempts, width) = (history.attempts_of(job), f64::from(history.claim_of(job).width));
        if let Some(wait) = history.wait_of(job) {
            self.waits.push(wait);
            self.later_waits += attempts.windows(2).map(|pair| (pair[1].start - pair[0].end).max(Span::ZERO)).sum();
        }
        // The history does not say in which attempt a job was suspended, so each bears its part.
        let suspended = history.suspension_of(job);
        let lasted =
            if suspended > Span::ZERO { attempts.iter().map(|it| it.end - it.start).sum() } else { Span::ZERO };
        for attempt in attempts {
            let mut micros = (attempt.end - attempt.start).0 as f64;
            if lasted > Span::ZERO {
                micros -= (suspended.min(lasted).0 as f64 * (micros / lasted.0 as f64)).round();
            }
            self.work += micros * width;
            if matches!(attempt.outcome, Outcome::Evicted | Outcome::Killed | Outcome::Timeout) {
                self.evictions += u64::from(attempt.outcome == Outcome::Evicted);
                self.work_lost += micros * width;
            }
            if let Some(resources) = shared {
                for (held, name) in self.held.iter_mut().zip(&resources.names) {
                    *held += micros * resources.part_held_by(job, name);
                }
            }
        }
    }

    fn figures(self, user: &str, resources: Option<&Resources>) -> UserFigures {
        let entitlement = resources.and_then(|resources| resources.cluster.users.get(user));
        let guarantees = entitlement.iter().flat_map(|entitlement| &entitlement.guarantee);
        let most_held = self.held.into_iter().reduce(f64::max).or_else(|| Some(resources?.part(NODES, self.work)));
        let later_wait = self.later_waits.seconds() / self.waits.len() as f64;
        let wait_s = Waits::of(self.waits);
        UserFigures {
            jobs: self.jobs,
            completed: self.completed,
            mean_queued_s: wait_s.mean.map(|first| first + later_wait),
            wait_s,
            share: most_held.filter(|_| self.active > Span::ZERO).map(|held| held / self.active.0 as f64),
            guaranteed_share: guarantees
                .filter_map(|(name, &amount)| Some(resources?.part(name, amount)))
                .reduce(f64::max),
            weight: entitlement.map_or(1.0, |entitlement| entitlement.weight),
            evictions: self.evictions,
            work_s: self.work / MICROS_PER_SECOND,
            work_lost_s: self.work_lost / MICROS_PER_SECOND,
        }
    }
}

/// A log of several users has their waits and work, but no shares: it does not say how large its machine was.
pub fn measure(history: &History) -> Option<Sharing> {
    let resources = Resources::of(history);
    if resources.is_none() && history.users.len() < 2 {
        return None;
    }
    let shared = resources.as_ref().filter(|resources| resources.names != [NODES]);
    let held = vec![0.0; shared.map_or(0, |resources| resources.names.len())];
    let mut tallies = vec![Tally { held, ..Tally::default() }; history.users.len() + 1];
    let owner = |job: &Job| history.claim_of(job).user.map_or(history.users.len(), |user| user as usize);
    let mut add = |job: &Job| tallies[owner(job)].add(job, history, shared);
    // Most traces number their jobs in order of submission, and may be long enough for a sort to matter.
    if history.jobs.is_sorted_by_key(|job| job.submitted) {
        history.jobs.iter().for_each(add);
    } else {
        let mut jobs: Vec<&Job> = history.jobs.iter().collect();
        jobs.sort_by_key(|job| job.submitted);
        jobs.into_iter().for_each(&mut add);
    }
    let names = history.users.iter().map(|name| &**name).chain([NO_USER]);
    let owners = names.zip(tallies).filter(|(_, tally)| tally.jobs > 0);
    let users: BTreeMap<_, _> =
        owners.map(|(name, tally)| (name.to_owned(), tally.figures(name, resources.as_ref()))).collect();
    Some(Sharing {
        jain_index: jain_index(&Vec::from_iter(users.values().filter_map(|user| Some(user.share? / user.weight)))),
        evictions: users.values().map(|user| user.evictions).sum(),
        work_lost_s: users.values().map(|user| user.work_lost_s).sum(),
        users,
    })
}

fn jain_index(values: &[f64]) -> Option<f64> {
    let (sum, squares): (f64, f64) = (values.iter().sum(), values.iter().map(|value| value * value).sum());
    (squares > 0.0).then(|| (sum * sum / (values.len() as f64 * squares)).min(1.0))
}

impl Sharing {
    /// The `most` users who ran the most work, the busiest first.
    pub fn busiest(&self, most: usize) -> Vec<(&String, &UserFigures)> {
        let mut users: Vec<_> = self.users.iter().collect();
        users.shared_sort_by(|a, b| b.1.work_s.total_cmp(&a.1.work_s));
        users.truncate(most);
        users
    }
}
