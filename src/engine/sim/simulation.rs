//! The simulation's state and its loop.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use anyhow::{Result, ensure};

use super::agenda::{Agenda, Delay, Happening};
use super::backlog::Backlog;
use super::fleet::{Fleet, Network};
use super::scenario::{Delays, Scenario};
use super::supervisor::Supervisor;
use crate::engine::control::controller::Rules;
use crate::engine::control::kubernetes::scaler::Stored;
use crate::engine::control::timeline::Timeline;
use crate::engine::model::delivery::SWEEP_PERIOD;
use crate::engine::model::delivery::{Comeback, Reasons};
use crate::engine::model::event::{EndCause, Ending, Event, EventSink};
use crate::engine::model::{Span, Time};

/// A run may launch this many workers more than it has jobs. One that needs more is in a loop.
const SPARE_LAUNCHES: u64 = 1_000_000;
/// The pool has this many times its `ready_timeout` to reach its initial size.
const WARM_UP_TIMEOUTS: f64 = 10.0;

/// Its clock starts with the first controller. Events are recorded relative to second 0, which comes later.
pub struct Simulation<'a, S> {
    pub(super) scenario: &'a Scenario<'a>,
    timeline: Timeline<'a>,
    most_launches: u64,
    pub(super) rules: Rules,
    /// For how long a broker leaves a worker its job.
    pub(super) consumer_timeout: Span,
    /// How many jobs a worker takes, running or not.
    pub(super) most_held: u32,
    /// For how long a delivery hides its job, where that is a fixed time.
    pub(super) visibility: Option<Span>,
    /// Then, by the number of each unacknowledged delivery, when its time is up and which worker has it.
    pub(super) hidden: BTreeMap<u64, (Time, u32)>,
    pub(super) awaits_overdue: bool,
    pub(super) now: Time,
    pub(super) agenda: Agenda,
    pub(super) delays: Delays<Delay>,
    pub(super) backlog: Backlog<'a>,
    pub(super) fleet: Fleet,
    /// Workers that may have a free slot: the number of each one's last delivery, above its index.
    pub(super) turns: BinaryHeap<Reverse<u128>>,
    pub(super) deliveries: u64,
    /// Jobs that living workers hold.
    pub(super) held: u64,
    /// Absent during an outage.
    pub(super) supervisor: Option<Supervisor>,
    /// What the last controller that was killed left to the next.
    pub(super) stored: Option<Stored>,
    /// What has changed since the controller's last tick.
    pub(super) load_changed: bool,
    pub(super) pool_changed: bool,
    /// Of RECLAIM and PAUSE steps that are under way.
    pub(super) victims: BTreeMap<u32, Vec<u32>>,
    pub(super) no_capacity_until: Time,
    pub(super) network: Network,
    /// Takes the ticks that the controller does not ask for too, to show that they change nothing.
    pub every_tick: bool,
    origin: Option<Time>,
    before_origin: Vec<(Time, Event)>,
    pub(super) sink: &'a mut S,
}

impl<'a, S: EventSink> Simulation<'a, S> {
    pub fn new(scenario: &'a Scenario<'a>, sink: &'a mut S) -> Self {
        Self {
            scenario,
            timeline: Timeline::new(scenario.workload, scenario.restart_after),
            most_launches: SPARE_LAUNCHES + scenario.workload.job_count(),
            rules: scenario.rules,
            consumer_timeout: scenario.delivery.timeout.unwrap_or(Span(i64::MAX)),
            most_held: match scenario.delivery.is_single_use {
                true => 1,
                false => scenario.rules.slots.saturating_mul(scenario.delivery.reserve + 1),
            },
            visibility: match scenario.delivery.comeback {
                Comeback::Timeout(timeout) | Comeback::Swept(timeout) => Some(timeout),
                Comeback::AtDeath | Comeback::AfterDeath(_) => None,
            },
            hidden: BTreeMap::new(),
            awaits_overdue: false,
            now: Time::ZERO,
            agenda: Agenda::default(),
            delays: scenario.delays.seeded(scenario.seed),
            backlog: Backlog::new(scenario.workload),
            fleet: Fleet::default(),
            turns: BinaryHeap::new(),
            deliveries: 0,
            held: 0,
            supervisor: None,
            stored: None,
            load_changed: false,
            pool_changed: false,
            victims: BTreeMap::new(),
            no_capacity_until: Time::ZERO,
            network: Network::default(),
            every_tick: false,
            origin: None,
            before_origin: Vec::new(),
            sink,
        }
    }

    /// Brings the pool to its initial size, which makes it second 0.
    pub fn start(&mut self) -> Result<()> {
        for (service, price_per_hour) in self.scenario.services.clone() {
            self.record(Event::ServiceInstanceStarted { service, price_per_hour });
        }
        let origin = self.warm_up()?;
        self.origin = Some(origin);
        for (at, event) in std::mem::take(&mut self.before_origin) {
            self.sink.record(Time::ZERO + (at - origin), event);
        }
        if self.scenario.reasons != Reasons::default() {
            self.record(Event::DeliveryDescribed(Box::new(self.scenario.reasons.clone())));
        }
        self.scenario.notices.iter().for_each(|text| self.record(Event::Notice(text.clone())));
        Ok(())
    }

