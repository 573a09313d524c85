//! Storm's scheduler since 2.0: put all jobs in one order, and let each evict from the tail.
//!
//! A dry run makes the order, of running and waiting jobs alike. At each step every user's next job scores (request +
//! taken - guarantee) / available, in the worse of CPU and memory, and the lowest is next. Under `fifo`, a job that
//! scores zero or more ranks youngest first.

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
        if strategy == Strategy::Score && dry_run.scores_are_final {
            return place_with_tail(cluster, &order, &dry_run.contenders);
        }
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

/// A job with its place in the order of all jobs, and its score.
#[derive(Clone, Copy)]
struct Ranked {
    place: usize,
    job: usize,
    score: f64,
}

fn ranked(order: &[(usize, f64)]) -> impl Iterator<Item = Ranked> {
    order.iter().enumerate().map(|(place, &(job, score))| Ranked { place, job, score })
}

/// `order` has every running job.
pub fn place_in_order(cluster: &mut ClusterState, order: &[(usize, f64)]) {
    place_with_tail(cluster, order, &[]);
}

/// Once nothing is available, every score is the worst, so after `head` come the other jobs of each of `tail` in turn.
/// There a job that fails speaks for the later ones of its shape, which have fewer to evict.
fn place_with_tail(cluster: &mut ClusterState, head: &[(usize, f64)], tail: &[Contender]) {
    let rank = |cluster: &ClusterState, contender: &Contender, first: usize, place: Place| {
        let in_queue = cluster.users[contender.user].queue.all.partition_point(|other| *other < place);
        Some(Ranked { place: first + in_queue.checked_sub(contender.in_order)?, job: place.job, score: f64::MAX })
    };
    // The jobs that ran before the pass and still do. One that starts is ahead of all still to be tried.
    let mut evictable: Vec<Ranked> = ranked(head).filter(|ranked| cluster.is_running(ranked.job)).collect();
    let (mut firsts, mut first) = (Vec::new(), head.len());
    for contender in tail {
        let tenant = &cluster.users[contender.user];
        evictable.extend(tenant.running.iter().filter_map(|&place| rank(cluster, contender, first, place)));
        firsts.push(first);
        first += tenant.queue.all.len() - contender.in_order;
    }
    for ranked in ranked(head) {
        if !cluster.is_running(ranked.job) {
            try_to_place(cluster, &mut evictable, ranked);
        }
    }
    for (contender, first) in tail.iter().zip(firsts) {
        let all = &cluster.users[contender.user].queue.all;
        let mut tried = Some(contender.in_order.checked_sub(1).map_or(Place::BEFORE_ALL, |last| all[last]));
        while let Some(after) = tried {
            let mut samples: Vec<Place> = cluster.users[contender.user].queue.samples_after(after).collect();
            samples.sort_unstable();
            tried = samples.into_iter().find(|&place| {
                rank(cluster, contender, first, place)
                    .is_some_and(|ranked| try_to_place(cluster, &mut evictable, ranked))
            });
        }
    }
}

/// Evicts from the tail if it must. Answers whether the job started.
fn try_to_place(cluster: &mut ClusterState, evictable: &mut Vec<Ranked>, Ranked { place, job, score }: Ranked) -> bool {
    let mut behind = evictable.iter().rev().take_while(|victim| victim.place > place).fuse();
    let mut lifted = Vec::new();
    let mut placement = cluster.find_room(job);
    for _ in 1..ATTEMPTS {
        let before = lifted.len();
        while placement.is_none()
            && (lifted.len() == before || !cluster.nodes.total_free.contains(cluster.jobs[job].request()))
            && let Some(victim) = behind.next()
        {
            let (victim_place, victim_score) = (victim.place + 1, victim.score);
            lifted.push(
                cluster.lift(victim.job, Reason::Outranked { place: place + 1, score, victim_place, victim_score }),
            );
        }
        if lifted.len() == before {
            break;
        }
        placement = cluster.find_room(job);
    }
    let Some(placement) = placement else {
        cluster.put_back(lifted);
        return false;
    };
    evictable.truncate(evictable.len() - cluster.commit(job, placement, lifted).len());
    true
}
