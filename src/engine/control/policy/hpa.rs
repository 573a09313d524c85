//! Kubernetes' Horizontal Pod Autoscaler, with a Deployment that holds the size between its syncs.

use std::collections::VecDeque;

use serde::Deserialize;

use super::situation::{Metric, workers_for};
use super::{Decision, Flaw, Policy, Situation, Wake, require, require_amount, require_length};
use crate::engine::model::Span;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hpa {
    pub min: u32,
    pub max: u32,
    pub(super) metric: Metric,
    pub(super) target: f64,
    pub(super) tolerance: f64,
    pub(super) period: Span,
    /// Scaling down uses the highest recommendation of this long.
    pub(super) stabilization: Span,
    /// One sync adds at most the larger of these two.
    pub(super) scale_up_workers: u32,
    pub(super) scale_up_percent: u32,
}

pub struct HpaPolicy {
    plan: Hpa,
    /// Absent before the first tick.
    replicas: Option<u32>,
    /// Highest first, each with the last beat on which it was made. The latest holds until the next sync.
    recommendations: VecDeque<(u32, i64)>,
}

impl Default for Hpa {
    fn default() -> Self {
        Self {
            min: 1,
            max: u32::MAX,
            metric: Metric::Utilization,
            target: 80.0,
            tolerance: 0.1,
            period: Span::secs(15),
            stabilization: Span::secs(300),
            scale_up_workers: 4,
            scale_up_percent: 100,
        }
    }
}

impl Hpa {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        require(self.min > 0, "min", "an HPA cannot scale from 0; the keda policy can")
            .or(require(self.target.is_finite() && self.target > 0.0, "target", "it must be a number above 0"))
            .or(require_amount("tolerance", self.tolerance))
            .or(require_length("period", self.period))
    }

    pub(super) fn start(&self) -> HpaPolicy {
        HpaPolicy { plan: self.clone(), replicas: None, recommendations: VecDeque::new() }
    }

    fn recommend(&self, total: f64, current: u32) -> u32 {
        let ratio = total / (self.target * f64::from(current));
        let tolerated = (1.0 - self.tolerance..=1.0 + self.tolerance).contains(&ratio);
        if tolerated { current } else { workers_for(total, self.target).clamp(self.min, self.max) }
    }
}

impl HpaPolicy {
    /// Returns whether a sync with the same load would change nothing.
    fn sync(&mut self, situation: &Situation<'_>, beat: i64, current: u32) -> bool {
        let plan = &self.plan;
        let wanted = plan.recommend(situation.total(plan.metric), current);
        match self.recommendations.back_mut() {
            Some((_, last_made)) => *last_made = beat - 1,
            // As in Kubernetes, a new autoscaler takes the size that it finds as a recommendation.
            None => self.recommendations.push_back((current, beat)),
        }
        let is_recent = |made: i64| (beat - made).saturating_mul(plan.period.0) < plan.stabilization.0;
        self.recommendations.retain(|&(size, made)| size > wanted && is_recent(made));
        self.recommendations.push_back((wanted, beat));

        let by_percent = workers_for(f64::from(current) * f64::from(plan.scale_up_percent), 100.0);
        let most = current.saturating_add(plan.scale_up_workers.max(by_percent));
        let replicas = if wanted > current { wanted.min(most) } else { self.recommendations[0].0.min(current) };
        self.replicas = Some(replicas);
        replicas == current && self.recommendations.len() == 1
    }
}

impl Policy for HpaPolicy {
    fn decide(&mut self, situation: &Situation<'_>) -> (Decision, Wake) {
        let current = *self.replicas.get_or_insert(situation.size().clamp(self.plan.min, self.plan.max));
        let settled = situation.beat(self.plan.period).is_some_and(|beat| self.sync(situation, beat, current));
        let wake = Wake::on_beat(settled, situation.next_beat(self.plan.period));
        (Decision::Size(self.replicas.unwrap_or(current)), wake)
    }
}
