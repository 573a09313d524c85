//! FCFS, EASY and greedy, which differ only in who may overtake a blocked head of the queue.

use std::cmp::Ordering;

use super::agenda::Agenda;
use super::allowance::Allowance;
use super::attempts::{Attempts, Ended, Job, turn};
use super::order::Order;
use super::policy::Policy;
use super::queue::Queue;
use crate::engine::model::Time;
use crate::engine::sched::event_loop::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overtaking {
    Never,
    /// EASY: only by jobs that cannot delay the head.
    Harmless,
    Always,
}

pub struct Backfill {
    overtaking: Overtaking,
    queue: Queue,
    machine: Machine,
    /// No queued job could start at the last pass, and nothing has come free since.
    settled: bool,
}

/// The planned end and the width of a running attempt.
#[derive(PartialEq, Eq)]
struct Release(Time, u32);

impl Ord for Release {
    fn cmp(&self, other: &Self) -> Ordering {
        turn(self.0, self.1.into()).cmp(&turn(other.0, other.1.into()))
    }
}

impl PartialOrd for Release {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

struct Machine {
    idle: u32,
    releases: Agenda<Release>,
    /// The last answer of `shadow`. The next is usually the same or close to it, so the search starts there.
    mark: Time,
    idle_at_mark: u32,
    released_at_mark: u32,
}

impl Machine {
    fn occupy(&mut self, width: u32, until: Time) {
        self.releases.insert(Release(until, width));
        self.idle -= width;
        self.idle_at_mark -= width * u32::from(until > self.mark);
        self.released_at_mark += width * u32::from(until == self.mark);
    }

    fn vacate(&mut self, width: u32, until: Time) {
        self.releases.remove(&Release(until, width));
        self.idle += width;
        self.idle_at_mark += width * u32::from(until > self.mark);
        self.released_at_mark -= width * u32::from(until == self.mark);
    }

    /// When the planned ends first leave room for `width`, which exceeds the idle nodes, and what is spare then.
    fn shadow(&mut self, width: u32) -> (Time, u32) {
        if self.idle_at_mark < width {
            self.move_mark_later(width);
        } else if self.idle_at_mark - self.released_at_mark >= width {
            self.move_mark_earlier(width);
        }
        (self.mark, self.idle_at_mark - width)
    }

    #[inline(never)]
    fn move_mark_later(&mut self, width: u32) {
        let mark = self.mark;
        for &Release(end, freed) in self.releases.around(|&Release(end, _)| end > mark).1 {
            if end != self.mark {
                if self.idle_at_mark >= width {
                    break;
                }
                (self.mark, self.released_at_mark) = (end, 0);
            }
            self.released_at_mark += freed;
            self.idle_at_mark += freed;
        }
    }

    #[inline(never)]
    fn move_mark_earlier(&mut self, width: u32) {
        let mark = self.mark;
        for &Release(end, freed) in self.releases.around(|&Release(end, _)| end >= mark).0 {
            if end != self.mark {
                if self.idle_at_mark - self.released_at_mark < width {
                    break;
                }
                self.idle_at_mark -= self.released_at_mark;
                (self.mark, self.released_at_mark) = (end, 0);
            }
            self.released_at_mark += freed;
        }
    }
}

impl Backfill {
    pub fn new(nodes: u32, order: Order, overtaking: Overtaking) -> Self {
        let machine = Machine {
            idle: nodes,
            releases: Agenda::new(),
            mark: Time::ZERO,
            idle_at_mark: nodes,
            released_at_mark: 0,
        };
        Self { overtaking, queue: Queue::new(order), machine, settled: true }
    }

    /// Absent if no job at all may start.
    #[inline(always)]
    fn allowance(&mut self, now: Time) -> Option<Allowance> {
        let idle = Some(self.machine.idle).filter(|idle| *idle > 0)?;
        match (self.overtaking, self.queue.head_width().filter(|head| *head > idle)) {
            (_, None) | (Overtaking::Always, _) => Some(Allowance::any_that_fits(idle)),
            (Overtaking::Never, _) => None,
            (Overtaking::Harmless, Some(blocked)) => {
                let (head_start, spare) = self.machine.shadow(blocked);
                Some(Allowance { idle, spare, time: head_start - now })
            }
        }
    }

    fn start(&mut self, now: Time, job: Box<Job>, attempts: &mut Attempts) -> Result {
        let request = job.request;
        self.machine.occupy(job.width, now + request);
        attempts.start(job, now, request)
    }
}

impl Policy for Backfill {
    #[inline]
    fn advance(&mut self, now: Time) {
        while let Some(&Release(until, width)) = self.machine.releases.first().filter(|Release(until, _)| *until <= now)
        {
            self.machine.vacate(width, until);
            self.settled = false;
        }
    }

    fn submit(&mut self, _now: Time, job: Box<Job>) -> Result {
        self.queue.push(job);
        self.settled = false;
        Ok(())
    }

    fn submit_and_pass(&mut self, now: Time, job: Box<Job>, attempts: &mut Attempts) -> Result {
        let fits = job.width <= self.machine.idle;
        if self.settled && !self.queue.would_lead(&job) {
            // A pass could start no job but this one.
            if fits && self.allowance(now).is_some_and(|allowance| allowance.admits(job.width, job.request)) {
                return self.start(now, job, attempts);
            }
            self.queue.push(job);
            return Ok(());
        }
        self.submit(now, job)?;
        // EASY, as pyss has it, makes no pass for an arrival that is wider than the idle nodes.
        if fits || self.overtaking != Overtaking::Harmless { self.pass(now, attempts) } else { Ok(()) }
    }

    fn release(&mut self, now: Time, ended: &Ended) {
        if ended.booked_until > now {
            self.machine.vacate(ended.width, ended.booked_until);
            self.settled = false;
        }
    }

    fn pass(&mut self, now: Time, attempts: &mut Attempts) -> Result {
        let mut refused = 0;
        while let Some(job) = self.allowance(now).and_then(|allowance| self.queue.take_first(allowance, &mut refused)) {
            self.start(now, job, attempts)?;
        }
        self.settled = true;
        Ok(())
    }
}
