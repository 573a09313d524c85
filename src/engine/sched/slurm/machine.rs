//! What running jobs hold, and where and when another would fit.

use rustc_hash::FxHashMap;

use super::config::Version;
use super::limits::Counters;
use super::model::Model;
use super::need::{Need, Placement, Room};
use super::node_set::NodeSet;
use super::placement::{self, Offer};
use crate::engine::model::twin::Cause;
use crate::engine::model::{Span, Time};

/// Ranks a node that must boot after every node that runs.
const ASLEEP: u64 = 1 << 40;
/// Backfill looks ahead over running jobs in batches, the first of which spans this long.
const FIRST_BATCH: Span = Span::secs(30);

/// What a job holds of one node, until its time limit.
struct Release {
    until: Time,
    job: u32,
    node: u32,
    held: Room,
}

pub struct Machine<'a> {
    model: &'a Model,
    pub rooms: Vec<Room>,
    /// Neither down nor powering down.
    pub up: NodeSet,
    pub asleep: NodeSet,
    /// Those with a free CPU.
    pub open: NodeSet,
    pub counters: Counters,
    /// In order of time and job.
    releases: Vec<Release>,
    holdings: FxHashMap<usize, (Time, Placement)>,
    /// The rooms during a look-ahead, kept to spare an allocation.
    future: Vec<Room>,
}

impl<'a> Machine<'a> {
    pub fn new(model: &'a Model) -> Self {
        let nodes = &model.config.nodes;
        let those = |holds: &dyn Fn(usize) -> bool| NodeSet::of(nodes.len(), (0..nodes.len()).filter(|it| holds(*it)));
        Self {
            model,
            rooms: model.empty.clone(),
            up: those(&|node| !nodes[node].is_down),
            asleep: those(&|node| nodes[node].is_cloud),
            open: those(&|_| true),
            counters: model.counters.clone(),
            releases: Vec::new(),
            holdings: FxHashMap::default(),
            future: Vec::new(),
        }
    }

    pub fn placement(&self, job: usize) -> Option<&Placement> {
        self.holdings.get(&job).map(|(_, placement)| placement)
    }

    /// In order, each once.
    pub fn jobs_on(&self, nodes: &NodeSet) -> Vec<usize> {
        let mut jobs =
            Vec::from_iter(self.releases.iter().filter(|it| nodes.has(it.node as usize)).map(|it| it.job as usize));
        jobs.dedup();
        jobs
    }

    /// Answers how many CPUs the job then holds.
    pub fn take(&mut self, job: usize, placement: Placement, start: Time) -> u32 {
        let kind = self.model.kind(job);
        let (need, until) = (&kind.need, start + kind.limit);
        let releases = placement.iter().map(|&(node, cpus)| {
            let size = &self.model.config.nodes[node];
            let rounded = if need.is_whole { size.cpus } else { (cpus as u32).next_multiple_of(size.grain) };
            let memory = need.memory_per_node + need.memory_per_cpu * i64::from(cpus);
            let held = Room { cpus: rounded as i32, jobs: 0, memory, gres: need.gres };
            Release { until, job: job as u32, node: node as u32, held }
        });
        let place = self.releases.partition_point(|other| (other.until, other.job as usize) < (until, job));
        self.releases.splice(place..place, releases);
        let mut cpus = 0;
        for Release { node, held, .. } in &self.releases[place..place + placement.len()] {
            let room = &mut self.rooms[*node as usize];
            room.change(held, -1);
            self.open.set(*node as usize, room.cpus > 0);
            cpus += held.cpus as u32;
        }
        self.counters.count_running(&kind.rules, &placement, &(start..until), 1);
        self.holdings.insert(job, (until, placement));
        cpus
    }

    pub fn give_back(&mut self, job: usize) -> Placement {
        let Some((until, placement)) = self.holdings.remove(&job) else { return Placement::new() };
        let place = self.releases.partition_point(|other| (other.until, other.job as usize) < (until, job));
        for Release { node, held, .. } in self.releases.drain(place..place + placement.len()) {
            let room = &mut self.rooms[node as usize];
            room.change(&held, 1);
            self.open.set(node as usize, room.cpus > 0);
        }
        let kind = self.model.kind(job);
        self.counters.count_running(&kind.rules, &placement, &(until - kind.limit..until), -1);
        placement
    }

