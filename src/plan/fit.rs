//! Holds a plan and a workload against what the plan's pool and queue can do.

use super::pool::{Lack, PoolPlan};
use super::queue::{QueuePlan, Shelf};
use super::{Flaw, Plan, first_flaw};
use crate::engine::control::controller::ScaleIn;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::wording::{printable, suggestion};
use crate::engine::workload::Workload;
use crate::engine::workload::fault::{Effect, Fault};

const OWN_MACHINES: &str = "a local, hosts or ec2 pool; elsewhere, a FAULT can run a command of yours";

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
        .or_else(|| match self.proxy.as_ref().map(|_| self.have_proxy()) {
            Some(Err(Lack::Setup(needed))) => Some(("proxy".to_owned(), format!("it needs {needed}"))),
            _ => None,
        })
        .or_else(|| self.live_pods_flaw())
        .or_else(|| self.live_worker_flaw())
    }

    /// Why one of the workload's faults could not be injected.
    pub fn workload_flaw(&self, workload: &Workload) -> Option<String> {
        workload.faults().find_map(|fault| self.unknown_fault(fault).or_else(|| self.fault_flaw(fault)))
    }

    /// The one flaw that a simulation has too.
    pub fn unknown_fault(&self, fault: &Fault) -> Option<String> {
        let name = fault.name.filter(|&name| !self.faults.contains_key(name))?;
        let nearest = suggestion(name, self.faults.keys().map(String::as_str));
        Some(format!("the workload has a FAULT `{}`, and the plan's `faults` have none{nearest}", printable(name)))
    }

    pub fn fault_flaw(&self, fault: &Fault) -> Option<String> {
        let (kind, starter) = (fault.kind, self.queue.capabilities().starter_plan);
        Some(match fault.definition().effects().find_map(|effect| self.carry_out(effect).err())? {
            Lack::Commands(missing) => format!(
                "the workload has {kind} lines, and with someone else's pool or scaler those need {missing} in the plan; \
                 `epumgmt starter-plan {starter}` prints a plan that can kill"
            ),
            Lack::Setup(needed) => format!("the workload has {kind} lines, which need {needed}"),
        })
    }

    fn carry_out(&self, effect: Effect) -> Result<(), Lack> {
        let (pool, controller, is_ours) = (self.pool.capabilities(), &self.controller, !self.has_outside_scaler());
        let need = |has: bool, what| has.then_some(()).ok_or(Lack::Setup(what));
        match effect {
            Effect::EndWorkers(_) => pool.kill,
            Effect::WarnWorkers => pool.signal,
            Effect::FreezeWorkers | Effect::ThawWorkers => pool.signal.and(pool.pause),
            Effect::WithholdMachines => need(pool.launches, "a pool that epumgmt owns and scales"),
            Effect::StopController | Effect::StartController => (is_ours
                || (controller.kill.is_some() && controller.restart.is_some()))
            .then_some(())
            .ok_or(Lack::Commands("`controller.kill` and `controller.restart` commands")),
            Effect::CutWorkers | Effect::SlowWorkers | Effect::StopBroker => self.have_proxy(),
            Effect::BlindScaler => need(is_ours, "one of epumgmt's policies; a FAULT can stop someone else's metrics"),
            Effect::EndJobs => need(pool.instructs_workers, OWN_MACHINES)
                .and(pool.signal)
                .and(need(self.queue.capabilities().shelf != Shelf::Cluster, "workers that run the jobs themselves"))
                .and(need(
                    self.framework().is_none_or(|it| it.habits().forks),
                    "a worker that gives each job a process",
                )),
            Effect::Mend | Effect::RunCommand | Effect::UndoCommand => Ok(()),
        }
    }

    fn have_proxy(&self) -> Result<(), Lack> {
        let has_url = match &self.queue {
            QueuePlan::Amqp(_) | QueuePlan::Http(_) | QueuePlan::Redis(_) => true,
            QueuePlan::Command(queue) => queue.url.is_some(),
            QueuePlan::Embedded(_) | QueuePlan::Sqs(_) | QueuePlan::Torque(_) | QueuePlan::Slurm(_) => false,
        };
        let (pool, listens) =
            (self.pool.capabilities(), self.proxy.as_ref().is_some_and(|proxy| proxy.listen.is_some()));
        let needs = [
            (has_url, "a queue of type amqp or redis, or a command queue with a `url`"),
            (pool.instructs_workers, OWN_MACHINES),
            (
                pool.is_on_this_machine || listens,
                "`proxy.listen`, an address of this machine that the workers can reach",
            ),
        ];
        needs.into_iter().find(|(has, _)| !has).map_or(Ok(()), |(_, what)| Err(Lack::Setup(what)))
    }

    /// What the user must know before a launch that shows the broker's password to others.
    pub fn password_warning(&self) -> Option<&'static str> {
        self.pool.capabilities().password_warning.filter(|_| self.queue.capabilities().is_broker)
    }
}
