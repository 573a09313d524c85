//! Turns what a controller sees into what it does. It keeps nothing that it cannot lose: a new one adopts whichever
//! workers are alive, and so replaces the dead exactly once.

use std::hint::select_unpredictable;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::kubernetes::scaler::Stored;
use super::policy::{Decision, Policy, Situation, Wake, Worker};
use crate::engine::model::event::EndCause;
use crate::engine::model::scaling::{Decided, Limit, Restraint};
use crate::engine::model::{Span, Time, WorkerId};

/// Launches may fail this often in a row before the controller starts to wait between them.
const FREE_FAILURES: u32 = 2;
const LONGEST_BACKOFF: Span = Span::secs(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ScaleIn {
    /// Workers finish their jobs first, and idle ones are chosen first.
    #[default]
    Drain,
    /// The newest workers are ended at once, busy or not.
    Kill,
}

/// All spans are in workload time.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub interval: Span,
    pub max_nodes: u32,
    pub slots: u32,
    pub scale_in: ScaleIn,
    /// Whether the queue forgets a job as it starts.
    pub acknowledges_early: bool,
    pub ready_timeout: Span,
    pub missing_after: Span,
}

/// A living machine.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub id: WorkerId,
    /// Its worker's latest heartbeat.
    pub heard: Option<Time>,
    pub busy: u32,
    pub draining: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Observation {
    pub waiting: u64,
    pub running: u64,
    /// Oldest first.
    pub workers: Vec<Sighting>,
    /// The size that `reconfigure-n` asked for.
    pub target: Option<u32>,
    /// Whether the load cannot be read. `waiting` and `running` then mean nothing.
    pub is_blind: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Launch(u32),
    Drain(WorkerId),
    Terminate(WorkerId, EndCause),
}

struct Memory {
    id: WorkerId,
    first_seen: Time,
    ready_since: Option<Time>,
    idle_since: Time,
    /// Kept because a queue forgets a worker whose lease has run out. It means nothing until the worker is ready.
    heard: Time,
    leaving: bool,
}

pub struct Controller {
    rules: Rules,
    policy: Box<dyn Policy>,
    seed: u64,
    /// In the order of the latest observation.
    workers: Vec<Memory>,
    failures: u32,
    no_launch_before: Time,
    first_tick: Option<Time>,
    last_tick: Option<Time>,
    wake: Wake,
    /// What has held the pool since the latest decision.
    held_by: Option<Limit>,
    decided: Option<Decided>,
    /// The size that the latest decision came to.
    size: Option<u32>,
}

impl Controller {
    /// `stored` is what an earlier controller of the run left.
    pub fn new(rules: Rules, mut policy: Box<dyn Policy>, seed: u64, stored: Option<Stored>) -> Self {
        stored.into_iter().for_each(|stored| policy.restore(stored));
        let long_ago = Time(i64::MIN);
        Self {
            rules,
            policy,
            seed,
            workers: Vec::new(),
            failures: 0,
            no_launch_before: long_ago,
            first_tick: None,
            last_tick: None,
            wake: Wake { at: long_ago, on_load: false },
            held_by: None,
            decided: None,
            size: None,
        }
    }

