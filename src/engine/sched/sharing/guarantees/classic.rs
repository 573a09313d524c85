//! Storm's scheduler up to 1.2: the user who has least of their guarantee goes next, and may evict.
//!
//! While a job does not fit, and only if its user has both guarantees, one victim goes. That is the last running job of
//! the user who is furthest above their guarantee, if the new job fits its own user's guarantee or leaves that user
//! less far above it. Otherwise it is the submitter's own first running job that matters less. If there is none, the
//! job's evictions are undone and it waits.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::queue::Place;
use super::state::{ClusterState, Reason};

/// Averages this close are tied.
pub(super) const TIE: f64 = 0.0001;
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
    let mut is_in_line: Vec<bool> = cluster.users.iter().map(|tenant| tenant.queue.has_waiting()).collect();
    let mut pending: Vec<Pending> = cluster.users.iter().map(|_| Pending::default()).collect();
    let mut evicting_turns: BTreeMap<usize, u32> = BTreeMap::new();
    let survey = |cluster: &ClusterState, is_in_line: &[bool]| {
        let in_line = Vec::from_iter((0..is_in_line.len()).filter(|&user| is_in_line[user]));
        (Turns::new(cluster, &in_line), above_guarantee(cluster))
    };
    let ((mut turns, mut users), mut samples) = (survey(cluster, &is_in_line), Vec::new());
    while let Some(user) = turns.next(cluster) {
        let own = &mut pending[user];
        // A failure changes nothing, so the user keeps the turn, and a like job would fail too.
        samples.clear();
        samples.extend(cluster.users[user].queue.samples_after(own.tried));
        samples.sort_unstable();
        let started = std::iter::from_fn(|| own.victims.pop_first()).chain(samples.iter().copied()).find_map(|place| {
            let may_evict = evicting_turns.get(&place.job).is_none_or(|&turns| turns < MOST_EVICTING_TURNS);
            Some((place, attempt(cluster, &users, place.job, may_evict)?))
        });
        let Some((place, victims)) = started else {
            own.tried = Place::AFTER_ALL;
            is_in_line[user] = false;
            continue;
        };
        own.tried = own.tried.max(place);
        if own.victims.is_empty() && cluster.users[user].queue.samples_after(own.tried).next().is_none() {
            is_in_line[user] = false;
        }
        *evicting_turns.entry(place.job).or_default() += u32::from(!victims.is_empty());
        for victim in victims {
            let (owner, place) = (cluster.jobs[victim].user, cluster.place(victim));
            is_in_line[owner] = true;
            if place <= pending[owner].tried {
                pending[owner].victims.insert(place);
            }
        }
        (turns, users) = survey(cluster, &is_in_line);
    }
}

/// The order in which users get their turns while nothing changes: the lowest average; among ties, the largest
/// guarantee and then the first name.
struct Turns {
    by_average: Vec<(f64, usize)>,
    is_served: Vec<bool>,
    /// The places of the lowest that is not served, and of the first that is not tied with it.
    lowest: usize,
    untied: usize,
    /// The bits of a float that is not negative are in its order.
    tied: BinaryHeap<(u64, Reverse<usize>, usize)>,
}

impl Turns {
    fn new(cluster: &ClusterState, users: &[usize]) -> Self {
        let mut by_average = Vec::from_iter(users.iter().map(|&user| (cluster.users[user].average, user)));
        by_average.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        Self { is_served: vec![false; users.len()], by_average, lowest: 0, untied: 0, tied: BinaryHeap::new() }
    }

    fn next(&mut self, cluster: &ClusterState) -> Option<usize> {
        self.lowest += self.is_served[self.lowest..].iter().position(|is_served| !is_served)?;
        let lowest = self.by_average[self.lowest].0;
        while let Some(&(_, user)) = self.by_average.get(self.untied).filter(|(average, _)| average - lowest < TIE) {
            let share = cluster.users[user].guarantee.against(cluster.nodes.total);
            self.tied.push((
                (share.cpu.unwrap_or(0.0) + share.memory.unwrap_or(0.0)).to_bits(),
                Reverse(user),
                self.untied,
            ));
            self.untied += 1;
        }
        let (_, Reverse(user), place) = self.tied.pop()?;
        self.is_served[place] = true;
        Some(user)
    }
}

/// The users who run more than they are guaranteed, the furthest above first.
pub(super) fn above_guarantee(cluster: &ClusterState) -> Vec<usize> {
    let is_above = |&user: &usize| cluster.users[user].average > 1.0 && !cluster.users[user].running.is_empty();
    let mut users: Vec<usize> = (0..cluster.users.len()).filter(is_above).collect();
    users.sort_by(|&a, &b| cluster.users[b].average.total_cmp(&cluster.users[a].average));
    users
}

/// Starts the job and returns its victims, or changes nothing. `users` are from `above_guarantee`.
pub(super) fn attempt(cluster: &mut ClusterState, users: &[usize], job: usize, may_evict: bool) -> Option<Vec<usize>> {
    let mut lifted = Vec::new();
    loop {
        if let Some(placement) = cluster.find_room(job) {
            return Some(cluster.commit(job, placement, lifted));
        }
        // Each victim brings one user down, so the furthest above is among the first few.
        let furthest = &users[..users.len().min(lifted.len() + 1)];
        let Some((victim, reason)) = choose_victim(cluster, furthest, job).filter(|_| may_evict) else {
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
    let above = users.iter().map(|&user| (user, &cluster.users[user])).filter(|(_, tenant)| tenant.average > 1.0);
    let with_last_job = above.filter_map(|(user, tenant)| Some((tenant, user, tenant.running.last()?.job)));
    if let Some((furthest, _, last)) =
        with_last_job.max_by(|a, b| a.0.average.total_cmp(&b.0.average).then(b.1.cmp(&a.1)))
    {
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
