//! Simulates a plan: makes a scenario of it, and a summary of what happens.

#[cfg(test)]
mod tests;

use anyhow::Result;

use crate::engine::analysis::{BYTES_PER_JOB, History, HistoryBuilder, Summary};
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::{RunName, Speed, Time};
use crate::engine::sim::{Delays, Scenario, Simulation};
use crate::engine::workload::Workload;
use crate::plan::Plan;
use crate::plan::simulation::SimulationPlan;
use crate::scaler;
use crate::sys::exit::Exit;
use crate::sys::memory;

/// Virtual time has too many ticks to wait out a broken program's timeout at each.
const SCALER_PATIENCE: u32 = 3;

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub plan: &'a Plan,
    pub workload: &'a Workload,
    pub seed: u64,
}

/// Gives each event to a log and to the analysis.
struct Both<'a, S>(&'a mut S, &'a mut HistoryBuilder);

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

impl Trial<'_> {
    pub fn info(&self, name: Option<RunName>) -> RunInfo {
        self.plan.run_info(name, Source::Simulated, Speed::REAL, self.seed)
    }

    pub fn summary(&self) -> Result<Summary> {
        Ok(Summary::of(&self.info(None), &self.history()?))
    }

    pub fn history(&self) -> Result<History> {
        self.record(|builder| Simulation::new(&self.scenario(), builder).run())
    }

    pub fn history_with_log(&self, log: &mut impl EventSink) -> Result<History> {
        self.record(|builder| Simulation::new(&self.scenario(), &mut Both(log, builder)).run())
    }

    fn scenario(&self) -> Scenario<'_> {
        let Self { plan, workload, seed } = *self;
        let (pool, SimulationPlan { launch, dispatch, overhead, redelivery, shutdown }) =
            (plan.pool.shared(), plan.simulation);
        let unrun = plan.job.command.as_ref().map(|_| "job.command is not run; each job takes its sleep, and succeeds");
        let unrun = unrun.filter(|_| plan.job.failure_rate == 0.0);
        Scenario {
            workload,
            seed,
            deadline: plan.deadline(workload, Speed::REAL),
            rules: plan.rules(Speed::REAL),
            policy: Box::new(|| scaler::start_with_patience(&plan.controller.policy, SCALER_PATIENCE)),
            initial_size: plan.controller.policy.initial_size(),
            restart_after: plan.controller.restart_after,
            max_lifetime: pool.max_lifetime,
            delivery: plan.delivery(),
            reasons: plan.reasons(),
            delays: Delays { launch, boot: pool.boot, dispatch, overhead, redelivery, shutdown },
            services: plan.service_instances().map(|(name, price)| (name.to_owned(), price)).collect(),
            notices: unrun.into_iter().map(str::to_owned).chain(plan.controller.policy.notes().to_vec()).collect(),
        }
    }

    fn record(&self, simulation: impl FnOnce(&mut HistoryBuilder) -> Result<()>) -> Result<History> {
        refuse_external(self.plan)?;
        if let Some(flaw) = self.workload.faults().find_map(|fault| self.plan.unknown_fault(fault)) {
            return Err(Exit::Usage.because(flaw));
        }
        let jobs = self.workload.job_count();
        memory::require(jobs * BYTES_PER_JOB, format_args!("simulating {jobs} jobs"))?;
        let mut builder = HistoryBuilder::with_capacity(jobs as usize);
        simulation(&mut builder)?;
        Ok(builder.finish())
    }
}
