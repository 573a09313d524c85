//! Storm's scheduler since 2.0: put all jobs in one order, and let each evict from the tail.

use super::Strategy;
use super::state::{Pools, Reason, place_in};
use crate::model::Time;

/// Tries at placing one job, with evictions between them.
const ATTEMPTS: usize = 5;

/// A user during the dry run that makes the order. Pairs are CPU and memory.
struct Contender {
    /// The next job is last.
    jobs: Vec<usize>,
    /// What the dry run has given the user, less the guarantee.
    excess: [f64; 2],
    youngest_first: bool,
    score: f64,
}

fn request(pools: &Pools, job: usize) -> [f64; 2] {
    let request = pools.jobs[job].request();
    [request.cpu.value(), request.memory.value()]
}

impl Contender {
    fn new(pools: &Pools, user: usize) -> Self {
        let pool = &pools.users[user];
        let mut jobs = pool.waiting.clone();
        for &job in &pool.running {
            jobs.insert(jobs.partition_point(place_in(&pools.jobs, job)), job);
        }
        jobs.reverse();
        let excess = [-pool.guarantee.cpu.value(), -pool.guarantee.memory.value()];
        Self { jobs, excess, youngest_first: false, score: 0.0 }
    }

    fn rescore(&mut self, pools: &Pools, available: Option<[f64; 2]>, strategy: Strategy, now: Time) {
        let Some(&next) = self.jobs.last() else { return };
        self.score = available.map_or(f64::MAX, |available| {
            let [cpu, memory] = [0, 1].map(|r| (request(pools, next)[r] + self.excess[r]) / available[r]);
            cpu.max(memory)
        });
        if strategy == Strategy::Fifo && self.score >= 0.0 {
            if !std::mem::replace(&mut self.youngest_first, true) {
                self.jobs.sort_by_key(|&job| (pools.jobs[job].submitted, std::cmp::Reverse(job)));
            }
            self.score = (now - pools.jobs[self.jobs[self.jobs.len() - 1]].submitted).seconds();
        }
    }
}

/// Every running and waiting job, with the score that gave it its place.
pub fn order(pools: &Pools, strategy: Strategy, now: Time) -> Vec<(usize, f64)> {
    let mut contenders: Vec<_> = pools.users_with_jobs().into_iter().map(|user| Contender::new(pools, user)).collect();
    let mut left = pools.nodes.total;
    let mut order = Vec::new();
    let mut scores_are_final = false;
    while !contenders.is_empty() {
        // A resource that the cluster lacks altogether is never short.
        let [cpu, memory] = [(left.cpu, pools.nodes.total.cpu), (left.memory, pools.nodes.total.memory)]
            .map(|(left, total)| if total.value() > 0.0 { left.value() } else { f64::INFINITY });
        let available = (cpu > 0.0 && memory > 0.0).then_some([cpu, memory]);
        if scores_are_final {
            // Nothing is available, so only the user who went last has a new score.
            contenders[0].rescore(pools, None, strategy, now);
            let lower = contenders[1..].partition_point(|other| other.score < contenders[0].score);
            contenders[..=lower].rotate_left(1);
        } else {
            contenders.iter_mut().for_each(|contender| contender.rescore(pools, available, strategy, now));
            contenders.sort_by(|a, b| a.score.total_cmp(&b.score));
            scores_are_final = available.is_none();
        }
        let first = &mut contenders[0];
        if let Some(job) = first.jobs.pop() {
            order.push((job, first.score));
            first.excess = [0, 1].map(|r| first.excess[r] + request(pools, job)[r]);
            left = left - pools.jobs[job].request();
        }
        if first.jobs.is_empty() {
            contenders.remove(0);
        }
    }
    order
}

pub fn pass(pools: &mut Pools, strategy: Strategy, now: Time) {
    let mut waiting = pools.users.iter().flat_map(|pool| &pool.waiting);
    // The usual case on a cluster with room, in which the order cannot matter.
    if let (Some(&job), None) = (waiting.next(), waiting.next())
        && let Some(placement) = pools.find_room(job)
    {
        pools.commit(job, placement, Vec::new());
        return;
    }
    let order = order(pools, strategy, now);
    // The places of the jobs that ran before the pass and still do. One that starts is ahead of all still to be tried.
    let mut evictable: Vec<usize> = (0..order.len()).filter(|&place| pools.is_running(order[place].0)).collect();
    for (place, &(job, score)) in order.iter().enumerate() {
        if pools.is_running(job) {
            continue;
        }
        let mut behind = evictable.iter().rev().take_while(|&&victim_place| victim_place > place);
        let mut lifted = Vec::new();
        let mut placement = pools.find_room(job);
        for _ in 1..ATTEMPTS {
            let before = lifted.len();
            while placement.is_none()
                && (lifted.len() == before || !pools.nodes.total_free.contains(pools.jobs[job].request()))
                && let Some(&victim_place) = behind.next()
            {
                let (victim, victim_score) = order[victim_place];
                let reason =
                    Reason::Outranked { place: place + 1, score, victim_place: victim_place + 1, victim_score };
                lifted.push(pools.lift(victim, reason));
            }
            if lifted.len() == before {
                break;
            }
            placement = pools.find_room(job);
        }
        match placement {
            Some(placement) => evictable.truncate(evictable.len() - pools.commit(job, placement, lifted).len()),
            None => pools.put_back(lifted),
        }
    }
}
