//! Runs jobs on the offer allocator. Each user is a framework in a role of their own.
//!
//! A job's tasks start together, which offers spread over several users would seldom allow. So users take turns in the
//! allocator's order, a job at a time, and only the user whose turn it is listens to offers.

use std::collections::{BTreeMap, BTreeSet};

use super::offers::{AgentId, Allocator, FrameworkId, Frameworks, Offer};
use super::policy::{Decisions, Policy, Request};
use super::setup::{Hold, Setup};
use crate::engine::model::resources::Resources;
use crate::engine::model::{Span, Time};

/// A share that is exactly the fair part must not exceed it by rounding.
const ROUNDING: f64 = 1e-9;

pub struct Drf<'a> {
    requests: &'a [Request],
    hold: Hold,
    allocator: Allocator,
    /// Each agent's resources.
    sizes: Vec<&'a Resources>,
    /// What is free on each agent that has anything. During a decision, less what users hold for their next jobs.
    vacancies: BTreeMap<AgentId, Resources>,
    /// By the index of the user's framework.
    users: Vec<User>,
    with_waiting_jobs: Frameworks,
    /// Running or waiting.
    with_jobs: Frameworks,
    /// Has room for part of a job, and keeps the first turn until it starts. Otherwise the nodes that stood idle for it
    /// would go to whoever's share fell meanwhile.
    gathering: Option<FrameworkId>,
    /// For each job, while it runs.
    holdings: Vec<Vec<Offer>>,
}

struct User {
    role: String,
    /// By priority, then oldest first, then by id.
    queue: BTreeSet<(i64, Time, usize)>,
    running: usize,
    unfinished: usize,
}

impl<'a> Drf<'a> {
    pub fn new(setup: &'a Setup, names: &[&str], requests: &'a [Request]) -> Self {
        let mut allocator = Allocator::new(Allocator::DEFAULT_INTERVAL, 0);
        setup.group_weights.iter().for_each(|(group, &weight)| allocator.set_weight(group, weight));
        let mut users = Vec::new();
        for name in names {
            let role = setup.user(name).role(name);
            allocator.set_weight(&role, setup.user(name).weight);
            let framework = allocator.add_framework(name, &role);
            allocator.suppress(framework);
            users.push(User { role, queue: BTreeSet::new(), running: 0, unfinished: 0 });
        }
        requests.iter().for_each(|request| users[request.user].unfinished += 1);
        let groups = setup.nodes.iter();
        let sizes: Vec<_> =
            groups.flat_map(|group| std::iter::repeat_n(&group.resources, group.count as usize)).collect();
        let vacancies = sizes.iter().map(|&size| (allocator.add_agent(size.clone(), &[]), size.clone())).collect();
        Self {
            requests,
            hold: setup.hold,
            allocator,
            sizes,
            vacancies,
            users,
            with_waiting_jobs: Frameworks::default(),
            with_jobs: Frameworks::default(),
            gathering: None,
            holdings: vec![Vec::new(); requests.len()],
        }
    }

    fn next_turn(&mut self, in_line: &Frameworks) -> Option<FrameworkId> {
        self.gathering.filter(|&gathering| in_line.contains(gathering)).or_else(|| self.allocator.first_of(in_line))
    }

    fn set_vacancy(&mut self, agent: AgentId, open: Resources) {
        if open.is_empty() {
            self.vacancies.remove(&agent);
        } else {
            self.vacancies.insert(agent, open);
        }
    }

    /// The first agents that would hold all the tasks, and how many go on each.
    fn find_room(&self, request: &Request) -> Option<Vec<(AgentId, u32)>> {
        let (mut places, mut missing) = (Vec::new(), request.tasks);
        for (&agent, open) in &self.vacancies {
            let offer = open.available_to(&self.users[request.user].role);
            let room = offer.room_for(&request.task);
            if room > 0 && Allocator::is_worth_offering(&offer) {
                places.push((agent, room.min(missing)));
                missing = missing.saturating_sub(room);
                if missing == 0 {
                    return Some(places);
                }
            }
        }
        None
    }

