//! Replays a workload in virtual time, with the timeline and controller of a live run.

mod agenda;
mod backlog;
pub mod calibration;
mod faults;
mod jobs;
mod replay;
mod supervision;
pub mod sweep;
#[cfg(test)]
mod tests;
mod workers;

use anyhow::Result;

use self::replay::Replay;
use crate::analysis::{LedgerBuilder, Summary};
use crate::control::policy::PolicyPlan;
use crate::exit::Exit;
use crate::model::event::{Event, EventSink};
use crate::model::run::{RunInfo, Source};
use crate::model::{RunName, Speed, Time};
use crate::plan::Plan;
use crate::workload::Workload;

#[derive(Clone, Copy)]
pub struct Scenario<'a> {
    pub plan: &'a Plan,
    pub workload: &'a Workload,
    pub seed: u64,
}

/// Gives each event to a log and to the analysis.
struct Both<'a, S>(&'a mut S, &'a mut LedgerBuilder);

impl<S: EventSink> EventSink for Both<'_, S> {
    fn record(&mut self, at: Time, event: Event) {
        self.0.record(at, event.clone());
        self.1.record(at, event);
    }
}

pub fn refuse_external(plan: &Plan) -> Result<()> {
    match plan.controller.policy {
        PolicyPlan::External(_) => Err(Exit::Usage.because(
            "the external policy cannot be simulated, as the plan does not say how the pool is scaled; name the \
             policy that comes closest, as in `--set 'controller.policy={type: preserve-n, n: 8}'` for a fixed \
             cluster, or let the `command` policy ask your own scaler",
        )),
        _ => Ok(()),
    }
}

impl Scenario<'_> {
    pub fn info(&self, name: Option<RunName>) -> RunInfo {
        self.plan.run_info(name, Source::Simulated, Speed::REAL, self.seed)
    }

    pub fn summary(&self) -> Result<Summary> {
        self.analyse(&self.info(None), |builder| Replay::new(*self, builder).run())
    }

    pub fn summary_with_log(&self, info: &RunInfo, log: &mut impl EventSink) -> Result<Summary> {
        self.analyse(info, |builder| Replay::new(*self, &mut Both(log, builder)).run())
    }

    fn analyse(&self, info: &RunInfo, replay: impl FnOnce(&mut LedgerBuilder) -> Result<()>) -> Result<Summary> {
        refuse_external(self.plan)?;
        let mut builder = LedgerBuilder::with_capacity(self.workload.job_count() as usize);
        replay(&mut builder)?;
        Ok(Summary::of(info, &builder.finish()))
    }
}
