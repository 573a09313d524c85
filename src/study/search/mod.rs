//! Looks for a few faults that make a plan fail a check, and shrinks the scenario that it finds.

mod aim;
mod frontier;
mod probe;
mod shrink;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use self::frontier::Frontier;
pub use self::probe::Margin;
use self::probe::{Probe, Reading};
use super::trial::Trial;
use crate::engine::analysis::Summary;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::Span;
use crate::engine::model::event::StepKind;
use crate::engine::workload::fault::{self, Effect, Fault};
use crate::engine::workload::{Step, Workload};
use crate::plan::Plan;
use crate::sys::exit::Exit;

const USUAL_SIMULATIONS: u64 = 2000;
/// Unless more are asked for, there are fewer simulations where they would come to more jobs than this.
const USUAL_JOBS: u64 = 20_000_000;
const FEWEST_SIMULATIONS: u64 = 48;
/// After a failure that needs exact times, this many more scenarios are tried for one that does not.
const SECOND_LOOK: u64 = 60;

/// What may be done to the pool.
#[derive(Clone, Debug, Serialize)]
pub struct Budget {
    pub faults: Vec<StepKind>,
    pub max_faults: usize,
    pub max_victims: u32,
    #[serde(rename = "max_length_s")]
    pub max_length: Span,
    /// Of every RECLAIM. A shorter one would only be more like a KILL.
    #[serde(rename = "notice_s")]
    pub notice: Span,
    #[serde(skip)]
    pub simulations: Option<u64>,
    /// Whether no fault is aimed.
    pub at_random: bool,
}

pub struct Search<'a> {
    pub trial: Trial<'a>,
    pub budget: &'a Budget,
    /// Told of each simulation.
    pub progress: &'a (dyn Fn() + Sync),
}

pub struct Outcome {
    pub found: Option<Found>,
    /// Until a failure was found, or in all if none was.
    pub simulations: u64,
    /// Of those, the ones whose faults were drawn at random.
    pub drawn: u64,
    /// How near any scenario came to each limit, the nearest first.
    pub margins: Vec<Margin>,
}

pub struct Found {
    pub check: &'static str,
    pub workload: Workload,
    /// Of that workload.
    pub summary: Summary,
    /// Whether the given workload failed as it was.
    pub was_given: bool,
    /// Whether it still fails when its faults come a little earlier or later, or are shorter.
    pub is_robust: bool,
    /// Those that it took to test and shrink it.
    pub simulations: u64,
}

/// Those that a live run of the plan could suffer, but for KILL_JOB: without retries it fails a job by definition.
pub fn usual_faults(plan: &Plan) -> Vec<StepKind> {
    let is_usual = |(kind, definition): &(StepKind, &fault::Definition)| {
        !matches!(definition.onset, Effect::EndJobs | Effect::RunCommand)
            && plan.fault_flaw(&Fault::new(*kind)).is_none()
    };
    fault::definitions().filter(is_usual).map(|(kind, _)| kind).collect()
}

/// What a spot machine gets on EC2, or the plan's grace period if that is longer.
pub fn usual_notice(plan: &Plan) -> Span {
    plan.grace().unwrap_or_default().max(Span::secs(120))
}

/// The workload with more steps, each after those of its instant.
fn with_steps(workload: &Workload, added: &[Step]) -> Workload {
    workload.steps().chain(added.iter().copied()).collect()
}

impl Search<'_> {
    fn probe(&self) -> Probe<'_> {
        Probe::new(self.trial.plan, self.trial.seed, self.progress)
    }

    pub fn most_simulations(&self) -> u64 {
        let affordable = USUAL_JOBS / self.trial.workload.job_count().max(1);
        self.budget.simulations.unwrap_or(affordable.clamp(FEWEST_SIMULATIONS, USUAL_SIMULATIONS))
    }

    /// The result does not depend on the number of threads.
    pub fn run(&self) -> Result<Outcome> {
        let (given, probe) = (self.trial.workload, self.probe());
        if self.budget.faults.is_empty() {
            return Err(Exit::Usage.because("this plan can suffer no fault live; name some with --faults"));
        }
        if given.job_count() == 0 {
            return Err(Exit::Input.because("the workload has no jobs, so no fault can do any harm; add a SUBMIT line"));
        }
        let (summary, history) = probe.simulate(given)?;
        let first = Reading::of(&summary);
        let mut outcome = Outcome { found: None, simulations: 1, drawn: 0, margins: first.margins.clone() };
        if let Some(check) = first.failed {
            return Ok(Outcome { found: Some(self.shrink(given.clone(), check, true)?), ..outcome });
        }
        if let Some(check) = summary.checks.iter().find(|check| check.verdict == Verdict::Unknown) {
            let detail = check.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            return Err(
                Exit::Input.because(format!("without any new fault, the check {} is unknown{detail}", check.name))
            );
        }
        let mut frontier = Frontier::new(self, &history);
        drop(history);
        let (mut best, mut tried, mut limit) = (None::<(usize, Workload, &'static str)>, 1, self.most_simulations());
        'search: while tried < limit {
            let (batch, aiming) = frontier.next_batch((limit - tried) as usize, &probe)?;
            tried += aiming;
            if batch.is_empty() {
                break;
            }
            let read = |candidate: &frontier::Candidate| {
                Ok(Reading::of(&probe.simulate(&with_steps(given, &candidate.faults))?.0))
            };
            let readings: Vec<Reading> = batch.par_iter().map(read).collect::<Result<_>>()?;
            for (candidate, reading) in batch.into_iter().zip(readings) {
                tried += 1;
                if best.is_none() {
                    (outcome.simulations, outcome.drawn) = (tried, outcome.drawn + u64::from(candidate.is_drawn));
                }
                let Some(check) = reading.failed else {
                    probe::keep_nearest(&mut outcome.margins, &reading.margins);
                    frontier.learn(candidate, &reading);
                    continue;
                };
                let workload = with_steps(given, &candidate.faults);
                let (steadiness, is_steady) = probe.steadiness(&workload, check)?;
                limit = limit.min(outcome.simulations + SECOND_LOOK);
                if best.as_ref().is_none_or(|(earlier, ..)| steadiness > *earlier) {
                    best = Some((steadiness, workload, check));
                }
                if is_steady {
                    break 'search;
                }
            }
        }
        outcome.found = best.map(|(_, workload, check)| self.shrink(workload, check, false)).transpose()?;
        Ok(outcome)
    }

    fn shrink(&self, workload: Workload, check: &'static str, was_given: bool) -> Result<Found> {
        let probe = self.probe();
        let workload = shrink::shrink(&probe, workload, check)?;
        let (is_robust, (summary, _)) = (probe.steadiness(&workload, check)?.1, probe.simulate(&workload)?);
        Ok(Found { check, workload, summary, was_given, is_robust, simulations: probe.simulations() })
    }
}
