//! Simulates the plan under one workload after another, and says how each fared.

use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use crate::engine::analysis::metrics::Metric;
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::verdict::{Check, Verdict};
use crate::engine::analysis::{History, Summary, metrics};
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::engine::workload::fault::Fault;
use crate::engine::workload::{Action, Step, Workload};
use crate::plan::Plan;
use crate::study::trial::Trial;

/// How far a live fault may be from its place among the jobs.
const WOBBLE: Span = Span::secs(1);
/// A broker takes up to three heartbeats to give a worker up, where the simulator takes two.
const SHORTENING: f64 = 0.6;

/// How near a figure came to its limit.
#[derive(Clone, Debug, Serialize)]
pub struct Margin {
    pub check: &'static str,
    pub value: f64,
    pub limit: f64,
    #[serde(skip)]
    pub unit: Unit,
}

pub struct Reading {
    /// The first check that failed.
    pub failed: Option<&'static str>,
    /// The nearest first.
    pub margins: Vec<Margin>,
    /// Greater where the pool suffered more: the share of a limit that was used, then signs that no limit is on.
    pub strain: (f64, f64),
}

impl Margin {
    fn share(&self) -> f64 {
        self.value / self.limit
    }
}

/// Adds `new` to the nearest that each check has come.
pub fn keep_nearest(nearest: &mut Vec<Margin>, new: &[Margin]) {
    for margin in new {
        match nearest.iter_mut().find(|known| known.check == margin.check) {
            Some(known) => known.value = known.value.max(margin.value),
            None => nearest.push(margin.clone()),
        }
    }
    nearest.shared_sort_by(|a, b| b.share().total_cmp(&a.share()));
}

impl Reading {
    pub fn of(summary: &Summary) -> Self {
        let margin = |&Check { name, value, limit, unit, .. }: &Check| {
            (limit > 0.0).then_some(Margin { check: name, value: value?, limit, unit })
        };
        let mut margins = Vec::new();
        keep_nearest(&mut margins, &Vec::from_iter(summary.checks.iter().filter_map(margin)));
        let signs: [&Metric; 3] = [&metrics::WASTED_WORK, &metrics::MAX_WAIT, &metrics::MEAN_WAIT];
        Self {
            failed: summary.checks.iter().find(|check| check.verdict == Verdict::Fail).map(|check| check.name),
            strain: (
                margins.first().map_or(0.0, Margin::share),
                signs.iter().filter_map(|sign| sign.of(summary)).sum(),
            ),
            margins,
        }
    }
}

pub struct Probe<'a> {
    plan: &'a Plan,
    seed: u64,
    progress: &'a (dyn Fn() + Sync),
    simulations: AtomicU64,
    jobs: AtomicU64,
}

impl<'a> Probe<'a> {
    pub fn new(plan: &'a Plan, seed: u64, progress: &'a (dyn Fn() + Sync)) -> Self {
        Self { plan, seed, progress, simulations: AtomicU64::new(0), jobs: AtomicU64::new(0) }
    }

    pub fn simulations(&self) -> u64 {
        self.simulations.load(Ordering::Relaxed)
    }

    /// Over all simulations so far.
    pub fn jobs(&self) -> u64 {
        self.jobs.load(Ordering::Relaxed)
    }

    pub fn simulate(&self, workload: &Workload) -> Result<(Summary, History)> {
        self.simulations.fetch_add(1, Ordering::Relaxed);
        self.jobs.fetch_add(workload.job_count(), Ordering::Relaxed);
        (self.progress)();
        let trial = Trial { plan: self.plan, workload, seed: self.seed };
        trial.history().map(|history| (Summary::of(&trial.info(None), &history), history))
    }

    pub fn fails(&self, workload: &Workload, name: &str) -> Result<bool> {
        let is_failure = |check: &Check| check.name == name && check.verdict == Verdict::Fail;
        Ok(workload.steps().len() > 0 && self.simulate(workload)?.0.checks.iter().any(is_failure))
    }

    /// How many of the workload's near neighbours fail the check too, and whether all do.
    pub fn steadiness(&self, workload: &Workload, check: &str) -> Result<(usize, bool)> {
        let shortest_job = workload.batches().map(|batch| batch.sleep).filter(|sleep| *sleep > Span::ZERO);
        let wobble = shortest_job.min().map_or(WOBBLE, |sleep| sleep.times(0.25).clamp(WOBBLE.times(0.1), WOBBLE));
        // The shifts of faults in even and odd places, and the factor on their lengths.
        let changes =
            [([1.0, 1.0], 1.0), ([-1.0, -1.0], 1.0), ([1.0, -1.0], 1.0), ([-1.0, 1.0], 1.0), ([0.0, 0.0], SHORTENING)];
        let fails = |(shifts, factor): ([f64; 2], f64)| {
            let (mut steps, mut shifts) = (Vec::from_iter(workload.steps()), shifts.into_iter().cycle());
            // Nothing comes before second 0, so there a fault is made earlier by making all else later.
            let first_fault =
                steps.iter().find(|step| step.action.fault().is_some()).map_or(Time::NEVER, |step| step.at);
            let room = (wobble - (first_fault - Time::ZERO)).max(Span::ZERO);
            for step in &mut steps {
                step.at = step.at + room;
                if let Action::Fault(fault) = step.action {
                    let at = step.at + wobble.times(shifts.next().unwrap_or(0.0));
                    *step = Step { at, action: Action::Fault(Fault { length: fault.length.times(factor), ..fault }) };
                }
            }
            // At one instant the fault comes first, as a job takes a moment to start.
            steps.sort_by_key(|step| (step.at, step.action.fault().is_none()));
            let neighbour = Workload::from_iter(steps);
            Ok(neighbour == *workload || self.fails(&neighbour, check)?)
        };
        let failures = changes.into_par_iter().map(fails).collect::<Result<Vec<bool>>>()?;
        let count = failures.iter().filter(|&&fails| fails).count();
        Ok((count, count == changes.len()))
    }
}
