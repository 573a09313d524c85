//! EC2 Auto Scaling's target tracking on backlog per instance, with a group that holds the size in between.

use serde::{Deserialize, Serialize};

use super::situation::workers_for;
use super::{Decision, Flaw, Policy, Situation, Wake, require, require_length};
use crate::engine::model::Span;
use crate::engine::model::scaling::{Limit, Restraint};

/// Target tracking scales in only when the metric is below this share of its target.
const LOW_ALARM: f64 = 0.9;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AwsBacklog {
    pub min: u32,
    pub max: u32,
    acceptable_delay: Span,
    /// The mean time that a worker needs for one message.
    job_time: Span,
    /// How often the metric is published.
    period: Span,
    /// Data points in a row that set off each alarm.
    scale_out_points: u32,
    scale_in_points: u32,
    wake: Option<WakeAlarm>,
}

/// A second alarm, on the queue alone, that lifts the group from zero. AWS's recipe has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with keys such as `above:` and `size:`, or {}")]
struct WakeAlarm {
    /// Waiting jobs.
    above: u64,
    points: u32,
    size: u32,
}

impl Default for WakeAlarm {
    fn default() -> Self {
        Self { above: 0, points: 1, size: 1 }
    }
}

pub struct AwsBacklogPolicy {
    plan: AwsBacklog,
    desired: Option<u32>,
    high_points: u32,
    low_points: u32,
    wake_points: u32,
    /// Whether jobs have waited at zero with nothing to wake the group, and whether that has been said.
    is_stuck: bool,
    has_told: bool,
    restraint: Option<Restraint>,
}

impl Default for AwsBacklog {
    fn default() -> Self {
        Self {
            min: 1,
            max: u32::MAX,
            acceptable_delay: Span::secs(60),
            job_time: Span::secs(5),
            period: Span::secs(60),
            scale_out_points: 3,
            scale_in_points: 15,
            wake: None,
        }
    }
}

impl AwsBacklog {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        require_length("acceptable_delay", self.acceptable_delay)
            .or(require_length("job_time", self.job_time))
            .or(require_length("period", self.period))
            .or(require(self.scale_out_points > 0, "scale_out_points", "it must be at least 1"))
            .or(require(self.scale_in_points > 0, "scale_in_points", "it must be at least 1"))
            .or(require(self.wake.as_ref().is_none_or(|wake| wake.points > 0), "wake.points", "it must be at least 1"))
            .or(require(self.wake.as_ref().is_none_or(|wake| wake.size > 0), "wake.size", "it must be at least 1"))
    }

    pub(super) fn start(&self) -> AwsBacklogPolicy {
        AwsBacklogPolicy {
            plan: self.clone(),
            desired: None,
            high_points: 0,
            low_points: 0,
            wake_points: 0,
            is_stuck: false,
            has_told: false,
            restraint: None,
        }
    }
}

impl AwsBacklogPolicy {
    /// Returns whether another equal data point would change nothing.
    fn publish(&mut self, situation: &Situation<'_>, desired: u32) -> bool {
        let (plan, before) = (&self.plan, self.memory());
        let target = plan.acceptable_delay.seconds() / plan.job_time.seconds();
        let in_service = situation.workers.iter().filter(|worker| worker.ready_since.is_some()).count();
        // A division by zero gives CloudWatch no data point, and neither alarm goes off without one.
        let backlog = (in_service > 0).then(|| situation.waiting as f64 / in_service as f64);
        let streak = |breached: bool, points: u32, most: u32| if breached { (points + 1).min(most) } else { 0 };
        self.high_points =
            streak(backlog.is_some_and(|backlog| backlog > target), self.high_points, plan.scale_out_points);
        self.low_points =
            streak(backlog.is_some_and(|backlog| backlog < target * LOW_ALARM), self.low_points, plan.scale_in_points);
        let needed = workers_for(situation.waiting as f64, target);
        let wanted = needed.clamp(plan.min, plan.max);
        let is_pending = (1..plan.scale_out_points).contains(&self.high_points) && wanted > desired;
        self.restraint = match is_pending {
            true => Some(Restraint { wanted: needed, limit: Limit::Stabilization }),
            false => Restraint::of_bounds(needed, 0, plan.max),
        };
        if self.high_points == plan.scale_out_points {
            self.desired = Some(desired.max(wanted));
        } else if self.low_points == plan.scale_in_points {
            self.desired = Some(desired.min(wanted));
        }
        match &plan.wake {
            Some(wake) => {
                self.wake_points = streak(situation.waiting > wake.above, self.wake_points, wake.points);
                if desired == 0 && self.wake_points == wake.points {
                    self.desired = Some(wake.size.min(plan.max));
                }
            }
            None => self.is_stuck |= desired == 0 && situation.waiting > 0,
        }
        before == self.memory()
    }

    fn memory(&self) -> (Option<u32>, [u32; 3]) {
        (self.desired, [self.high_points, self.low_points, self.wake_points])
    }
}

impl Policy for AwsBacklogPolicy {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let desired = *self.desired.get_or_insert(situation.size().clamp(self.plan.min, self.plan.max));
        let settled = situation.beat(self.plan.period).is_some() && self.publish(situation, desired);
        let wake = Wake::on_beat(settled, situation.next_beat(self.plan.period));
        (Decision::Size(self.desired.unwrap_or(desired)), wake)
    }

    fn restraint(&self, _: &Situation<'_>) -> Option<Restraint> {
        self.restraint
    }

    fn take_notice(&mut self) -> Option<String> {
        (self.is_stuck && !std::mem::replace(&mut self.has_told, true)).then(|| {
            "jobs wait, but with no instance the backlog per instance has no value, so the group stays at zero; set \
             controller.policy.min to 1, or add an alarm with controller.policy.wake"
                .to_owned()
        })
    }
}
