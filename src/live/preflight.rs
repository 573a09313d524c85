//! Refuses a workload that a plan cannot replay, before anything is launched for it.

use anyhow::Result;

use crate::engine::model::{Span, Speed, Time};
use crate::engine::workload::Workload;
use crate::plan::Plan;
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
    plan.workload_flaw(workload).map_or(Ok(()), |cause| Err(Exit::Usage.because(cause)))
}
