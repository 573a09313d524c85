//! The controller's state, and what it does at each instant of the event loop.

mod attempts;
mod past;

use std::collections::{BTreeMap, BTreeSet};

use self::attempts::Running;
use super::machine::Machine;
use super::model::Model;
use super::pass::Pass;
use super::power::Power;
use super::priority::Priorities;
use super::queue::Queue;
use super::schedule::Schedule;
use super::timers::{Beat, Due, Timers};
use super::{backfill, main_loop};
use crate::engine::model::random::Draw;
use crate::engine::model::twin::Cause;
use crate::engine::model::{Span, Time};
use crate::engine::sched::event_loop::{self, Result, Scheduler};

/// With more kinds of job than this waiting, what they wait for is only looked at now and then.
const FEW_KINDS: usize = 16;
const BETWEEN_LOOKS: Span = Span::secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The twin decides.
    Free,
    /// Jobs start when and where they really did. At each such start the twin says what it would have started.
    Audit,
    /// Jobs start as they really did, and the priorities of this instant are kept.
    Snapshot(Time),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    GivenUsage,
    /// The warm-up is over.
    Freedom,
    OutageBegins(usize),
    OutageEnds(usize),
    /// The job, and when it was requeued.
    Requeue(usize, Time),
    Cancel(usize),
    RealStart(usize),
    Snapshot,
}

struct Controller<'r, 'a> {
    model: &'a Model,
    mode: Mode,
    /// Until then, jobs start only as they really did.
    held_until: Time,
    machine: Machine<'a>,
    queue: Queue<'a>,
    priorities: Priorities<'a>,
    power: Power<'a>,
    timers: Timers<'a>,
    periods: Beat,
    next_period: Option<Time>,
    next_look: Time,
    agenda: BTreeSet<(Time, Change)>,
    /// The real starts and the snapshot of this instant, which come after its arrivals.
    real_starts: Vec<usize>,
    wants_snapshot: bool,
    running: BTreeMap<usize, Running>,
    /// When each running job's nodes are released.
    releases: BTreeSet<(Time, usize)>,
    end_delays: Draw,
    schedule: &'r mut Schedule,
    progress: &'r dyn Fn(),
}

/// `progress` is called once for each job.
pub fn run(model: &Model, mode: Mode, seed: u64, progress: &dyn Fn()) -> Result<Schedule> {
    let mut arrivals: Vec<(Time, usize)> = model.jobs.iter().map(|job| job.eligible).zip(0..).collect();
    arrivals.sort_unstable();
    let (config, conditions) = (&model.config, &model.conditions);
    let start = arrivals.first().map_or(Time::ZERO, |&(first, _)| first);
    let mut agenda = BTreeSet::new();
    if config.accounts.associations.iter().any(|association| association.usage.is_some()) {
        agenda.insert((conditions.from.unwrap_or(start).max(start), Change::GivenUsage));
    }
    agenda.extend(conditions.from.map(|from| (from.max(start), Change::Freedom)));
    for (index, outage) in conditions.outages.iter().enumerate() {
        agenda.extend([(outage.time.start, Change::OutageBegins(index)), (outage.time.end, Change::OutageEnds(index))]);
    }
    if let Mode::Snapshot(at) = mode {
        agenda.insert((at, Change::Snapshot));
    }
    let start = agenda.first().map_or(start, |&(first, _)| first.min(start));
    let (periods, mut schedule) = (Beat::new(seed, "priorities", config.priority.period), Schedule::default());
    let mut controller = Controller {
        model,
        mode,
        held_until: if mode == Mode::Free { conditions.from.unwrap_or(start) } else { Time::NEVER },
        machine: Machine::new(model),
        queue: Queue::new(model),
        priorities: Priorities::new(model, periods.at_or_before(start)),
        power: Power::new(model, start),
        timers: Timers::new(&config.loops, seed, start),
        periods,
        next_period: None,
        next_look: start,
        agenda,
        real_starts: Vec::new(),
        wants_snapshot: false,
        running: BTreeMap::new(),
        releases: BTreeSet::new(),
        end_delays: Draw::new(seed, "end delay"),
        schedule: &mut schedule,
        progress,
    };
    event_loop::run(&mut controller, arrivals)?;
    let Controller { queue, power, .. } = controller;
    for (cause, seconds) in queue.waited {
        *schedule.waited.entry(cause).or_default() += seconds;
    }
    Ok(Schedule { lives: power.lives, ..schedule })
}