    /// Call every `interval`. Machines launched for one step's orders must be in the next step's observation.
    pub fn step(&mut self, now: Time, seen: &Observation) -> Vec<Order> {
        self.align(now, seen);
        let (mut orders, mut workers) = (Vec::new(), Vec::with_capacity(seen.workers.len()));
        let (mut next_timeout, mut draining) = (Time::NEVER, 0);
        for (worker, memory) in seen.workers.iter().zip(&mut self.workers) {
            if let Some(heard) = worker.heard {
                memory.heard = heard;
                memory.ready_since.get_or_insert(now);
            }
            // A branch on whether it is busy would be mispredicted so often as to double the cost of a tick.
            let is_idle = memory.ready_since.is_some() & (worker.busy == 0);
            let idle_since = select_unpredictable(is_idle, memory.idle_since.min(now), Time::NEVER);
            memory.idle_since = idle_since;
            memory.leaving |= worker.draining;
            if worker.heard != Some(now) {
                let (limit, cause) = memory.patience(&self.rules);
                if now > limit {
                    orders.push(Order::Terminate(worker.id.clone(), cause));
                    continue;
                }
                next_timeout = next_timeout.min(limit);
            }
            if !memory.leaving {
                let Memory { first_seen, ready_since, .. } = *memory;
                workers.push(Worker { id: &worker.id, busy: worker.busy, first_seen, ready_since, idle_since });
            } else if memory.ready_since.is_some() {
                draining += 1;
            }
        }
        let started = || seen.workers.iter().map(|worker| u64::from(worker.busy.min(self.rules.slots))).sum();
        let acknowledged = if self.rules.acknowledges_early { started() } else { 0 };
        let situation = Situation {
            now,
            started: *self.first_tick.get_or_insert(now),
            previous: self.last_tick.replace(now),
            interval: self.rules.interval,
            waiting: seen.waiting,
            running: seen.running,
            acknowledged,
            slots: self.rules.slots,
            workers: &workers,
            draining,
            target: seen.target,
            seed: self.seed,
        };
        let decides = self.policy.set_blind(seen.is_blind) || !seen.is_blind;
        let (decision, wake) = match decides {
            true => self.policy.decide(&situation),
            false => (Decision::Size(self.size.unwrap_or(situation.size())), Wake { at: Time::NEVER, on_load: false }),
        };
        let (wanted, surplus) = match decision {
            Decision::Size(size) => (size.saturating_sub(workers.len() as u32), self.surplus(&workers, size)),
            Decision::Change { launch, remove } => (launch, remove),
        };
        let (given_up, removed) = (orders.len() as u32, surplus.len() as u32);
        self.size = Some((workers.len() as u32).saturating_add(wanted).saturating_sub(surplus.len() as u32));
        if !surplus.is_empty() {
            self.dismiss(&surplus.into_iter().collect(), &mut orders);
        }
        // Draining and doomed machines still cost money, so they count against the cap.
        let count = wanted.min(self.rules.max_nodes.saturating_sub(seen.workers.len() as u32));
        let launched = if now >= self.no_launch_before { count } else { 0 };
        if launched > 0 {
            orders.push(Order::Launch(launched));
        }

        let asked = situation.size().saturating_add(wanted).saturating_sub(removed);
        let restraint = match decides {
            true => self.policy.restraint(&situation),
            false => Some(Restraint { wanted: asked, limit: Limit::NoMetrics }),
        };
        let own_limit = if launched < count { Limit::Backoff } else { Limit::MaxNodes };
        let restraint = match launched < wanted {
            true => Some(Restraint { wanted: restraint.map_or(asked, |it| it.wanted.max(asked)), limit: own_limit }),
            false => restraint,
        };
        // An idle pool is at its minimum between any two jobs, which is no news.
        let limit = restraint.map(|restraint| restraint.limit);
        let held_by = limit.filter(|&limit| limit != Limit::Minimum);
        let is_news = std::mem::replace(&mut self.held_by, held_by) != held_by || !orders.is_empty();
        self.decided = is_news.then(|| {
            let ready = workers.iter().filter(|worker| worker.ready_since.is_some()).count() as u32;
            let (waiting, running, booting) = (seen.waiting, seen.running, situation.size() - ready);
            let wanted = restraint.map_or(asked, |restraint| restraint.wanted);
            Decided { waiting, running, ready, booting, wanted, launched, removed, given_up, limit }
        });

        let retry = if count > 0 { self.no_launch_before } else { Time::NEVER };
        let at = if is_news { now } else { wake.at.min(next_timeout).min(retry) };
        self.wake = Wake { at, ..wake };
        orders
    }

    /// What the last step decided, if it gave orders or met another limit.
    pub fn decided(&self) -> Option<Decided> {
        self.decided
    }

    /// Which ticks can change anything. It takes a worker that was heard at the instant of the last step to stay in
    /// touch: one that falls silent is a change to the workers.
    pub fn wake(&self) -> Wake {
        self.wake
    }

    /// Call before a step that follows ticks which `wake` did not ask for, with the time of the last of them.
    pub fn skipped_until(&mut self, tick: Time) {
        self.last_tick = self.last_tick.map(|_| tick);
    }

