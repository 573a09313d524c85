//! Holds a plan and a workload against what the plan's pool and queue can do.

use super::pool::{Lack, PoolPlan};
use super::queue::QueuePlan;
use super::{Flaw, Plan, first_flaw};
use crate::engine::control::controller::ScaleIn;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::workload::Workload;

impl Plan {
    /// Whether someone else scales the pool.
    pub fn has_outside_scaler(&self) -> bool {
        matches!(
            (&self.controller.policy, &self.pool),
            (PolicyPlan::External(_), _) | (PolicyPlan::Kubernetes(_), PoolPlan::Kubernetes(_))
        )
    }

    /// What a simulation could do, but real workers cannot.
    pub(super) fn live_flaw(&self) -> Option<Flaw> {
        let (pool, controller, outside_scaler) =
            (self.pool.capabilities(), &self.controller, self.has_outside_scaler());
        let has_commands = controller.kill.is_some() || controller.restart.is_some();
        let lacks_program = matches!(&self.queue, QueuePlan::Command(queue) if queue.command.is_none());
        first_flaw([
            (lacks_program, "queue", "a live run needs `command`, the program that enqueues each job"),
            (
                !self.queue.capabilities().reaches_other_machines && !pool.is_on_this_machine,
                "pool.type",
                "the embedded queue serves only the local pool; set queue.type to amqp, redis, sqs, http, slurm or torque",
            ),
            (
                !pool.launches && !outside_scaler,
                "controller.policy",
                "an external pool needs `policy: {type: external}`",
            ),
            (outside_scaler && pool.instructs_workers, "pool.type", "the external policy needs `pool: {type: external}`, or a kubernetes pool"),
            (
                !pool.instructs_workers && self.job.command.is_some() && self.queue.capabilities().is_broker,
                "job.command",
                "outside workers do not read the plan; give it to them as `epumgmt worker --command`",
            ),
            (has_commands && !outside_scaler, "controller", "`kill` and `restart` are for the external policy"),
            (
                controller.service.is_some() && (pool.is_on_this_machine || !pool.instructs_workers),
                "controller.service",
                "only the controller of a hosts or ec2 pool can run on a service's machine",
            ),
            (
                controller.ssh.is_some() && controller.service.is_none(),
                "controller.ssh",
                "this is for a controller on a service's machine; write pool.ssh",
            ),
            (
                !outside_scaler && pool.signal.is_err() && controller.scale_in != Some(ScaleIn::Kill),
                "pool.start_by",
                "without SSH a worker cannot be told to drain; add `scale_in: kill` to the controller section",
            ),
        ])
        .or_else(|| self.pool.kind().live_flaw("pool"))
        .or_else(|| self.live_pods_flaw())
        .or_else(|| self.live_worker_flaw())
    }

    /// Why one of the workload's faults could not be injected.
    pub fn workload_flaw(&self, workload: &Workload) -> Option<String> {
        let (pool, controller) = (self.pool.capabilities(), &self.controller);
        let outage = (!self.has_outside_scaler() || (controller.kill.is_some() && controller.restart.is_some()))
            .then_some(())
            .ok_or(Lack::Commands("`controller.kill` and `controller.restart` commands"));
        let (kind, lack) = workload.faults().find_map(|fault| {
            Some((fault.kind, fault.definition().effects().find_map(|effect| pool.carry_out(effect, outage).err())?))
        })?;
        let starter = self.queue.capabilities().starter_plan;
        Some(match lack {
            Lack::Commands(missing) => format!(
                "the workload has {kind} lines, and with someone else's pool or scaler those need {missing} in the plan; \
                 `epumgmt starter-plan {starter}` prints a plan that can kill"
            ),
            Lack::Pool(needed) => format!("the workload has {kind} lines, which need {needed}"),
        })
    }

    /// What the user must know before a launch that shows the broker's password to others.
    pub fn password_warning(&self) -> Option<&'static str> {
        self.pool.capabilities().password_warning.filter(|_| self.queue.capabilities().is_broker)
    }
}
