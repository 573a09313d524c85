//! Simulates changes to one run, each once, until a fixed amount of work is spent.

use std::ops::Range;
use std::rc::Rc;

use super::change::{Change, assignment};
use super::excerpt::Excerpt;
use crate::engine::analysis::Summary;
use crate::engine::analysis::verdict::Check;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::{Span, Time};
use crate::engine::workload::{Step, Workload};
use crate::plan::PlanFile;
use crate::plan::settings::{Assignment, plan_with};
use crate::study::trial::Trial;

/// In simulated jobs, rather than seconds, so that every machine finds the same.
const BUDGET: u64 = 1_000_000;
const MOST_SIMULATIONS: u64 = 120;
/// A scaler looks at each worker on each tick, and this many cost as much as the jobs do.
const WORKERS_PER_JOB: u64 = 200;

pub struct Outcome {
    pub checks: Vec<Check>,
    /// The node-seconds, where the plan has no price.
    pub cost: Option<f64>,
    pub peak: u32,
}

pub struct Reruns<'a> {
    given: &'a PlanFile,
    seed: u64,
    /// The delays of a live run.
    pub measured: Option<Vec<Assignment>>,
    /// With the delays that are in use.
    pub file: PlanFile,
    /// At their own times, from which `shift` is taken for a simulation.
    pub steps: Vec<Step>,
    shift: Span,
    basis: Option<(Range<usize>, Vec<Assignment>)>,
    done: Vec<(Change, Option<Rc<Outcome>>)>,
    left: u64,
    /// Whether a simulation was left out for want of budget.
    pub is_spent: bool,
}

impl Outcome {
    pub fn check(&self, name: &str) -> Option<&Check> {
        self.checks.iter().find(|check| check.name == name)
    }
}

impl<'a> Reruns<'a> {
    pub fn new(given: &'a PlanFile, seed: u64, measured: Option<Vec<Assignment>>) -> Self {
        let (file, steps, done) = (given.clone(), Vec::new(), Vec::new());
        Self { given, seed, measured, file, steps, shift: Span::ZERO, basis: None, done, left: BUDGET, is_spent: false }
    }

    /// What later changes are changes to.
    pub fn start_from(&mut self, excerpt: &Excerpt, delays: Vec<Assignment>) {
        let basis = Some((excerpt.places.clone(), delays.clone()));
        if self.basis == basis {
            return;
        }
        let deadline = self.given.plan.deadline.filter(|_| excerpt.shift() > Span::ZERO);
        let deadline = deadline.map(|at| assignment("deadline", (at - excerpt.shift()).max(Span::secs(1)).to_string()));
        let file = self.given.clone().with(&Vec::from_iter(delays.into_iter().chain(deadline)));
        self.file = file.unwrap_or_else(|_| self.given.clone());
        (self.steps, self.shift, self.basis) = (excerpt.steps().to_vec(), excerpt.shift(), basis);
        self.done.clear();
    }

    /// Absent if the change makes no valid plan, or the budget is spent.
    pub fn run(&mut self, change: &Change) -> Option<Rc<Outcome>> {
        if let Some((_, outcome)) = self.done.iter().find(|(known, _)| known == change) {
            return outcome.clone();
        }
        if self.left == 0 {
            self.is_spent = true;
            return None;
        }
        let outcome = self.simulate(change).map(Rc::new);
        self.done.push((change.clone(), outcome.clone()));
        outcome
    }

    fn simulate(&mut self, change: &Change) -> Option<Outcome> {
        let plan = plan_with(&self.file.document, &change.set).ok()?;
        let kept = self.steps.iter().filter(|step| !change.without.is_some_and(|faults| faults.include(step)));
        let moved = |step: &Step| Step { at: Time::ZERO + (step.at - Time::ZERO - self.shift), ..*step };
        let workload = Workload::from_iter(kept.map(moved));
        let Ok(Summary { checks, cost, jobs, workers, .. }) =
            Trial { plan: &plan, workload: &workload, seed: self.seed }.summary()
        else {
            // Such as a policy in a loop, which has cost dearly by then.
            self.left = 0;
            return None;
        };
        let peak = workers.peak.unwrap_or(0);
        let watched = if matches!(plan.controller.policy, PolicyPlan::PreserveN(_)) { 0 } else { peak };
        let work = jobs.attempts.max(jobs.submitted).max(self.steps.len() as u64) + workers.launched.unwrap_or(0);
        let work = work + work * watched / WORKERS_PER_JOB;
        self.left = self.left.saturating_sub(work.max(BUDGET / MOST_SIMULATIONS));
        Some(Outcome { checks, cost: cost.or(workers.node_seconds), peak: peak as u32 })
    }
}
