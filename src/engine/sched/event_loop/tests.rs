use std::collections::{BTreeSet, VecDeque};

use super::{Result, Scheduler, end_of, run};
use crate::engine::model::{Span, Time};

fn at(second: i64) -> Time {
    Time::ZERO + Span::secs(second)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Timer {
    Capacity(usize),
    Pass,
}

/// Gives each job a node for `length`, in order. With a `period`, it starts jobs only that long after one began to wait.
#[derive(Default)]
struct Toy<const ARRIVALS_FIRST: bool = false> {
    nodes: usize,
    length: Span,
    period: Option<Span>,
    pass_is_due: bool,
    timers: BTreeSet<(Time, Timer)>,
    queue: VecDeque<usize>,
    running: VecDeque<(Time, usize)>,
    log: Vec<String>,
}

impl<const ARRIVALS_FIRST: bool> Toy<ARRIVALS_FIRST> {
    fn new(nodes: usize, length: i64, capacity: &[(i64, usize)]) -> Self {
        let timers = capacity.iter().map(|&(second, nodes)| (at(second), Timer::Capacity(nodes))).collect();
        Self { nodes, length: Span::secs(length), timers, ..Self::default() }
    }

    fn note(&mut self, now: Time, what: &str, number: usize) {
        self.log.push(format!("{}: {what} {number}", now.seconds()));
    }

    fn replay(mut self, submits: &[i64]) -> String {
        run(&mut self, submits.iter().copied().map(at).zip(0..).collect()).unwrap();
        self.log.join(", ")
    }
}

impl<const ARRIVALS_FIRST: bool> Scheduler for &mut Toy<ARRIVALS_FIRST> {
    type Job = (Time, usize);

    const ARRIVALS_FIRST: bool = ARRIVALS_FIRST;

    fn next_end(&self) -> Option<Time> {
        self.running.front().map(|&(end, _)| end)
    }

    fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|&(time, _)| time)
    }

    fn end_attempts(&mut self, now: Time) -> Result {
        while self.next_end() == Some(now) {
            let (_, job) = self.running.pop_front().unwrap();
            self.note(now, "end", job);
        }
        Ok(())
    }

    fn expire_timer(&mut self, now: Time) -> Result {
        match self.timers.pop_first().unwrap().1 {
            Timer::Pass => self.pass_is_due = true,
            Timer::Capacity(nodes) => {
                self.nodes = nodes;
                self.note(now, "nodes", nodes);
                while self.running.len() > nodes {
                    let (_, job) = self.running.pop_back().unwrap();
                    self.queue.push_front(job);
                    self.note(now, "requeue", job);
                }
            }
        }
        Ok(())
    }

    fn arrive(&mut self, now: Time, (_, job): Self::Job) -> Result {
        self.queue.push_back(job);
        self.note(now, "arrive", job);
        Ok(())
    }

    fn pass(&mut self, now: Time) -> Result {
        let is_due = std::mem::take(&mut self.pass_is_due) || self.period.is_none();
        while is_due
            && self.running.len() < self.nodes
            && let Some(job) = self.queue.pop_front()
        {
            self.running.push_back((end_of(now, self.length)?, job));
            self.note(now, "start", job);
        }
        if !self.queue.is_empty() && self.timers.iter().all(|&(_, timer)| timer != Timer::Pass) {
            self.timers.extend(self.period.map(|period| (now + period, Timer::Pass)));
        }
        Ok(())
    }
}

#[test]
fn an_instant_takes_its_ends_then_its_timers_then_its_arrivals() {
    assert_eq!(
        <Toy>::new(1, 10, &[(10, 0), (10, 1)]).replay(&[0, 10]),
        "0: arrive 0, 0: start 0, 10: end 0, 10: nodes 0, 10: nodes 1, 10: arrive 1, 10: start 1, 20: end 1"
    );
}

#[test]
fn a_scheduler_may_take_arrivals_first() {
    assert_eq!(
        Toy::<true>::new(1, 10, &[(10, 2)]).replay(&[0, 10]),
        "0: arrive 0, 0: start 0, 10: arrive 1, 10: end 0, 10: nodes 2, 10: start 1, 20: end 1"
    );
}

#[test]
fn a_periodic_pass_needs_no_other_event_and_sees_the_arrivals_of_its_instant() {
    let toy = Toy { period: Some(Span::secs(30)), ..<Toy>::new(2, 10, &[]) };
    assert_eq!(
        toy.replay(&[0, 30, 30]),
        "0: arrive 0, 30: arrive 1, 30: arrive 2, 30: start 0, 30: start 1, 40: end 0, 40: end 1, 60: start 2, 70: end 2"
    );
}

#[test]
fn a_job_that_an_outage_requeues_runs_when_the_nodes_are_back() {
    assert_eq!(
        <Toy>::new(1, 10, &[(4, 0), (50, 1)]).replay(&[0]),
        "0: arrive 0, 0: start 0, 4: nodes 0, 4: requeue 0, 50: nodes 1, 50: start 0, 60: end 0"
    );
}

#[test]
fn an_attempt_of_no_length_gives_its_instant_another_round() {
    assert_eq!(
        <Toy>::new(1, 0, &[]).replay(&[5, 5]),
        "5: arrive 0, 5: arrive 1, 5: start 0, 5: end 0, 5: start 1, 5: end 1"
    );
}

#[test]
fn an_end_beyond_the_clock_stops_the_loop_with_an_error() {
    let mut toy = Toy { length: Span(i64::MAX / 2 + 1), ..<Toy>::new(1, 0, &[]) };
    assert!(run(&mut toy, vec![(Time::ZERO, 0), (Time::ZERO, 1)]).is_err());
    assert_eq!(toy.log.iter().filter(|line| line.contains("start")).count(), 1);
}
