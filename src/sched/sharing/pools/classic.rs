//! Storm's scheduler up to 1.2: the user who has least of their guarantee goes next, and may evict.

use std::collections::{BTreeMap, VecDeque};

use super::state::{Pools, Reason, place_in};

/// Averages this close are tied.
const TIE: f64 = 0.0001;
/// Equal sums may differ by rounding, and two users would then evict each other in turn.
const ROUNDING: f64 = 1e-9;
/// Victims compete again, and Storm puts no bound on that. Here a job that has evicted this often in one pass takes
/// only free room, so every pass ends.
const MOST_EVICTING_TURNS: u32 = 4;

pub fn pass(pools: &mut Pools) {
    let users = pools.users_with_jobs();
    let waiting = users.iter().map(|&user| (user, VecDeque::from(pools.users[user].waiting.clone())));
    let mut pending: BTreeMap<usize, VecDeque<usize>> = waiting.filter(|(_, queue)| !queue.is_empty()).collect();
    let mut evicting_turns: BTreeMap<usize, u32> = BTreeMap::new();
    while let Some(user) = next_user(pools, pending.keys().copied()) {
        let mut queue = pending.remove(&user).unwrap_or_default();
        // A failure changes nothing, so the user keeps the turn, and a like job would fail too.
        let mut failed = None;
        let mut victims = Vec::new();
        while let Some(job) = queue.pop_front() {
            let may_evict = evicting_turns.get(&job).is_none_or(|&turns| turns < MOST_EVICTING_TURNS);
            let shape = Some((pools.jobs[job].task, pools.jobs[job].tasks, pools.jobs[job].priority, may_evict));
            if shape != failed
                && let Some(evicted) = attempt(pools, &users, job, may_evict)
            {
                *evicting_turns.entry(job).or_default() += u32::from(!evicted.is_empty());
                victims = evicted;
                break;
            }
            failed = shape;
        }
        if !queue.is_empty() {
            pending.insert(user, queue);
        }
        for victim in victims {
            let queue = pending.entry(pools.jobs[victim].user).or_default();
            queue.insert(queue.partition_point(place_in(&pools.jobs, victim)), victim);
        }
    }
}

/// The lowest average; among ties, the largest guarantee and then the first name.
fn next_user(pools: &Pools, candidates: impl DoubleEndedIterator<Item = usize> + Clone) -> Option<usize> {
    let lowest = candidates.clone().map(|user| pools.users[user].average).min_by(f64::total_cmp)?;
    let guaranteed = |&user: &usize| {
        let share = pools.users[user].guarantee.against(pools.nodes.total);
        share.cpu.unwrap_or(0.0) + share.memory.unwrap_or(0.0)
    };
    let tied = candidates.filter(|&user| pools.users[user].average - lowest < TIE);
    tied.rev().max_by(|a, b| guaranteed(a).total_cmp(&guaranteed(b)))
}

/// Starts the job and returns its victims, or changes nothing.
fn attempt(pools: &mut Pools, users: &[usize], job: usize, may_evict: bool) -> Option<Vec<usize>> {
    let mut lifted = Vec::new();
    loop {
        if let Some(placement) = pools.find_room(job) {
            return Some(pools.commit(job, placement, lifted));
        }
        let Some((victim, reason)) = choose_victim(pools, users, job).filter(|_| may_evict) else {
            pools.put_back(lifted);
            return None;
        };
        lifted.push(pools.lift(victim, reason));
    }
}

fn choose_victim(pools: &Pools, users: &[usize], job: usize) -> Option<(usize, Reason)> {
    let job = pools.jobs[job];
    let submitter = &pools.users[job.user];
    let needed = job.request().against(submitter.guarantee).average()?;
    let above = users.iter().map(|&user| &pools.users[user]).filter(|pool| pool.average > 1.0);
    let with_last_job = above.filter_map(|pool| Some((pool, *pool.running.last()?)));
    if let Some((furthest, last)) = with_last_job.rev().max_by(|a, b| a.0.average.total_cmp(&b.0.average)) {
        let (victim, average_with_job) = (furthest.utilization(), submitter.average + needed);
        if submitter.guarantee.contains(submitter.used + job.request()) {
            return Some((last, Reason::WithinGuarantee { victim }));
        }
        if furthest.average > average_with_job * (1.0 + ROUNDING) {
            return Some((last, Reason::FurtherAbove { victim, average_with_job }));
        }
    }
    let first_lesser = submitter.running.partition_point(|&own| pools.jobs[own].priority <= job.priority);
    Some((*submitter.running.get(first_lesser)?, Reason::LowerPriority))
}
