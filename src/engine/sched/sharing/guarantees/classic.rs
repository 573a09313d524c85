//! Storm's scheduler up to 1.2: the user who has least of their guarantee goes next, and may evict.

use std::collections::{BTreeMap, BTreeSet};

use super::queue::Place;
use super::state::{ClusterState, Reason};

/// Averages this close are tied.
const TIE: f64 = 0.0001;
/// Equal sums may differ by rounding, and two users would then evict each other in turn.
const ROUNDING: f64 = 1e-9;
/// Victims compete again, and Storm puts no bound on that. Here a job that has evicted this often in one pass takes
/// only free room, so every pass ends.
pub(super) const MOST_EVICTING_TURNS: u32 = 4;

/// Which of a user's waiting jobs this pass has still to try: those after `tried`, and the victims up to it.
struct Pending {
    tried: Place,
    victims: BTreeSet<Place>,
}

impl Default for Pending {
    fn default() -> Self {
        Self { tried: Place::BEFORE_ALL, victims: BTreeSet::new() }
    }
}

pub fn pass(cluster: &mut ClusterState) {
    let users = cluster.users_with_jobs();
    let mut in_line: BTreeSet<usize> =
        users.iter().copied().filter(|&user| cluster.users[user].queue.has_waiting()).collect();
    let mut pending: BTreeMap<usize, Pending> = BTreeMap::new();
    let mut evicting_turns: BTreeMap<usize, u32> = BTreeMap::new();
    while let Some(user) = next_user(cluster, in_line.iter().copied()) {
        let own = pending.entry(user).or_default();
        // A failure changes nothing, so the user keeps the turn, and a like job would fail too.
        let mut samples: Vec<Place> = cluster.users[user].queue.samples_after(own.tried).collect();
        samples.sort_unstable();
        let started = std::iter::from_fn(|| own.victims.pop_first()).chain(samples).find_map(|place| {
            let may_evict = evicting_turns.get(&place.job).is_none_or(|&turns| turns < MOST_EVICTING_TURNS);
            Some((place, attempt(cluster, &users, place.job, may_evict)?))
        });
        let Some((place, victims)) = started else {
            own.tried = Place::AFTER_ALL;
            in_line.remove(&user);
            continue;
        };
        own.tried = own.tried.max(place);
        if own.victims.is_empty() && cluster.users[user].queue.samples_after(own.tried).next().is_none() {
            in_line.remove(&user);
        }
        *evicting_turns.entry(place.job).or_default() += u32::from(!victims.is_empty());
        for victim in victims {
            let (owner, place) = (cluster.jobs[victim].user, cluster.place(victim));
            in_line.insert(owner);
            if let Some(theirs) = pending.get_mut(&owner).filter(|theirs| place <= theirs.tried) {
                theirs.victims.insert(place);
            }
        }
    }
}

/// The lowest average; among ties, the largest guarantee and then the first name.
pub(super) fn next_user(
    cluster: &ClusterState,
    candidates: impl DoubleEndedIterator<Item = usize> + Clone,
) -> Option<usize> {
    let lowest = candidates.clone().map(|user| cluster.users[user].average).min_by(f64::total_cmp)?;
    let guaranteed = |&user: &usize| {
        let share = cluster.users[user].guarantee.against(cluster.nodes.total);
        share.cpu.unwrap_or(0.0) + share.memory.unwrap_or(0.0)
    };
    let tied = candidates.filter(|&user| cluster.users[user].average - lowest < TIE);
    tied.rev().max_by(|a, b| guaranteed(a).total_cmp(&guaranteed(b)))
}

/// Starts the job and returns its victims, or changes nothing.
pub(super) fn attempt(cluster: &mut ClusterState, users: &[usize], job: usize, may_evict: bool) -> Option<Vec<usize>> {
    let mut lifted = Vec::new();
    loop {
        if let Some(placement) = cluster.find_room(job) {
            return Some(cluster.commit(job, placement, lifted));
        }
        let Some((victim, reason)) = choose_victim(cluster, users, job).filter(|_| may_evict) else {
            cluster.put_back(lifted);
            return None;
        };
        lifted.push(cluster.lift(victim, reason));
    }
}

fn choose_victim(cluster: &ClusterState, users: &[usize], job: usize) -> Option<(usize, Reason)> {
    let job = cluster.jobs[job];
    let submitter = &cluster.users[job.user];
    let needed = job.request().against(submitter.guarantee).average()?;
    let above = users.iter().map(|&user| &cluster.users[user]).filter(|tenant| tenant.average > 1.0);
    let with_last_job = above.filter_map(|tenant| Some((tenant, tenant.running.last()?.job)));
    if let Some((furthest, last)) = with_last_job.rev().max_by(|a, b| a.0.average.total_cmp(&b.0.average)) {
        let (victim, average_with_job) = (furthest.utilization(), submitter.average + needed);
        if submitter.guarantee.contains(submitter.used + job.request()) {
            return Some((last, Reason::WithinGuarantee { victim }));
        }
        if furthest.average > average_with_job * (1.0 + ROUNDING) {
            return Some((last, Reason::FurtherAbove { victim, average_with_job }));
        }
    }
    let first_lesser = submitter.running.partition_point(|own| own.priority <= job.priority);
    Some((submitter.running.get(first_lesser)?.job, Reason::LowerPriority))
}