    /// What outlives this controller, if it dies after its latest tick.
    pub fn stored(&self) -> Option<Stored> {
        self.policy.stored(self.last_tick?)
    }

    /// What went wrong in the policy during the last step.
    pub fn take_notice(&mut self) -> Option<String> {
        self.policy.take_notice()
    }

    /// Call when the pool granted fewer machines than were ordered.
    pub fn launch_fell_short(&mut self, now: Time) {
        self.failures = self.failures.saturating_add(1);
        if let Some(doublings @ 1..) = self.failures.checked_sub(FREE_FAILURES) {
            self.no_launch_before =
                now + self.rules.interval.times(2_f64.powi(doublings.min(30) as i32)).min(LONGEST_BACKOFF);
        }
    }

    /// Gives `workers` an entry for each machine in `seen`, and counts the launches that succeeded or failed.
    fn align(&mut self, now: Time, seen: &Observation) {
        let is_unchanged = self.workers.len() == seen.workers.len()
            && self.workers.iter().zip(&seen.workers).all(|(memory, worker)| is_same(&memory.id, &worker.id));
        if is_unchanged && self.failures == 0 {
            return;
        }
        let mut expected = seen.workers.iter().peekable();
        let is_out_of_line = |memory: &mut Memory| expected.next_if(|worker| is_same(&worker.id, &memory.id)).is_none();
        let mut others: FxHashMap<WorkerId, Memory> =
            self.workers.extract_if(.., is_out_of_line).map(|memory| (memory.id.clone(), memory)).collect();
        self.workers.extend(expected.map(|worker| {
            let fresh = || Memory {
                id: worker.id.clone(),
                first_seen: now,
                ready_since: None,
                idle_since: Time::NEVER,
                heard: now,
                leaving: false,
            };
            others.remove(&worker.id).unwrap_or_else(fresh)
        }));
        let came_up = |(memory, worker): (&Memory, &Sighting)| memory.ready_since.is_none() && worker.heard.is_some();
        if self.failures > 0 && self.workers.iter().zip(&seen.workers).any(came_up) {
            self.failures = 0;
        }
        if others.values().any(|gone| gone.ready_since.is_none() && !gone.leaving) {
            self.launch_fell_short(now);
        }
    }

