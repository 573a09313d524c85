//! Storm's scheduler since 2.0: put all jobs in one order, and let each evict from the tail.

use std::cmp::Reverse;

use super::state::{Pool, Pools, Reason, place_in};
use super::{Load, Strategy};
use crate::model::Time;

/// Tries at placing one job, with evictions between them.
const ATTEMPTS: usize = 5;

/// A user during the dry run that makes the order. Pairs are CPU and memory.
struct Contender {
    /// The next job is last.
    jobs: Vec<usize>,
    /// What the dry run has given the user.
    taken: Load,
    guarantee: Load,
    /// How far beyond the guarantee the next job would take the user.
    excess: [f64; 2],
    /// The next job's uptime in seconds, once `fifo` has put the youngest first.
    uptime: Option<f64>,
    score: f64,
}

impl Contender {
    fn new(pools: &Pools, user: usize, now: Time) -> Self {
        let Pool { guarantee, ref running, ref waiting, .. } = pools.users[user];
        let mut jobs = waiting.clone();
        for &job in running {
            jobs.insert(jobs.partition_point(place_in(&pools.jobs, job)), job);
        }
        jobs.reverse();
        let mut contender =
            Self { jobs, taken: Load::default(), guarantee, excess: [0.0; 2], uptime: None, score: 0.0 };
        contender.look_at_next(pools, now);
        contender
    }

    fn look_at_next(&mut self, pools: &Pools, now: Time) {
        let Some(next) = self.jobs.last().map(|&job| &pools.jobs[job]) else { return };
        let Load { cpu, memory } = self.taken + next.request();
        self.excess = [cpu.value() - self.guarantee.cpu.value(), memory.value() - self.guarantee.memory.value()];
        self.uptime = self.uptime.map(|_| (now - next.submitted).seconds());
    }

    fn rescore(&mut self, pools: &Pools, available: Option<[f64; 2]>, strategy: Strategy, now: Time) {
        self.score = available.map_or(f64::MAX, |[cpu, memory]| (self.excess[0] / cpu).max(self.excess[1] / memory));
        if strategy == Strategy::Fifo && self.score >= 0.0 {
            if self.uptime.is_none() {
                self.jobs.sort_by_key(|&job| (pools.jobs[job].submitted, Reverse(job)));
                self.uptime = Some(0.0);
                self.look_at_next(pools, now);
            }
            self.score = self.uptime.unwrap_or_default();
        }
    }
}

/// Stable. One step of the dry run changes the order little, which suits an insertion sort.
fn sort_by_score(contenders: &mut [Contender]) {
    for next in 1..contenders.len() {
        let score = contenders[next].score;
        let place = contenders[..next].iter().rposition(|earlier| earlier.score <= score).map_or(0, |last| last + 1);
        contenders[place..=next].rotate_right(1);
    }
}

/// Every running and waiting job, with the score that gave it its place.
pub fn order(pools: &Pools, strategy: Strategy, now: Time) -> Vec<(usize, f64)> {
    let mut contenders: Vec<_> =
        pools.users_with_jobs().into_iter().map(|user| Contender::new(pools, user, now)).collect();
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
            sort_by_score(&mut contenders);
            scores_are_final = available.is_none();
        }
        let first = &mut contenders[0];
        if let Some(job) = first.jobs.pop() {
            order.push((job, first.score));
            first.taken = first.taken + pools.jobs[job].request();
            first.look_at_next(pools, now);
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
