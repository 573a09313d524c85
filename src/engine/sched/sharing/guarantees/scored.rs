//! Storm's scheduler since 2.0: put all jobs in one order, and let each evict from the tail.

use super::nodes::Placement;
use super::queue::Place;
use super::state::{ClusterState, Reason};
use super::{Load, Strategy};
use crate::engine::model::Time;

/// Tries at placing one job, with evictions between them.
const ATTEMPTS: usize = 5;

/// A user during the dry run. Pairs are CPU and memory.
struct Contender {
    user: usize,
    /// How many jobs the dry run has taken in queue order.
    in_order: usize,
    /// Where it stands in `Queue::youngest_first`, once `fifo` has turned to that.
    by_age: Option<usize>,
    /// What the dry run has given the user.
    taken: Load,
    next: Option<Place>,
    /// How far beyond the guarantee the next job would take the user.
    excess: [f64; 2],
    score: f64,
}

impl Contender {
    fn new(cluster: &ClusterState, user: usize) -> Self {
        let mut contender =
            Self { user, in_order: 0, by_age: None, taken: Load::default(), next: None, excess: [0.0; 2], score: 0.0 };
        contender.look_at_next(cluster);
        contender
    }

    fn look_at_next(&mut self, cluster: &ClusterState) {
        let (queue, guarantee) = (&cluster.users[self.user].queue, cluster.users[self.user].guarantee);
        self.next = queue.all.get(self.in_order).copied();
        if let Some((index, first_left)) = self.by_age.as_mut().zip(self.next) {
            *index += queue.youngest_first.range(*index..).take_while(|place| **place < first_left).count();
            self.next = queue.youngest_first.get(*index).copied();
        }
        if let Some(next) = self.next {
            let Load { cpu, memory } = self.taken + cluster.jobs[next.job].request();
            self.excess = [cpu.value() - guarantee.cpu.value(), memory.value() - guarantee.memory.value()];
        }
    }

    fn take_next(&mut self, cluster: &ClusterState) -> Option<usize> {
        let job = self.next?.job;
        *self.by_age.as_mut().unwrap_or(&mut self.in_order) += 1;
        self.taken = self.taken + cluster.jobs[job].request();
        self.look_at_next(cluster);
        Some(job)
    }

    fn rescore(&mut self, cluster: &ClusterState, available: Option<[f64; 2]>, strategy: Strategy, now: Time) {
        self.score = available.map_or(f64::MAX, |[cpu, memory]| (self.excess[0] / cpu).max(self.excess[1] / memory));
        if strategy == Strategy::Fifo && self.score >= 0.0 {
            if self.by_age.is_none() {
                self.by_age = Some(0);
                self.look_at_next(cluster);
            }
            self.score = self.next.map_or(0.0, |next| (now - next.submitted).seconds());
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

/// Puts every running and waiting job in one order, only as far as it is asked to.
pub struct DryRun {
    strategy: Strategy,
    now: Time,
    /// Each has a next job.
    contenders: Vec<Contender>,
    left: Load,
    scores_are_final: bool,
}

impl DryRun {
    pub fn new(cluster: &ClusterState, strategy: Strategy, now: Time) -> Self {
        let contenders = cluster.users_with_jobs().into_iter().map(|user| Contender::new(cluster, user)).collect();
        Self { strategy, now, contenders, left: cluster.nodes.total, scores_are_final: false }
    }

    /// The next job, with the score that gave it its place.
    pub fn next(&mut self, cluster: &ClusterState) -> Option<(usize, f64)> {
        let Self { strategy, now, ref mut contenders, left, .. } = *self;
        if self.scores_are_final {
            // Nothing is available, so only the user who went last has a new score.
            contenders.first_mut()?.rescore(cluster, None, strategy, now);
            let lower = contenders[1..].partition_point(|other| other.score < contenders[0].score);
            contenders[..=lower].rotate_left(1);
        } else {
            // A resource that the cluster lacks altogether is never short.
            let [cpu, memory] = [(left.cpu, cluster.nodes.total.cpu), (left.memory, cluster.nodes.total.memory)]
                .map(|(left, total)| if total.value() > 0.0 { left.value() } else { f64::INFINITY });
            let available = (cpu > 0.0 && memory > 0.0).then_some([cpu, memory]);
            contenders.iter_mut().for_each(|contender| contender.rescore(cluster, available, strategy, now));
            sort_by_score(contenders);
            self.scores_are_final = available.is_none();
        }
        let first = contenders.first_mut()?;
        let (job, score) = (first.take_next(cluster)?, first.score);
        self.left = left - cluster.jobs[job].request();
        if first.next.is_none() {
            contenders.remove(0);
        }
        Some((job, score))
    }
}

pub fn pass(cluster: &mut ClusterState, strategy: Strategy, now: Time) {
    let running: usize = cluster.users.iter().map(|tenant| tenant.running.len()).sum();
    let only_one_waits = cluster.users.iter().map(|tenant| tenant.queue.all.len()).sum::<usize>() == running + 1;
    // The usual case on a cluster with room, in which the order cannot matter.
    if only_one_waits && let Some((job, placement)) = any_with_room(cluster) {
        cluster.commit(job, placement, Vec::new());
        return;
    }
    let mut dry_run = DryRun::new(cluster, strategy, now);
    let (mut order, mut unseen) = (Vec::new(), running);
    while unseen > 0
        && let Some((job, score)) = dry_run.next(cluster)
    {
        unseen -= usize::from(cluster.is_running(job));
        order.push((job, score));
    }
    place_in_order(cluster, &order);
    // The rest have nobody behind them to evict.
    while any_with_room(cluster).is_some()
        && let Some((job, placement)) =
            std::iter::from_fn(|| dry_run.next(cluster)).find_map(|(job, _)| Some((job, cluster.find_room(job)?)))
    {
        cluster.commit(job, placement, Vec::new());
    }
}

fn any_with_room(cluster: &ClusterState) -> Option<(usize, Placement)> {
    let mut samples = cluster.users.iter().flat_map(|tenant| tenant.queue.samples_after(Place::BEFORE_ALL));
    samples.find_map(|place| Some((place.job, cluster.find_room(place.job)?)))
}

/// `order` has every running job.
pub fn place_in_order(cluster: &mut ClusterState, order: &[(usize, f64)]) {
    // The places of the jobs that ran before the pass and still do. One that starts is ahead of all still to be tried.
    let mut evictable: Vec<usize> = (0..order.len()).filter(|&place| cluster.is_running(order[place].0)).collect();
    for (place, &(job, score)) in order.iter().enumerate() {
        if cluster.is_running(job) {
            continue;
        }
        let mut behind = evictable.iter().rev().take_while(|&&victim_place| victim_place > place);
        let mut lifted = Vec::new();
        let mut placement = cluster.find_room(job);
        for _ in 1..ATTEMPTS {
            let before = lifted.len();
            while placement.is_none()
                && (lifted.len() == before || !cluster.nodes.total_free.contains(cluster.jobs[job].request()))
                && let Some(&victim_place) = behind.next()
            {
                let (victim, victim_score) = order[victim_place];
                let reason =
                    Reason::Outranked { place: place + 1, score, victim_place: victim_place + 1, victim_score };
                lifted.push(cluster.lift(victim, reason));
            }
            if lifted.len() == before {
                break;
            }
            placement = cluster.find_room(job);
        }
        match placement {
            Some(placement) => evictable.truncate(evictable.len() - cluster.commit(job, placement, lifted).len()),
            None => cluster.put_back(lifted),
        }
    }
}