    /// Takes the time that jobs have run off the limits on minutes.
    pub fn age(&mut self, now: Time) {
        let running = self.holdings.iter().map(|(&job, &(until, _))| (self.model.kind(job), until));
        self.counters.age(now, running.map(|(kind, until)| (&kind.rules[..], until - kind.limit..until)));
    }

    fn choose(&self, need: &Need, rooms: &[Room], nodes: impl Iterator<Item = usize>) -> Option<Placement> {
        let offer = |node: usize| {
            let cpus = Some(need.offer(&rooms[node])).filter(|cpus| *cpus > 0)?;
            let weight = u64::from(self.model.config.nodes[node].weight) + ASLEEP * u64::from(self.asleep.has(node));
            Some(Offer { node, cpus, weight })
        };
        placement::choose(&self.model.config, need, &Vec::from_iter(nodes.filter_map(offer)))
    }

    /// Where the job would go at once. `among` are eligible for it.
    pub fn place(&self, need: &Need, among: &NodeSet) -> Option<Placement> {
        self.choose(need, &self.rooms, among.and(&self.open))
    }

    /// When and where a job that does not fit now would, if running jobs ended at their limits. As in Slurm's
    /// `_will_run_test`, they are taken away in ever longer batches, so the answer may be later than it could be.
    /// The search is given up once the answer would be after `latest`.
    pub fn place_later(&mut self, need: &Need, among: &NodeSet, now: Time, latest: Time) -> Option<(Time, Placement)> {
        let step = self.model.config.loops.backfill.as_ref().and_then(|backfill| backfill.window_step);
        let grow = |window: Span| window + step.unwrap_or(window);
        let shares_one_start = self.model.config.version >= Version(20, 2);
        self.future.clone_from(&self.rooms);
        let offers = among.and(&self.open).map(|node| need.offer(&self.rooms[node])).filter(|cpus| *cpus > 0);
        let (mut nodes, mut cpus) = offers.fold((0, 0), |(nodes, cpus), offer| (nodes + 1, cpus + i64::from(offer)));
        let (mut window, mut batch_start) = (FIRST_BATCH, None);
        let mut pending = None;
        for (index, release) in self.releases.iter().enumerate() {
            let is_in_the_way = among.has(release.node as usize);
            if release.until > latest && (is_in_the_way || pending.is_none()) {
                return None;
            } else if is_in_the_way {
                let room = &mut self.future[release.node as usize];
                let before = need.offer(room);
                room.change(&release.held, 1);
                let after = need.offer(room);
                (nodes, cpus) = (nodes + usize::from(before == 0 && after > 0), cpus + i64::from(after - before));
                pending = Some(release);
            }
            let next = self.releases.get(index + 1);
            let Some(last) = pending else { continue };
            let start = *batch_start.get_or_insert_with(|| {
                if shares_one_start {
                    last.until + Span(window.0 - last.until.0.rem_euclid(window.0))
                } else {
                    last.until
                }
            });
            // Slurm looks at the next job only after one that it took away, and then goes on to one that is in the way.
            if next
                .is_some_and(|next| next.job == release.job || last.job != release.job || next.until <= start + window)
            {
                continue;
            }
            if need.could_do_with(nodes, cpus)
                && let Some(placement) = self.choose(need, &self.future, among.iter())
            {
                return Some((last.until.max(now + Span::secs(1)), placement));
            }
            (pending, window) = (None, grow(window));
            if !shares_one_start {
                batch_start = None;
            }
            while shares_one_start && next.is_some_and(|next| next.until > start + window) {
                window = grow(window);
            }
        }
        None
    }

    /// What a job of this kind that is left waiting lacks.
    pub fn cause_of_wait(&self, kind: usize) -> Cause {
        let kind = &self.model.kinds[kind];
        let fits = |need: &Need| {
            let usable = kind.need.eligible.and(&self.open).filter(|&node| self.up.has(node));
            need.could_fit(usable.map(|node| &self.rooms[node]))
        };
        if !self.counters.allow(&kind.rules, kind.limit) || !self.counters.allow_nodes(&kind.rules, None) {
            return Cause::Limit;
        }
        let without_gres = Need { eligible: NodeSet::default(), gres: Default::default(), ..kind.need };
        if !fits(&Need { eligible: NodeSet::default(), memory_per_cpu: 0, memory_per_node: 0, ..without_gres }) {
            Cause::Cores
        } else if !fits(&without_gres) {
            Cause::Memory
        } else if !fits(&kind.need) {
            Cause::Gpus
        } else {
            Cause::Priority
        }
    }
}
