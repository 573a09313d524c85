//! The plan's `worker` section, and what follows from it together with the queue and the job.

use serde::Deserialize;

use super::framework::Framework;
use super::queue::{QueueKind, Shelf};
use super::{Flaw, Plan, first_flaw, is_blank};
use crate::engine::model::Span;
use crate::engine::model::delivery::{Ack, OnJobKill};
use crate::engine::model::patterns::Patterns;

const MOST_PREFETCH: u32 = 1000;
/// What Kubernetes and ECS give.
const USUAL_GRACE: Span = Span::secs(30);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with keys such as `framework:` and `command:`")]
pub struct WorkerPlan {
    framework: Option<Framework>,
    pub command: Option<String>,
    /// From SIGTERM to SIGKILL.
    pub(super) grace: Option<Span>,
    pub ack: Option<Ack>,
    /// Jobs held unacknowledged, for each slot.
    pub prefetch: Option<u32>,
    pub(super) on_job_kill: Option<OnJobKill>,
    patterns: Option<Patterns>,
    /// For how long a first sign of life, or of a job, is awaited, in real time.
    patience: Option<Span>,
}

/// How a run learns what the user's workers do with its jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Testimony {
    CeleryEvents,
    Output,
}

impl Plan {
    /// `None` for epumgmt's own worker.
    pub fn framework(&self) -> Option<Framework> {
        let WorkerPlan { framework, command, ack, prefetch, on_job_kill, patterns, .. } = &self.worker;
        let is_command = self.queue.kind() == QueueKind::Command;
        if framework.is_none() && self.job.task.is_some() && self.job.message().is_none() && !is_command {
            return Some(Framework::Celery);
        }
        let is_described =
            command.is_some() || ack.is_some() || prefetch.is_some() || on_job_kill.is_some() || patterns.is_some();
        framework.or((is_described || is_command || self.job.is_for_users()).then_some(Framework::Other))
    }

    pub fn grace(&self) -> Option<Span> {
        self.worker.grace.or_else(|| self.pods_grace()).or(self.framework().map(|_| USUAL_GRACE))
    }

    pub fn patience(&self) -> Span {
        // A pattern that was just written is likelier to be wrong than a worker is to be slow.
        self.worker.patience.unwrap_or(Span::secs(if self.worker.patterns.is_some() { 10 } else { 30 }))
    }

    /// `None` for epumgmt's own worker.
    pub fn testimony(&self) -> Option<Testimony> {
        let has_own_patterns = self.worker.patterns.as_ref().is_some_and(Patterns::tell_of_jobs);
        let has_events = matches!(self.queue.capabilities().shelf, Shelf::Amqp | Shelf::RedisList);
        Some(match self.framework()? {
            Framework::Celery if has_events && !has_own_patterns => Testimony::CeleryEvents,
            _ => Testimony::Output,
        })
    }

    /// Those that the workers' output is read with.
    pub fn patterns(&self) -> Patterns {
        let built_in = self.framework().map(Framework::patterns).unwrap_or_default();
        let patterns = self.worker.patterns.clone().unwrap_or_default().or(built_in);
        match self.testimony() {
            Some(Testimony::Output) => patterns,
            _ => Patterns { ready: patterns.ready, ..Patterns::default() },
        }
    }

    /// The lines that tell of an end beside Celery's events, which its main process may send late or never.
    pub fn printed_ends(&self) -> Patterns {
        let Patterns { completed, retried, failed, .. } = match self.testimony() {
            Some(Testimony::CeleryEvents) => Framework::Celery.patterns(),
            _ => Patterns::default(),
        };
        Patterns { completed, retried, failed, ..Patterns::default() }
    }

    /// Whether the workers' own logs are all that tells of their jobs.
    pub fn depends_on_worker_logs(&self) -> bool {
        self.testimony().map_or(self.queue.capabilities().is_reported_in_logs, |source| source == Testimony::Output)
    }

    /// Whether the user has written the pattern that says so.
    pub fn has_own_completed_pattern(&self) -> bool {
        self.worker.patterns.as_ref().is_some_and(|patterns| patterns.completed.is_some())
    }