impl<'a> Controller<'_, 'a> {
    fn compute_priorities(&mut self, now: Time) {
        self.machine.age(now);
        self.priorities.compute(now, self.running.iter().map(|(&job, running)| (job, running.start, running.end)));
    }

    /// The periods are not played while the cluster is empty, so the last of them is made up for.
    fn keep_periods(&mut self, now: Time) {
        if self.next_period.is_none() {
            self.compute_priorities(self.periods.at_or_before(now).max(self.priorities.computed));
            self.priorities.fair_share.rank();
            self.next_period = Some(self.periods.after(now));
        }
    }

    fn enqueue(&mut self, job: usize, submit: Time, now: Time) {
        self.keep_periods(now);
        self.queue.push(job, submit, now, || self.machine.cause_of_wait(self.model.kind_of[job]));
        self.timers.ask_for_pass(now);
    }

    /// The job was accepted, and is now gone for good.
    fn leave(&mut self, job: usize) {
        self.machine.counters.count_submitted(&self.model.kind(job).rules, -1);
        (self.progress)();
    }

    fn fail(&mut self, job: usize, now: Time, cause: &str) {
        if self.model.counts(job) {
            self.schedule.failures.push((job, now, cause.into()));
        }
    }

    fn add_wait(&mut self, job: usize, cause: Cause, length: Span) {
        if self.model.counts(job) && length > Span::ZERO {
            *self.schedule.waited.entry(cause).or_default() += length.seconds();
        }
    }

    /// The jobs that the loops give nodes to.
    fn decide(&mut self, now: Time, due: Due) -> Vec<usize> {
        let Self { model, ref queue, ref priorities, ref mut machine, .. } = *self;
        let mut pass = Pass { model, queue, priorities, machine, now, placed: Vec::new() };
        if due.quick || due.full {
            main_loop::run(&mut pass, due.full);
        }
        if due.backfill {
            backfill::run(&mut pass);
        }
        pass.placed
    }

    fn apply(&mut self, change: Change, now: Time) {
        match change {
            Change::GivenUsage => {
                self.keep_periods(now);
                self.compute_priorities(now);
                self.priorities.fair_share.take_given_usage();
                self.priorities.fair_share.rank();
            }
            Change::Freedom => self.timers.pass_at_once(now),
            Change::OutageBegins(outage) => self.begin_outage(outage, now),
            Change::OutageEnds(outage) => {
                let nodes = &self.model.conditions.outages[outage].nodes;
                nodes.iter().for_each(|&node| self.power.change_outage(node, false, &mut self.machine));
                self.timers.ask_for_pass(now);
            }
            Change::Requeue(job, submit) => self.enqueue(job, submit, now),
            Change::Cancel(job) if self.queue.remove(job, now) => {
                self.leave(job);
                self.timers.touch(now);
            }
            Change::Cancel(_) => {}
            Change::RealStart(job) => self.real_starts.push(job),
            Change::Snapshot => self.wants_snapshot = true,
        }
    }

    /// With nothing running and nothing to come but arrivals, a job that even a full pass leaves would wait forever.
    fn end_deadlock(&mut self, now: Time) -> Result {
        if self.mode == Mode::Free {
            let placed = self.decide(now, Due { quick: true, full: true, backfill: false });
            if !placed.is_empty() {
                return placed.into_iter().try_for_each(|job| self.start(job, now));
            }
        }
        for job in Vec::from_iter(self.queue.jobs().map(|pending| pending.job)) {
            self.queue.remove(job, now);
            self.fail(job, now, "it could not start even on the empty cluster");
            self.leave(job);
        }
        Ok(())
    }
}

