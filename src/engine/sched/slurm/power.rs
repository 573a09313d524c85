//! Power saving: nodes boot for a job, and power down when they have been idle for long enough.

use std::collections::{BTreeSet, VecDeque};

use super::machine::Machine;
use super::model::Model;
use super::need::Placement;
use super::schedule::Life;
use crate::engine::model::{Span, Time};

/// Lets so many nodes through in any minute.
struct Rate {
    most: usize,
    recent: VecDeque<Time>,
}

impl Rate {
    fn next_turn(&self, now: Time) -> Time {
        let oldest = self.recent.front().filter(|_| self.recent.len() >= self.most);
        oldest.map_or(now, |oldest| now.max(*oldest + Span::secs(60)))
    }

    fn take_turn(&mut self, now: Time) -> Time {
        let turn = self.next_turn(now);
        self.recent.push_back(turn);
        if self.recent.len() > self.most {
            self.recent.pop_front();
        }
        turn
    }
}

#[derive(Clone, Copy, Default)]
struct State {
    /// When it has booted, or had.
    ready: Time,
    /// When it is to power down, or to have done so.
    timer: Option<Time>,
    is_powering_down: bool,
    /// How many outages it is in.
    outages: u32,
    life: Option<usize>,
}

pub struct Power<'a> {
    model: &'a Model,
    nodes: Vec<State>,
    timers: BTreeSet<(Time, usize)>,
    resumes: Rate,
    suspends: Rate,
    /// Of the cloud nodes.
    pub lives: Vec<Life>,
}

impl<'a> Power<'a> {
    pub fn new(model: &'a Model, start: Time) -> Self {
        let rate = |most| Rate { most, recent: VecDeque::new() };
        let config = &model.config;
        let mut power = Self {
            model,
            nodes: vec![State::default(); config.nodes.len()],
            timers: BTreeSet::new(),
            resumes: rate(config.resume_rate),
            suspends: rate(config.suspend_rate),
            lives: Vec::new(),
        };
        (0..config.nodes.len()).filter(|&node| !config.nodes[node].is_cloud).for_each(|node| power.idle(node, start));
        power
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|&(at, _)| at)
    }

    fn set_timer(&mut self, node: usize, at: Option<Time>) {
        if let Some(old) = std::mem::replace(&mut self.nodes[node].timer, at) {
            self.timers.remove(&(old, node));
        }
        self.timers.extend(at.map(|at| (at, node)));
    }

    pub fn idle(&mut self, node: usize, now: Time) {
        let idle_time = self.model.config.nodes[node].power_saving.and_then(|saving| saving.idle_time);
        self.set_timer(node, idle_time.map(|idle_time| now.max(self.nodes[node].ready) + idle_time));
    }

    fn settle(&self, node: usize, machine: &mut Machine) {
        let State { is_powering_down, outages, .. } = self.nodes[node];
        machine.up.set(node, !is_powering_down && outages == 0 && !self.model.config.nodes[node].is_down);
    }

    pub fn change_outage(&mut self, node: usize, begins: bool, machine: &mut Machine) {
        self.nodes[node].outages = if begins { self.nodes[node].outages + 1 } else { self.nodes[node].outages - 1 };
        self.settle(node, machine);
    }

    /// Boots the nodes that are asleep, and answers when all are ready.
    pub fn wake(&mut self, placement: &Placement, now: Time, boot_time: Span, machine: &mut Machine) -> Time {
        for &(node, _) in placement {
            self.set_timer(node, None);
            if machine.asleep.has(node) {
                let requested = self.resumes.take_turn(now);
                let (state, ready) = (&mut self.nodes[node], requested + boot_time);
                (state.ready, state.is_powering_down) = (ready, false);
                if self.model.config.nodes[node].is_cloud {
                    state.life = Some(self.lives.len());
                    self.lives.push(Life { node, requested, ready, ended: None });
                }
                machine.asleep.set(node, false);
                self.settle(node, machine);
            }
        }
        placement.iter().map(|&(node, _)| self.nodes[node].ready).fold(now, Time::max)
    }

    /// Answers whether a node has become usable.
    pub fn expire(&mut self, now: Time, machine: &mut Machine) -> bool {
        let mut has_gained = false;
        while let Some(&(_, node)) = self.timers.first().filter(|(at, _)| *at <= now) {
            let turn = self.suspends.next_turn(now);
            let state = &mut self.nodes[node];
            let next = if state.is_powering_down {
                (state.is_powering_down, has_gained) = (false, true);
                None
            } else if turn > now {
                Some(turn)
            } else {
                self.suspends.take_turn(now);
                state.is_powering_down = true;
                machine.asleep.set(node, true);
                if let Some(life) = state.life.take() {
                    self.lives[life].ended = Some(now);
                }
                self.model.config.nodes[node].power_saving.map(|saving| now + saving.suspend_timeout)
            };
            self.set_timer(node, next);
            self.settle(node, machine);
        }
        has_gained
    }
}