    /// Takes those agents' offers, and declines what the tasks do not need.
    fn launch(&mut self, now: Time, job: usize, places: &[(AgentId, u32)]) {
        let Request { user, ref task, .. } = self.requests[job];
        let (framework, mut offers) = (FrameworkId(user as u32), Vec::with_capacity(places.len()));
        self.allocator.revive(framework);
        places.iter().for_each(|&(agent, _)| self.allocator.offer_agent(now, agent, &mut offers));
        self.allocator.suppress(framework);
        for (offer, &(agent, tasks)) in offers.iter_mut().zip(places) {
            let open = &self.vacancies[&agent];
            let used = open.available_to(&self.users[user].role).portion(task, tasks);
            self.set_vacancy(agent, open.minus(&used));
            offer.resources = offer.resources.minus(&used);
            self.allocator.recover(now, offer, Span::ZERO);
            offer.resources = used;
        }
        self.holdings[job] = offers;
        self.users[user].running += 1;
    }

    /// `fair_parts` is filled when it is first needed, and holds for one decision.
    fn may_hold(&self, request: &Request, fair_parts: &mut BTreeMap<FrameworkId, f64>) -> bool {
        let framework = FrameworkId(request.user as u32);
        if self.hold != Hold::WithinShare || self.gathering == Some(framework) {
            return self.hold != Hold::Never;
        }
        if fair_parts.is_empty() {
            *fair_parts = self.allocator.fair_parts(&self.with_jobs);
        }
        self.allocator.share_with(framework, &request.task, request.tasks) <= fair_parts[&framework] + ROUNDING
    }

    /// Sets aside on each agent as much as the job could ever use there. Returns whether any task has its room already.
    fn set_aside(&mut self, request: &Request, held: &mut BTreeSet<AgentId>) -> bool {
        let (Request { task, tasks, .. }, role) = (request, &self.users[request.user].role);
        let mut has_begun = false;
        self.vacancies.retain(|&agent, open| {
            let most_tasks = self.sizes[agent.0].available_to(role).room_for(task).min(*tasks);
            if most_tasks > 0 {
                let offer = open.available_to(role);
                has_begun |= offer.room_for(task) > 0;
                *open = open.minus(&if task.contains(&offer) { offer } else { offer.portion(task, most_tasks) });
                held.insert(agent);
            }
            !open.is_empty()
        });
        has_begun
    }
}

impl Policy for Drf<'_> {
    fn submit(&mut self, job: usize) {
        let Request { user, priority, submitted, .. } = self.requests[job];
        self.users[user].queue.insert((priority, submitted, job));
        self.with_waiting_jobs.insert(FrameworkId(user as u32));
        self.with_jobs.insert(FrameworkId(user as u32));
    }

    fn finish(&mut self, now: Time, job: usize) {
        for used in std::mem::take(&mut self.holdings[job]) {
            self.allocator.recover(now, &used, Span::ZERO);
            self.set_vacancy(used.agent, self.allocator.free(used.agent).clone());
        }
        let framework = FrameworkId(self.requests[job].user as u32);
        let user = &mut self.users[framework.index()];
        user.running -= 1;
        user.unfinished -= 1;
        if user.running == 0 && user.queue.is_empty() {
            self.with_jobs.remove(framework);
        }
        if user.unfinished == 0 {
            self.allocator.remove_framework(framework);
        }
    }

    fn decide(&mut self, now: Time) -> Decisions {
        let mut decisions = Decisions::default();
        let mut held = BTreeSet::new();
        let (mut in_line, mut fair_parts) = (self.with_waiting_jobs.clone(), BTreeMap::new());
        while !self.vacancies.is_empty()
            && let Some(framework) = self.next_turn(&in_line)
            && let Some(&(_, _, job)) = self.users[framework.index()].queue.first()
        {
            let request = &self.requests[job];
            let Some(places) = self.find_room(request) else {
                in_line.remove(framework);
                if self.may_hold(request, &mut fair_parts) && self.set_aside(request, &mut held) {
                    self.gathering.get_or_insert(framework);
                }
                continue;
            };
            self.launch(now, job, &places);
            self.gathering.take_if(|gathering| *gathering == framework);
            decisions.started.push(job);
            let queue = &mut self.users[framework.index()].queue;
            queue.pop_first();
            if queue.is_empty() {
                in_line.remove(framework);
                self.with_waiting_jobs.remove(framework);
            }
        }
        held.into_iter().for_each(|agent| self.set_vacancy(agent, self.allocator.free(agent).clone()));
        decisions
    }
}