impl Scheduler for &mut Controller<'_, '_> {
    type Job = (Time, usize);

    fn next_end(&self) -> Option<Time> {
        self.releases.first().map(|&(at, _)| at)
    }

    fn next_timer(&self) -> Option<Time> {
        let change = self.agenda.first().map(|&(at, _)| at);
        [change, self.next_period, self.timers.next(), self.power.next_timer()].into_iter().flatten().min()
    }

    fn end_attempts(&mut self, now: Time) -> Result {
        while let Some(&(_, job)) = self.releases.first().filter(|(at, _)| *at <= now) {
            self.finish(job, now);
        }
        Ok(())
    }

    fn expire_timer(&mut self, now: Time) -> Result {
        if self.next_period == Some(now) {
            self.compute_priorities(now);
            let is_idle = self.running.is_empty();
            let has_change = !self.agenda.is_empty() || !self.real_starts.is_empty() || self.wants_snapshot;
            let is_at_rest = self.timers.next().is_none() && self.power.next_timer().is_none() && !has_change;
            if is_idle && !self.queue.is_empty() && is_at_rest {
                self.end_deadlock(now)?;
            }
            self.next_period = (!self.running.is_empty() || !self.queue.is_empty()).then(|| self.periods.after(now));
            if !self.queue.is_empty() && (!is_idle || has_change) {
                self.timers.touch(now);
            }
        }
        while self.agenda.first().is_some_and(|(at, _)| *at <= now)
            && let Some((_, change)) = self.agenda.pop_first()
        {
            self.apply(change, now);
        }
        let controller = &mut **self;
        if controller.power.expire(now, &mut controller.machine) {
            controller.timers.ask_for_pass(now);
        }
        controller.timers.expire(now, !controller.queue.is_empty());
        Ok(())
    }

    fn arrive(&mut self, now: Time, (_, index): Self::Job) -> Result {
        let (job, kind) = (&self.model.jobs[index], self.model.kind(index));
        let real_start = job.real_start().filter(|start| *start < self.held_until);
        let was_accepted = job.real_start().is_some() && !self.model.conditions.refuses_real_jobs;
        let refusal = match &kind.misfit {
            _ if real_start.is_some() => None,
            Some(cause) => Some(cause.as_str()),
            _ if self.mode != Mode::Free => (!job.never_ran()).then_some("its real start is unknown"),
            _ if was_accepted || self.machine.counters.has_room_to_submit(&kind.rules) => None,
            _ => Some("it was refused, as its user, account or QOS had as many jobs submitted as is allowed"),
        };
        if let Some(cause) = refusal {
            self.fail(index, now, cause);
            (self.progress)();
            return Ok(());
        }
        self.machine.counters.count_submitted(&kind.rules, 1);
        self.enqueue(index, job.submit, now);
        self.expect_past(index, real_start, now);
        Ok(())
    }

    fn pass(&mut self, now: Time) -> Result {
        let due = std::mem::take(&mut self.timers.due);
        self.follow_past(now)?;
        if self.queue.is_empty() || self.mode != Mode::Free {
            return Ok(());
        }
        if now >= self.held_until {
            self.decide(now, due).into_iter().try_for_each(|job| self.start(job, now))?;
        }
        let controller = &mut **self;
        if due.full || now >= controller.next_look || controller.queue.kinds().len() <= FEW_KINDS {
            controller.queue.explain(now, |kind| controller.machine.cause_of_wait(kind));
            controller.next_look = now + BETWEEN_LOOKS;
        }
        Ok(())
    }
}