    pub(super) fn worker_flaw(&self) -> Option<Flaw> {
        let (worker, is_users) = (&self.worker, self.framework().is_some());
        let without_job = worker.patterns.as_ref().and_then(Patterns::without_job);
        let shelf = self.queue.capabilities().shelf;
        first_flaw([
            (is_blank(&worker.command), "worker.command", "it is empty"),
            (worker.prefetch > Some(MOST_PREFETCH), "worker.prefetch", &format!("the limit is {MOST_PREFETCH}")),
            (
                worker.prefetch == Some(0) && self.ack() == Ack::Late,
                "worker.prefetch",
                "with late acknowledgement a running job counts, so it is at least 1",
            ),
            (
                without_job.is_some(),
                &format!("worker.patterns.{}", without_job.unwrap_or_default()),
                r"it must capture the job's id or key, as `(?<job>\S+)` does",
            ),
            (
                is_users && self.job.command.is_some(),
                "job.command",
                "this is for epumgmt's own worker; yours gets job.task or job.message",
            ),
            (
                shelf == Shelf::Cluster && (is_users || worker.grace.is_some()),
                "worker",
                "a batch system runs the jobs itself, so a worker cannot be described",
            ),
            (
                self.framework() == Some(Framework::Celery) && shelf == Shelf::RedisStream,
                "queue.kind",
                "Celery reads lists, not streams",
            ),
        ])
    }

    /// What a simulation needs no answer to, but real workers do.
    pub(super) fn live_worker_flaw(&self) -> Option<Flaw> {
        let (pool, queue, job) = (self.pool.capabilities(), self.queue.capabilities(), &self.job);
        let injects = job.retries.is_some() || job.retry_delay.is_some() || job.failure_rate > 0.0;
        let (is_celery, is_command) = (self.framework() == Some(Framework::Celery), queue.shelf == Shelf::Unseen);
        let (reads_output, has_message) = (self.testimony() == Some(Testimony::Output), job.message().is_some());
        let needs_logs = self.depends_on_worker_logs();
        let common = first_flaw([
            (
                needs_logs && !pool.sees_workers,
                "pool.type",
                "the output of outside workers cannot be read; an external pool needs Celery on amqp or redis, or \
                 `epumgmt worker` on amqp",
            ),
            (
                needs_logs && pool.instructs_workers && !pool.is_on_this_machine && !pool.can_log_in,
                "pool.start_by",
                "without SSH the workers' output cannot be read, and nothing else tells of their jobs here",
            ),
            (
                (needs_logs || self.framework().is_some()) && self.controller.service.is_some(),
                "controller.service",
                "a controller on another machine can follow only epumgmt's own worker on amqp",
            ),
        ]);
        if self.framework().is_none() {
            return common.or(first_flaw([
                (
                    queue.is_shared,
                    "queue.shared",
                    "epumgmt's own worker would take others' messages; name a queue of its own",
                ),
                (
                    injects && queue.shelf == Shelf::Cluster,
                    "job",
                    "`retries`, `retry_delay` and `failure_rate` are not for a batch system, except in a simulation",
                ),
                (
                    injects && !pool.instructs_workers,
                    "job",
                    "outside workers do not read the plan; give them `epumgmt worker --retries`, `--retry-delay` and \
                     `--failure-rate`",
                ),
            ]));
        }
        first_flaw([
            (
                !matches!(self.queue.kind(), QueueKind::Amqp | QueueKind::Redis | QueueKind::Sqs | QueueKind::Command),
                "queue.type",
                "your own workers need a queue of type amqp, redis, sqs or command",
            ),
            (
                pool.instructs_workers && self.worker.command.is_none(),
                "worker",
                "a live run needs `command`, which starts one of your workers",
            ),
            (
                !pool.instructs_workers && self.worker.command.is_some(),
                "worker.command",
                "this pool's workers have a command of their own; leave this out, or use a local, hosts or ec2 pool",
            ),
            (
                is_celery && !is_command && !has_message && job.task.is_none(),
                "job",
                "Celery needs `task`, the name under which its workers know the task",
            ),
            (
                !is_celery && !is_command && !has_message,
                "job",
                "write `message`, the body that your workers expect; or let their own client enqueue each job, with \
                 `queue: {type: command}`",
            ),
            (
                reads_output && self.patterns().completed.is_none(),
                "worker",
                "write `patterns`, with at least `completed`, so that the worker's output tells of its jobs",
            ),
        ])
        .or(common)
    }
}