    /// After `start`: goes on to this second. Returns how the replay ended, if it did so by then.
    pub fn run_until(&mut self, second: Time) -> Result<Option<Ending>> {
        let (origin, deadline) = (self.origin.unwrap_or_default(), self.scenario.deadline);
        loop {
            let next_cue = self.timeline.next_at();
            let until = next_cue.unwrap_or(Time::NEVER).min(deadline).min(second).max(self.second());
            loop {
                if next_cue.is_none() && self.is_done() {
                    return Ok(Some(Ending::Finished));
                }
                if !self.advance_to(origin + (until - Time::ZERO))? {
                    break;
                }
            }
            let Some((planned, cue)) = self.timeline.pop_due(until) else {
                return Ok((until >= deadline).then_some(Ending::Deadline));
            };
            self.perform(planned, cue);
            self.dispatch();
        }
    }

    /// Tears the pool down. A simulation that is stopped early ends as `Interrupted`.
    pub fn finish(mut self, ending: Ending) {
        self.timeline.abandoned().into_iter().for_each(|text| self.record(Event::Notice(text)));
        let lifetime = self.scenario.max_lifetime;
        if self.now - Time::ZERO > lifetime {
            self.record(Event::Notice(format!(
                "live, pool.max_lifetime would end the pool after {lifetime}, before this run is over; raise it"
            )));
        }
        self.record(Event::ReplayEnded(ending));
        if self.supervisor.take().is_some() {
            self.record(Event::ControllerStopped);
        }
        for index in self.fleet.living().map(|(index, _)| index).collect::<Vec<_>>() {
            self.end_worker(index, EndCause::Teardown);
        }
        self.record(Event::TornDown { leaked: Some(Vec::new()) });
    }

    pub fn run(mut self) -> Result<()> {
        self.start()?;
        let ending = self.run_until(Time::NEVER)?;
        self.finish(ending.unwrap_or(Ending::Deadline));
        Ok(())
    }

    pub(super) fn record(&mut self, event: Event) {
        match self.origin {
            Some(_) => self.sink.record(self.second(), event),
            None => self.before_origin.push((self.now, event)),
        }
    }

    /// The present in workload time, once second 0 has come.
    pub(super) fn second(&self) -> Time {
        Time::ZERO + (self.now - self.origin.unwrap_or_default())
    }

    fn is_done(&self) -> bool {
        let has_copies = || self.network.was_cut && self.backlog.waiting() + self.backlog.running() > 0;
        self.held == 0 && self.backlog.all_settled() && !has_copies()
    }

    /// Returns second 0.
    fn warm_up(&mut self) -> Result<Time> {
        let wanted = self.scenario.initial_size;
        let limit = Time::ZERO + self.rules.ready_timeout.times(WARM_UP_TIMEOUTS);
        self.start_controller();
        while self.fleet.ready < wanted {
            ensure!(
                self.advance_to(limit)?,
                "only {} of {wanted} workers became ready before second 0; raise pool.ready_timeout",
                self.fleet.ready
            );
        }
        Ok(self.now)
    }

    /// Does the next thing that is due by `limit`, or else moves the clock there and returns false.
    ///
    /// At one instant the controller's tick comes first, then what happens to workers and jobs, then the workload's
    /// cues. Live, second 0 and every job's end come a moment after a tick, and not a moment before.
    #[inline(always)]
    fn advance_to(&mut self, limit: Time) -> Result<bool> {
        let (tick, happening) = (self.next_tick(), self.agenda.next_at());
        self.now = tick.min(happening).min(limit);
        if tick == self.now {
            self.tick();
            ensure!(
                self.fleet.all.len() as u64 <= self.most_launches,
                "the simulation launched over {SPARE_LAUNCHES} workers more than it has jobs, so the policy is in a \
                 loop; set a shorter `deadline` to see it"
            );
        } else if let Some(happening) = (happening == self.now).then(|| self.agenda.pop()).flatten() {
            self.happen(happening);
        } else {
            return Ok(false);
        }
        self.dispatch();
        Ok(true)
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Started(index) => self.start_worker(index),
            Happening::Ready(index) => self.ready_worker(index),
            Happening::Slot(index, slot) => self.advance_slot(index, slot),
            Happening::LeaseEnds(index) => self.end_lease(index),
            Happening::LineDrops(index) => self.end_silence(index),
            Happening::Arrival(index) => self.arrive(index),
            Happening::Redelivery(index) => self.revoke(index, |_| true),
            Happening::Overdue => self.show_overdue(),
            Happening::Sweep(index) => self.sweep(index, SWEEP_PERIOD),
            Happening::Retry => {
                self.backlog.admit_retry();
                self.load_changed = true;
            }
            Happening::Drained(index) => self.leave(index),
            Happening::GivesUp(index) if self.fleet.all[index as usize].is_responsive() => self.leave(index),
            Happening::GivesUp(_) => {}
            Happening::GraceEnds(index) => self.end_worker(index, EndCause::ScaledIn),
        }
    }
}
