//! Refuses a workload that a plan cannot replay, before anything is launched for it.

use anyhow::Result;

use crate::engine::model::{Span, Speed, Time};
use crate::engine::workload::Workload;
use crate::engine::workload::fault::Effect;
use crate::plan::Plan;
use crate::plan::pool::PoolPlan;
use crate::plan::queue::QueueKind;
use crate::sys::exit::Exit;

/// `time_left` is what remains of the pool's `max_lifetime`.
pub fn check(plan: &Plan, workload: &Workload, speed: Speed, time_left: Span) -> Result<()> {
    let needed = speed.to_real(workload.last_event() - Time::ZERO);
    if needed > time_left {
        let whole = |span: Span| Span::from_seconds(span.seconds().max(0.0).round());
        return Err(Exit::Usage.because(format!(
            "the workload's last event comes after {} of real time, but the pool ends itself in {}; raise \
             pool.max_lifetime or --speed in a new run",
            whole(needed),
            whole(time_left)
        )));
    }
    let PoolPlan::External(pool) = &plan.pool else { return Ok(()) };
    let starter = match plan.queue.kind() {
        QueueKind::Slurm => "slurm-kill",
        QueueKind::Torque => "torque-kill",
        QueueKind::Embedded | QueueKind::Amqp | QueueKind::Http => "external",
    };
    let can_kill_controller = plan.controller.kill.is_some() && plan.controller.restart.is_some();
    let unmet = |effect: Effect| match effect {
        Effect::EndWorkers(_) => pool.kill.is_none().then_some(Some("a `pool.kill` command")),
        Effect::StopController | Effect::StartController => {
            (!can_kill_controller).then_some(Some("`controller.kill` and `controller.restart` commands"))
        }
        Effect::WarnWorkers | Effect::FreezeWorkers | Effect::ThawWorkers | Effect::WithholdMachines => Some(None),
    };
    match workload.faults().find_map(|fault| Some((fault.kind, fault.definition().effects().find_map(unmet)?))) {
        Some((kind, Some(missing))) => Err(Exit::Usage.because(format!(
            "the workload has {kind} lines, and on an external pool those need {missing} in the plan; \
             `epumgmt starter-plan {starter}` prints a plan that can kill"
        ))),
        Some((kind, None)) => {
            Err(Exit::Usage.because(format!("the workload has {kind} lines, which need a pool that epumgmt owns")))
        }
        None => Ok(()),
    }
}
