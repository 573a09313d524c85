//! What follows for workers that are pods, or that stand for pods.

use super::framework::Framework;
use super::pool::PoolPlan;
use super::queue::{QueuePlan, Shelf};
use super::worker::Testimony;
use super::{Flaw, Plan, first_flaw};
use crate::engine::control::controller::ScaleIn;
use crate::engine::control::kubernetes::autoscaler::Kind;
use crate::engine::control::policy::{Model, PolicyPlan};
use crate::engine::model::Span;

impl Plan {
    /// Whether a manifest or a cluster has the workers' grace period.
    pub(super) fn has_pod_template(&self) -> bool {
        matches!(self.pool, PoolPlan::Kubernetes(_)) || matches!(self.controller.policy, PolicyPlan::Kubernetes(_))
    }

    pub(super) fn pods_grace(&self) -> Option<Span> {
        let modelled = self.controller.policy.model().map(|model| model.grace);
        match &self.pool {
            PoolPlan::Kubernetes(pool) => pool.contents.grace.or(modelled).or(Some(Model::DEFAULT_GRACE)),
            _ if self.queue.capabilities().shelf == Shelf::Cluster => None,
            // A plan that says how workers are scaled in means just that.
            _ => modelled.filter(|_| self.has_pod_template() || self.controller.scale_in.is_none()),
        }
    }

    /// What makes the user's worker tell of its jobs from its first moment.
    pub(super) fn pods_variables(&self) -> Vec<(&'static str, &'static str)> {
        let unbuffered = ("PYTHONUNBUFFERED", "1");
        match (self.testimony(), self.framework()) {
            (None, _) => Vec::new(),
            (Some(Testimony::CeleryEvents), _) => vec![("CELERY_WORKER_TASK_EVENTS", "1")],
            (Some(Testimony::Output), Some(Framework::Celery)) => vec![unbuffered, ("CELERY_WORKER_LOGLEVEL", "INFO")],
            (Some(Testimony::Output), _) => vec![unbuffered],
        }
    }

    /// A caution if no trigger names the run's queue. A framework may put a prefix before the name.
    pub(super) fn unwatched_queue(&self) -> Option<String> {
        let (PoolPlan::Kubernetes(_), PolicyPlan::Kubernetes(policy)) = (&self.pool, &self.controller.policy) else {
            return None;
        };
        let name = match &self.queue {
            QueuePlan::Amqp(queue) => queue.name.as_ref(),
            QueuePlan::Redis(queue) => queue.name.as_ref(),
            QueuePlan::Sqs(queue) => queue.name.as_ref(),
            _ => None,
        }?;
        let other = policy.queues.first().filter(|_| !policy.queues.iter().any(|queue| queue.ends_with(name)))?;
        Some(format!(
            "the manifest's trigger watches `{other}` and the run's queue is `{name}`, so on a cluster KEDA would not \
             see the jobs; make them the same"
        ))
    }

    /// Whether each worker takes one job and ends, as the pod of a ScaledJob does.
    pub fn has_single_use_workers(&self) -> bool {
        self.controller.policy.model().is_some_and(|model| matches!(model.autoscaler.kind, Kind::ScaledJob(_)))
    }

    pub(super) fn live_pods_flaw(&self) -> Option<Flaw> {
        let (framework, shelf) = (self.framework(), self.queue.capabilities().shelf);
        if !matches!(self.pool, PoolPlan::Kubernetes(_)) {
            return first_flaw([(
                self.has_single_use_workers() && (framework.is_some() || shelf == Shelf::Cluster),
                "controller.policy",
                "outside a kubernetes pool, only epumgmt's own worker can stand for the pod of a ScaledJob",
            )]);
        }
        let is_nameless = match &self.queue {
            QueuePlan::Amqp(queue) => queue.name.is_none(),
            QueuePlan::Redis(queue) => queue.name.is_none(),
            QueuePlan::Sqs(queue) => queue.name.is_none() && queue.url.is_none(),
            _ => false,
        };
        first_flaw([
            (
                framework.is_none() && shelf != Shelf::Amqp,
                "queue.type",
                "in a pod, `epumgmt worker` serves only an amqp queue; or describe your own under `worker`",
            ),
            (
                is_nameless && framework != Some(Framework::Celery),
                "queue",
                "pods do not read the plan, so give the `name` of the queue that they serve",
            ),
            (
                self.has_outside_scaler() && self.controller.scale_in == Some(ScaleIn::Kill),
                "controller.scale_in",
                "the cluster gives each pod its grace period; shorten terminationGracePeriodSeconds instead",
            ),
        ])
    }
}
