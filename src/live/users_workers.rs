//! What a run needs for workers of the user's: their messages, their way to the queue, and the evidence of them.

use std::path::Path;

use rustix::process::Pid;

use super::run::LiveRun;
use super::worker::Hosted;
use crate::engine::model::delivery::Ack;
use crate::engine::model::event::{Event, Unproven};
use crate::engine::model::{Span, WorkerId};
use crate::evidence::celery::{self, CeleryEvidence, Lineage, Wire};
use crate::evidence::{Ends, Evidence, LoggedEvidence};
use crate::plan::Plan;
use crate::plan::framework::Framework;
use crate::plan::queue::Shelf;
use crate::plan::worker::Testimony;
use crate::queue::{Call, Directions, MessageFormat, sqs};
use crate::sys::detached::tree::Process;
use crate::sys::secret::SecretUrl;

pub fn format(run: &LiveRun) -> MessageFormat {
    let (plan, job) = (&run.plan, &run.plan.job);
    let call = Call {
        task: job.task.clone(),
        args: job.args.clone().into(),
        kwargs: job.kwargs.clone().into(),
        retries: plan.delivery().retries,
        seed: run.folder.manifest.info.seed,
    };
    match (plan.framework(), job.message(), plan.queue.capabilities().shelf) {
        (None, ..) => MessageFormat::Epumgmt,
        (_, Some(template), _) => MessageFormat::Template(template, call),
        (_, None, Shelf::Unseen) => MessageFormat::Line(call),
        (_, None, _) => MessageFormat::Celery(call),
    }
}

/// Each framework is pointed at the plan's queue, so that a test never feeds on the app's own.
pub fn directions(run: &LiveRun, url: Option<SecretUrl>, queue: Option<String>) -> Directions {
    let text = |text: &str| Some(SecretUrl::from(text.to_owned()));
    let variables = match run.plan.framework() {
        Some(Framework::Celery) => vec![
            ("CELERY_BROKER_URL", url.clone()),
            ("CELERY_WORKER_QUEUES", queue.clone().map(SecretUrl::from)),
            ("CELERY_WORKER_LOGLEVEL", text("INFO")),
            ("CELERY_WORKER_TASK_EVENTS", text("1").filter(|_| run.plan.testimony() == Some(Testimony::CeleryEvents))),
        ],
        Some(Framework::Rq) => vec![("RQ_REDIS_URL", url.clone())],
        Some(Framework::Sidekiq) => vec![("REDIS_URL", url.clone())],
        Some(Framework::Other) | None => Vec::new(),
    };
    let variables = variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
    Directions { url, queue, variables }
}

pub fn directions_to_sqs(run: &LiveRun, place: &sqs::Place) -> Directions {
    let mut directions = directions(run, Some("sqs://".to_owned().into()), Some(place.name.clone()));
    let variables = [
        ("AWS_ENDPOINT_URL_SQS", &place.endpoint),
        ("AWS_REGION", &place.region),
        ("AWS_DEFAULT_REGION", &place.region),
        // A profile is a name in this machine's files.
        ("AWS_PROFILE", &place.profile.clone().filter(|_| run.plan.pool.capabilities().is_on_this_machine)),
    ];
    let given = variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.clone()?.into())));
    directions.variables.extend(given);
    directions
}

/// `wire` is used if Celery's events are the evidence.
pub fn evidence(run: &LiveRun, wire: impl Wire + 'static, is_driver: bool) -> Box<dyn Evidence> {
    if run.plan.testimony() != Some(Testimony::CeleryEvents) {
        return logged(run);
    }
    let (pool, folder) = (run.plan.pool.capabilities(), run.folder.path().to_owned());
    let lineage = move |pid| if pool.is_on_this_machine { lineage(pid, &folder) } else { Lineage::Unknown };
    let settings = celery::Settings {
        records_jobs: is_driver,
        lineage: pool.sees_workers.then(|| Box::new(lineage) as Box<dyn Fn(u32) -> Lineage>),
        is_shared: run.plan.queue.capabilities().is_shared,
    };
    Box::new(CeleryEvidence::new(wire, settings, run.recorder.clone()))
}

/// A run's worker descends from `keep-worker SETTINGS FOLDER WORKER`.
fn lineage(pid: u32, folder: &Path) -> Lineage {
    let process = i32::try_from(pid).ok().and_then(Pid::from_raw).and_then(Process::with_id);
    let keeper = std::iter::successors(process, |process| process.parent()).find_map(|process| {
        let line = std::fs::read(process.file("cmdline")).ok()?;
        match Vec::from_iter(line.split(|&byte| byte == 0))[..] {
            [_, b"keep-worker", _, dir, worker, ..] => {
                Some((dir == folder.as_os_str().as_encoded_bytes(), String::from_utf8_lossy(worker).into_owned()))
            }
            _ => None,
        }
    });
    match keeper {
        Some((true, worker)) => Lineage::Worker(WorkerId::new(worker)),
        Some((false, _)) => Lineage::AnotherRun,
        None => Lineage::Unknown,
    }
}

pub fn logged(run: &LiveRun) -> Box<dyn Evidence> {
    let (plan, queue) = (&run.plan, run.plan.queue.capabilities());
    let ends = match plan.stated_ack() {
        _ if plan.framework().is_none() => Ends::All,
        None if queue.shelf == Shelf::Unseen => Ends::Unprovable(
            "the queue cannot be asked, and may yet give a dead worker's jobs to another; write worker.ack, and for \
             `late` queue.visibility_timeout",
        ),
        Some(Ack::Late) if queue.is_shared => {
            Ends::Unprovable("workers outside the pool may take jobs from a shared queue")
        }
        _ => Ends::OnWatchedWorkers,
    };
    Box::new(LoggedEvidence::new(&run.folder, ends, queue.is_shared))
}

/// For how long a dead worker's job may be in no place that can be seen, and still come back.
pub fn hidden_for(plan: &Plan) -> Span {
    let (shelf, delivery) = (plan.queue.capabilities().shelf, plan.delivery());
    let is_seen = match plan.framework() {
        None => true,
        Some(Framework::Celery) => shelf != Shelf::Unseen,
        Some(_) => !matches!(shelf, Shelf::RedisList | Shelf::Unseen),
    };
    if is_seen || (delivery.ack == Ack::Early && delivery.reserve == 0) {
        Span::ZERO
    } else {
        delivery.comeback.longest()
    }
}

/// What the workers' output does not tell, whatever happens.
pub fn blind_spots(plan: &Plan) -> Vec<Event> {
    let (patterns, reads_output) = (plan.patterns(), plan.testimony() == Some(Testimony::Output));
    let spots = [
        (patterns.started.is_none(), Unproven::Starts, "the worker's output does not say when a job starts"),
        (patterns.failed.is_none(), Unproven::Failures, "worker.patterns has no `failed`"),
    ];
    let spots = spots.into_iter().filter(|&(is_blind, ..)| is_blind && reads_output);
    spots.map(|(_, what, reason)| Event::Unproven { what, reason: reason.to_owned() }).collect()
}

/// `command` is empty where it is not we who start them.
pub fn hosted(plan: &Plan, command: String) -> Hosted {
    Hosted {
        command,
        patterns: plan.patterns(),
        printed_ends: plan.printed_ends(),
        patience: plan.patience(),
        takes_numbers: !plan.queue.capabilities().is_shared,
        is_celery: plan.framework() == Some(Framework::Celery),
    }
}
