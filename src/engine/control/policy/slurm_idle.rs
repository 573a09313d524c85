//! Slurm's power saving: nodes resume for waiting jobs, and are suspended once they have been idle for a while.

use serde::{Deserialize, Serialize};

use super::{Decision, Policy, Situation, Wake};
use crate::engine::model::scaling::{Limit, Restraint};
use crate::engine::model::{Span, Time, WorkerId};

const MINUTE: Span = Span::secs(60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlurmIdle {
    pub min: u32,
    pub max: u32,
    idle_time: Span,
    /// A suspended node counts against `max` for this long.
    suspend_timeout: Span,
    /// Nodes a minute. As in Slurm, 0 is no limit.
    resume_rate: u32,
    suspend_rate: u32,
}

pub struct SlurmIdlePolicy {
    plan: SlurmIdle,
    /// When each node that still counts against a limit was suspended.
    suspensions: Vec<Time>,
    restraint: Option<Restraint>,
}

impl Default for SlurmIdle {
    fn default() -> Self {
        Self {
            min: 0,
            max: u32::MAX,
            idle_time: Span::secs(600),
            suspend_timeout: Span::secs(30),
            resume_rate: 300,
            suspend_rate: 60,
        }
    }
}

impl SlurmIdle {
    pub(super) fn start(&self) -> SlurmIdlePolicy {
        SlurmIdlePolicy { plan: self.clone(), suspensions: Vec::new(), restraint: None }
    }
}

/// How many of `times` lie less than `window` back. Brings `wake` forward to when the first of them no longer does.
fn count_recent(times: impl Iterator<Item = Time>, window: Span, now: Time, wake: &mut Time) -> u32 {
    let expiries = times.map(|time| time + window).filter(|&expiry| expiry > now);
    expiries.inspect(|&expiry| *wake = expiry.min(*wake)).count() as u32
}

fn allowance(rate: u32, used: u32) -> u32 {
    if rate == 0 { u32::MAX } else { rate.saturating_sub(used) }
}

impl SlurmIdlePolicy {
    fn resume(&mut self, situation: &Situation<'_>, wake: &mut Time) -> u32 {
        let (plan, now, size) = (&self.plan, situation.now, situation.size());
        let wanted = situation.shortfall().max(plan.min.saturating_sub(size));
        self.restraint = None;
        if wanted == 0 {
            return 0;
        }
        let powering_down = count_recent(self.suspensions.iter().copied(), plan.suspend_timeout, now, wake);
        // Workers that this controller found at its start are not its own resumes.
        let resumes = situation.workers.iter().map(|worker| worker.first_seen).filter(|&at| at > situation.started);
        let resumed = count_recent(resumes, MINUTE, now, wake);
        let (room, allowed) = (plan.max.saturating_sub(size + powering_down), allowance(plan.resume_rate, resumed));
        let (most, limit) = if room <= allowed { (room, Limit::Maximum) } else { (allowed, Limit::Rate) };
        self.restraint = (wanted > most).then(|| Restraint { wanted: size.saturating_add(wanted), limit });
        wanted.min(most)
    }

    fn suspend(&mut self, situation: &Situation<'_>, wake: &mut Time) -> Vec<WorkerId> {
        let (plan, now) = (&self.plan, situation.now);
        let spare = if situation.waiting == 0 { situation.size().saturating_sub(plan.min) } else { 0 };
        if spare == 0 {
            return Vec::new();
        }
        let suspended = count_recent(self.suspensions.iter().copied(), MINUTE, now, wake);
        let most = spare.min(allowance(plan.suspend_rate, suspended)) as usize;
        let (mut remove, mut next_since, due_since) = (Vec::new(), Time::NEVER, now - plan.idle_time);
        for worker in situation.workers {
            if worker.idle_since > due_since {
                next_since = next_since.min(worker.idle_since);
            } else if remove.len() < most {
                remove.push(worker.id.clone());
            }
        }
        *wake = (next_since + plan.idle_time).min(*wake);
        self.suspensions.extend(remove.iter().map(|_| now));
        remove
    }
}

impl Policy for SlurmIdlePolicy {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let remembered = self.plan.suspend_timeout.max(MINUTE);
        self.suspensions.retain(|&at| at + remembered > situation.now);
        let mut at = Time::NEVER;
        let (launch, remove) = (self.resume(situation, &mut at), self.suspend(situation, &mut at));
        (Decision::Change { launch, remove }, Wake { at, on_load: true })
    }

    fn restraint(&self, _: &Situation<'_>) -> Option<Restraint> {
        self.restraint
    }
}
