//! Puts together how jobs are delivered, from what the plan says of the queue, the worker and the job.

use super::Plan;
use super::framework::Framework;
use super::queue::{QueuePlan, Shelf};
use crate::engine::control::controller::ScaleIn;
use crate::engine::model::Span;
use crate::engine::model::delivery::{Ack, Comeback, Delivery, Reasons, Retries, SWEEP_PERIOD};

/// Kombu's, on Redis and for the queues that it makes on SQS.
const CELERY_ON_REDIS: Span = Span::secs(3600);
const CELERY_ON_SQS: Span = Span::secs(1800);
const RABBITMQ_HEARTBEAT: Span = Span::secs(60);
/// That of SQS, which is taken for any other queue too.
const USUAL_VISIBILITY: Span = Span::secs(30);

impl Plan {
    /// What the plan or the framework says, if either does.
    pub fn stated_ack(&self) -> Option<Ack> {
        self.worker.ack.or(self.framework().map_or(Some(Ack::Late), |framework| framework.habits().ack))
    }

    pub fn ack(&self) -> Ack {
        // A list is popped, and whoever reads the others has to acknowledge.
        let is_popped = matches!(self.queue.capabilities().shelf, Shelf::RedisList | Shelf::Unseen);
        self.stated_ack().unwrap_or(if is_popped { Ack::Early } else { Ack::Late })
    }

    pub fn visibility_timeout(&self) -> Span {
        let queue = self.queue.capabilities();
        queue.visibility_timeout.unwrap_or(match (self.framework(), queue.shelf) {
            (Some(Framework::Celery), Shelf::Sqs) => CELERY_ON_SQS,
            (Some(Framework::Celery), _) => CELERY_ON_REDIS,
            _ => USUAL_VISIBILITY,
        })
    }

    fn comeback(&self) -> Comeback {
        let timeout = self.visibility_timeout();
        match (self.framework(), self.queue.capabilities().shelf) {
            (_, Shelf::Embedded | Shelf::Amqp | Shelf::Cluster) | (None, Shelf::RedisList | Shelf::RedisStream) => {
                Comeback::AtDeath
            }
            (Some(Framework::Celery), Shelf::RedisList | Shelf::Unseen) => Comeback::Swept(timeout),
            (None, Shelf::Sqs) | (_, Shelf::RedisList | Shelf::Unseen) => Comeback::AfterDeath(timeout),
            (Some(_), Shelf::Sqs | Shelf::RedisStream) => Comeback::Timeout(timeout),
        }
    }

    /// For workers of the user's, which take the broker's heartbeat unless the plan says otherwise.
    fn amqp_lease(&self) -> Option<Span> {
        let QueuePlan::Amqp(queue) = &self.queue else { return None };
        (self.framework().is_some() && queue.stated_heartbeat.is_none())
            .then_some(RABBITMQ_HEARTBEAT + RABBITMQ_HEARTBEAT)
    }

    pub fn delivery(&self) -> Delivery {
        let (queue, ack, habits) = (self.queue.capabilities(), self.ack(), self.framework().map(Framework::habits));
        let running = u32::from(ack == Ack::Late);
        let prefetch = self.worker.prefetch.or(habits.as_ref().and_then(|habits| habits.prefetch));
        let renews = self.framework().is_none() && queue.is_reported_in_logs;
        Delivery {
            is_pushed: queue.shelf == Shelf::Amqp,
            on_job_kill: self
                .worker
                .on_job_kill
                .or(habits.as_ref().map(|habits| habits.on_job_kill))
                .unwrap_or_default(),
            lease: self.amqp_lease().or(queue.delivery.lease).or(renews.then(|| self.visibility_timeout())),
            timeout: queue.delivery.timeout.filter(|_| ack == Ack::Late),
            limit: queue.delivery.limit,
            ack,
            reserve: prefetch.unwrap_or(running).saturating_sub(running),
            comeback: self.comeback(),
            grace: self.grace(),
            is_single_use: self.has_single_use_workers(),
            gives_up_after: habits.as_ref().and_then(|habits| habits.gives_up_after),
            retries: Retries {
                count: self.job.retries.or(habits.as_ref().map(|habits| habits.retries)).unwrap_or(0),
                delay: self.job.retry_delay.or(habits.as_ref().map(|habits| habits.retry_delay)).unwrap_or_default(),
                failure_rate: self.job.failure_rate,
                in_place: habits.is_none(),
            },
        }
    }

    pub fn reasons(&self) -> Reasons {
        let Delivery { ack, reserve, comeback, grace, .. } = self.delivery();
        let cut_off = grace.filter(|_| self.controller.scale_in != Some(ScaleIn::Kill)).map(|grace| {
            match self.has_pod_template() && self.worker.grace.is_none() {
                true => {
                    "a pod has only its terminationGracePeriodSeconds after SIGTERM; raise that above the longest job"
                        .to_owned()
                }
                false => {
                    format!("a worker has {grace} from SIGTERM to SIGKILL; raise worker.grace above the longest job")
                }
            }
        });
        let stranded = match comeback {
            Comeback::AtDeath => None,
            _ if ack == Ack::Early && reserve == 0 => None,
            Comeback::AfterDeath(timeout) | Comeback::Timeout(timeout) => Some(format!(
                "a dead worker's jobs stay hidden for the visibility timeout of {timeout}; lower it{}",
                if reserve > 0 { ", or the prefetch" } else { "" }
            )),
            Comeback::Swept(timeout) => Some(format!(
                "on Redis a dead Celery worker's tasks come back only after the visibility_timeout of {timeout}, when \
                 another worker starts or looks for them, which each does every {} s; lower visibility_timeout, and \
                 worker_prefetch_multiplier",
                SWEEP_PERIOD.seconds()
            )),
        };
        let Some(habits) = self.framework().map(Framework::habits) else {
            return Reasons { stranded, cut_off, ..Reasons::default() };
        };
        let duplicated = match comeback {
            Comeback::Timeout(timeout) | Comeback::Swept(timeout) => format!(
                "a job that a living worker holds for longer than the visibility timeout of {timeout} is delivered \
                 again; raise it above the longest job and its wait in a worker's prefetch"
            ),
            Comeback::AtDeath | Comeback::AfterDeath(_) => format!(
                "the queue delivers a job again when {} falls silent or loses its connection before it has \
                 acknowledged it, so each must be safe to run twice",
                habits.name
            ),
        };
        // What happened proves how the worker acknowledges, whatever the plan says.
        let (lost, rerun) = (Some(habits.loses.to_owned()), Some(habits.reruns.to_owned()));
        Reasons {
            lost,
            rerun,
            duplicated: Some(duplicated),
            stranded,
            cut_off,
            is_acknowledged_early: ack == Ack::Early,
        }
    }
}