    fn surplus(&self, workers: &[Worker<'_>], size: u32) -> Vec<WorkerId> {
        let excess = workers.len().saturating_sub(size as usize);
        if excess == 0 {
            return Vec::new();
        }
        let mut newest_first: Vec<&Worker<'_>> = workers.iter().rev().collect();
        if self.rules.scale_in == ScaleIn::Drain {
            newest_first.sort_by_key(|worker| (worker.ready_since.is_some(), worker.busy));
        }
        newest_first[..excess].iter().map(|worker| worker.id.clone()).collect()
    }

    fn dismiss(&mut self, surplus: &FxHashSet<WorkerId>, orders: &mut Vec<Order>) {
        for memory in self.workers.iter_mut().filter(|memory| surplus.contains(&memory.id)) {
            memory.leaving = true;
            orders.push(match self.rules.scale_in {
                ScaleIn::Drain if memory.ready_since.is_some() => Order::Drain(memory.id.clone()),
                _ => Order::Terminate(memory.id.clone(), EndCause::ScaledIn),
            });
        }
    }
}

/// Equality, which is quick for copies of one id.
pub fn is_same(a: &WorkerId, b: &WorkerId) -> bool {
    std::ptr::addr_eq(a.as_str(), b.as_str()) || a == b
}

impl Memory {
    /// Until when the worker may stay silent, and what is then wrong with it. Timers run from when this controller
    /// first saw it, so an outage condemns nobody.
    fn patience(&self, rules: &Rules) -> (Time, EndCause) {
        match self.ready_since {
            None => (self.first_seen + rules.ready_timeout, EndCause::LaunchFailed),
            Some(ready) => (self.heard.max(ready) + rules.missing_after, EndCause::Unresponsive),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::control::policy::PolicyPlan;

    fn controller(scale_in: ScaleIn) -> Controller {
        let (interval, ready_timeout, missing_after) = (Span::secs(1), Span::secs(300), Span::secs(120));
        let rules = Rules {
            interval,
            max_nodes: 5,
            slots: 1,
            scale_in,
            acknowledges_early: false,
            ready_timeout,
            missing_after,
        };
        Controller::new(rules, PolicyPlan::default().start().unwrap(), 0, None)
    }

    fn at(second: i64) -> Time {
        Time::ZERO + Span::secs(second)
    }

    fn seen(target: u32, workers: &[(&str, Option<i64>, u32)]) -> Observation {
        let workers = workers.iter().map(|&(id, heard, busy)| Sighting {
            id: WorkerId::new(id),
            heard: heard.map(at),
            busy,
            draining: false,
        });
        Observation { workers: workers.collect(), target: Some(target), ..Observation::default() }
    }

    #[test]
    fn a_new_controller_adopts_the_living_and_replaces_the_dead_once() {
        let mut controller = controller(ScaleIn::Drain);
        assert_eq!(controller.step(at(900), &seen(3, &[("a", Some(0), 1), ("b", None, 0)])), [Order::Launch(1)]);
        assert_eq!(controller.step(at(901), &seen(3, &[("a", Some(0), 1), ("b", None, 0), ("c", None, 0)])), []);
    }

    #[test]
    fn silent_workers_are_replaced() {
        let mut controller = controller(ScaleIn::Drain);
        let pool = seen(2, &[("a", Some(0), 1), ("b", None, 0)]);
        assert_eq!(controller.step(at(0), &pool), []);
        assert_eq!(controller.step(at(120), &pool), []);
        let unresponsive = Order::Terminate(WorkerId::new("a"), EndCause::Unresponsive);
        assert_eq!(controller.step(at(121), &pool), [unresponsive, Order::Launch(1)]);
        assert!(
            controller.step(at(301), &pool).contains(&Order::Terminate(WorkerId::new("b"), EndCause::LaunchFailed))
        );
    }

    #[test]
    fn a_worker_that_the_queue_forgot_is_timed_from_its_last_heartbeat() {
        let mut controller = controller(ScaleIn::Drain);
        for second in [0, 500] {
            controller.step(at(second), &seen(1, &[("a", Some(second), 1)]));
        }
        assert_eq!(controller.step(at(620), &seen(1, &[("a", None, 0)])), []);
        assert_eq!(controller.step(at(621), &seen(1, &[("a", None, 0)])).len(), 2);
    }

    #[test]
    fn workers_are_remembered_in_whatever_order_they_are_listed() {
        let mut controller = controller(ScaleIn::Drain);
        controller.step(at(0), &seen(3, &[("a", None, 0), ("b", None, 0), ("c", None, 0)]));
        let orders = controller.step(at(301), &seen(1, &[("d", None, 0), ("c", None, 0), ("a", None, 0)]));
        assert_eq!(orders, ["c", "a"].map(|id| Order::Terminate(WorkerId::new(id), EndCause::LaunchFailed)));
    }

    #[test]
    fn draining_spares_busy_workers_and_killing_does_not() {
        let pool = seen(1, &[("a", Some(0), 0), ("b", Some(0), 1)]);
        assert_eq!(controller(ScaleIn::Drain).step(at(0), &pool), [Order::Drain(WorkerId::new("a"))]);
        assert_eq!(
            controller(ScaleIn::Kill).step(at(0), &pool),
            [Order::Terminate(WorkerId::new("b"), EndCause::ScaledIn)]
        );
    }

    #[test]
    fn the_cap_counts_draining_workers() {
        let mut pool = seen(9, &[("a", Some(0), 1), ("b", Some(0), 1)]);
        pool.workers[0].draining = true;
        assert_eq!(controller(ScaleIn::Drain).step(at(0), &pool), [Order::Launch(3)]);
    }

    #[test]
    fn failed_launches_are_retried_ever_more_slowly() {
        let mut controller = controller(ScaleIn::Drain);
        let mut tries = Vec::new();
        for second in 0..200 {
            if !controller.step(at(second), &seen(1, &[])).is_empty() {
                controller.launch_fell_short(at(second));
                tries.push(second);
            }
        }
        assert_eq!(tries, [0, 1, 2, 4, 8, 16, 32, 64, 124, 184]);
    }
}
