//! What is known of each framework of workers: its defaults, its output, and the settings that change its ways.
//!
//! A new framework needs a variant of `Framework`, its `Habits` and its patterns.

use serde::{Deserialize, Serialize};

use crate::engine::model::Span;
use crate::engine::model::delivery::{Ack, OnJobKill};
use crate::engine::model::patterns::{Pattern, Patterns};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Framework {
    Celery,
    Rq,
    Sidekiq,
    Other,
}

pub struct Habits {
    pub name: &'static str,
    /// Absent where the queue's type has to suggest it.
    pub ack: Option<Ack>,
    /// Absent if it takes a job only when a slot is free.
    pub prefetch: Option<u32>,
    /// From SIGTERM until it breaks its jobs off and puts them back.
    pub gives_up_after: Option<Span>,
    /// Of a job that fails, unless the job says otherwise.
    pub retries: u8,
    pub retry_delay: Span,
    /// Whether a job may have a process of its own.
    pub forks: bool,
    pub on_job_kill: OnJobKill,
    /// Why a job dies with its worker, and what to set.
    pub loses: &'static str,
    /// Why one starts again.
    pub reruns: &'static str,
}

const OTHER: Habits = Habits {
    name: "the worker",
    ack: None,
    prefetch: None,
    gives_up_after: None,
    retries: 0,
    retry_delay: Span::ZERO,
    forks: true,
    on_job_kill: OnJobKill::Retry,
    loses: "the worker takes a job off the queue before it has run it; acknowledge it when it has ended",
    reruns: "the worker acknowledges a job when it has ended, so each must be safe to run twice",
};

impl Framework {
    pub fn habits(self) -> Habits {
        match self {
            Self::Celery => Habits {
                name: "Celery",
                ack: Some(Ack::Early),
                prefetch: Some(4),
                retry_delay: Span::secs(180),
                on_job_kill: OnJobKill::Fail,
                loses: "Celery acknowledges a task when it starts; set task_acks_late",
                reruns: "with task_acks_late Celery runs a dead worker's task again, so each must be safe to run twice",
                ..OTHER
            },
            Self::Rq => Habits {
                name: "RQ",
                ack: Some(Ack::Early),
                loses: "RQ does not run a dead worker's job again, but fails it as abandoned at a later cleanup; \
                        enqueue it with retry=Retry(max=1)",
                reruns: "RQ retries an abandoned job that has retries left, so each must be safe to run twice",
                ..OTHER
            },
            Self::Sidekiq => Habits {
                name: "Sidekiq",
                ack: Some(Ack::Early),
                gives_up_after: Some(Span::secs(25)),
                retries: 25,
                retry_delay: Span::secs(15),
                forks: false,
                loses: "Sidekiq pops a job from Redis when it starts; only a reliable fetch, such as super_fetch, keeps it",
                reruns: "Sidekiq puts back what is unfinished at its timeout after SIGTERM, so each job must be safe to \
                         run twice; -t sets that timeout",
                ..OTHER
            },
            Self::Other => OTHER,
        }
    }

    /// Over what it logs by default. Celery's lines need the level INFO, and tell of no start.
    pub fn patterns(self) -> Patterns {
        let of = |text: &str| Some(Pattern::try_from(text.to_owned()).expect("a built-in pattern is valid"));
        let task = |rest: &str| of(&format!(r"\] Task [^\s\[]+\[(?<job>epumgmt-[\w-]+)\] {rest}"));
        match self {
            Self::Celery => Patterns {
                ready: of(r"@\S+ ready\.$"),
                received: task("received"),
                started: None,
                completed: task(r"(?:succeeded in (?<seconds>[\d.e-]+)s|ignored$)"),
                retried: task("retry: (?<cause>.*)"),
                failed: task(r"(?:raised (?:un)?expected|INTERNAL ERROR): (?<cause>.*)"),
                unknown: of(r"^\{.*'id': '(?<job>epumgmt-[\w-]+)'"),
                returning: None,
            },
            Self::Rq => Patterns {
                ready: of(r"\*\*\* Listening on"),
                started: of(r"^\S+ (?:Worker \S+: )?[^\s:]+: (?:.* \()?(?<job>epumgmt-[\w-]+)\)?$"),
                completed: of(r"Job OK \((?<job>epumgmt-[\w-]+)\)$"),
                retried: of(r"Job (?<job>epumgmt-[\w-]+): (?:scheduled|enqueued) for retry"),
                failed: of(r"[Jj]ob (?<job>epumgmt-[\w-]+)\]?:? (?<cause>exception raised .*|failed \(.*)"),
                ..Patterns::default()
            },
            Self::Sidekiq => {
                // From version 8 on, the level comes first.
                let job = |word: &str| of(&format!(r"jid=(?<job>epumgmt-[\w-]+).*: {word}$"));
                Patterns {
                    ready: of(r": Running in \w+"),
                    started: job("start"),
                    completed: job("done"),
                    failed: job("fail"),
                    returning: of(r": Pushed \d+ jobs back to Redis$"),
                    ..Patterns::default()
                }
            }
            Self::Other => Patterns::default(),
        }
    }
}
