//! Decides when a replay whose steps are all done is over, and which jobs it lost.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::log_tail::{Facts, belongs_to};
use super::{OpenRun, users_workers};
use crate::engine::model::delivery::{Ack, Comeback, SWEEP_PERIOD};
use crate::engine::model::event::{EndCause, Event, Unproven};
use crate::engine::model::wording::counted;
use crate::engine::model::{JobId, Span, Speed, Time, WorkerId};
use crate::engine::workload::Workload;
use crate::evidence::Ends;
use crate::plan::Plan;
use crate::plan::framework::Framework;
use crate::plan::worker::Testimony;
use crate::queue::QueueState;
use crate::store::Replay;
use crate::store::log_reader::LogReader;
use crate::sys::clock;
use crate::sys::exit::Exit;

/// Real time for which nothing must happen before what is missing is taken to stay so.
const QUIET: Span = Span::secs(3);
/// The longest that a worker is taken to need between telling of a failure and of the retry that the plan expects.
const RETRY_NOTICE: Span = Span::secs(15);
/// The longest that a worker is taken to wait between two tries to reach its broker, as Celery does.
const RECONNECTION: Span = Span::secs(35);

#[derive(Debug, PartialEq)]
pub enum Completion {
    Waiting,
    Done,
    /// The queue looks empty, and some jobs are unaccounted for. Their events may still be on a worker's disk.
    JobsMissing,
}

pub struct CompletionWatch {
    /// For how long the queue may look empty while it, or a worker, has a job.
    depth_lag: Span,
    /// For how long a copy of a settled job may stay in the queue untaken, once a fault has hindered a worker. Absent
    /// where the queue cannot tell of one.
    copy_patience: Option<Span>,
    /// How many retries the plan expects, where a worker may tell of one only after the failure.
    told_retries: Option<u8>,
    /// The time since which this number of events and this emptiness of the queue have held.
    unchanged: Option<(Time, (u64, bool))>,
    /// How often the queue could not prove that it is empty, and when it may be asked again.
    doubts: u32,
    next_proof: Time,
}

impl CompletionWatch {
    pub fn new(depth_lag: Span, plan: &Plan) -> Self {
        let queue = plan.queue.capabilities();
        let copy_patience =
            (queue.is_broker && !queue.is_shared).then(|| RECONNECTION + plan.delivery().comeback.longest());
        let tells_retries = plan.testimony() == Some(Testimony::Output) && plan.patterns().retried.is_some();
        let told_retries = tells_retries.then(|| plan.delivery().retries.count);
        Self { depth_lag, copy_patience, told_retries, unchanged: None, doubts: 0, next_proof: Time::ZERO }
    }

    /// `queue` is absent if it could not be asked.
    pub fn judge(&mut self, now: Time, workload: &Workload, facts: &Facts, queue: Option<&QueueState>) -> Completion {
        let empty = queue.is_some_and(|queue| queue.complete && queue.waiting == 0 && queue.running == 0);
        let state = (facts.job_events, empty);
        let since = self.unchanged.filter(|&(_, before)| before == state).map_or(now, |(since, _)| since);
        self.unchanged = Some((since, state));
        let quiet = now - since >= QUIET;
        let settled = facts.settled.len() as u64 >= workload.job_count() && unsettled(workload, facts).next().is_none();
        let copy_patience = self.copy_patience.filter(|_| facts.firsts.hindrance.is_some());
        let retry_notice = self.told_retries.zip(facts.fewest_retries());
        let retry_notice = retry_notice.map(|(expected, had)| if had < expected.into() { RETRY_NOTICE } else { QUIET });
        match (settled, facts.running_attempts()) {
            _ if retry_notice.is_some_and(|notice| now - since < notice) => Completion::Waiting,
            // A queue that is not empty may be about to repeat a job, or may hold someone else's.
            (true, 0) if copy_patience.is_none() && (empty || quiet) => Completion::Done,
            // A job whose acknowledgement was lost comes back, and a worker may have taken it this very moment.
            (true, 0) if copy_patience.is_some_and(|patience| now - since >= patience) => Completion::Done,
            (true, _) if empty && quiet => Completion::Done,
            (false, 0)
                if empty
                    && quiet
                    && now >= self.next_proof.max(since + self.depth_lag)
                    && facts.awaited_retries() == 0 =>
            {
                Completion::JobsMissing
            }
            _ => Completion::Waiting,
        }
    }

    /// After `JobsMissing`: whether the queue proves that it does not have them.
    pub async fn is_proven(&mut self, open: &OpenRun) -> Result<bool> {
        let Err(doubt) = open.queue.prove_empty().await else {
            return match open.queue.proves()?.ends {
                Ends::All | Ends::OnWatchedWorkers | Ends::Unprovable(_) => Ok(true),
                Ends::WhileListed { system } => Err(Exit::Environment.because(format!(
                    "jobs left {system}'s queue unseen, and it has no history to tell how they ended"
                ))),
            };
        };
        if self.doubts == 0 {
            open.run
                .recorder
                .notice(&format!("the queue looks empty, but the missing jobs may still be in it: {doubt:#}"))?;
        }
        // Ever more rarely, as each question may count as a delivery of a job.
        self.next_proof = clock::now() + QUIET.times(f64::from(1 << self.doubts.min(6)));
        self.doubts += 1;
        Ok(false)
    }
}

fn unsettled(workload: &Workload, facts: &Facts) -> impl Iterator<Item = JobId> {
    let ids = workload.batches().flat_map(|batch| batch.first.0..batch.end());
    ids.map(JobId).filter(|job| !facts.settled.contains(job))
}

/// What the logs say of a job that is missing.
#[derive(Clone, Copy, Default, PartialEq)]
struct Trail {
    attempts: u32,
    /// Whether a worker that has ended had taken it.
    ends_with_a_worker: bool,
}

/// Whether the worker ended while a step kept it from the broker.
fn ended_cut_off(worker: &WorkerId, facts: &Facts, speed: Speed) -> bool {
    let Some((ended, _)) = facts.workers.get(worker).and_then(|worker| worker.ended) else { return false };
    facts.cuts.iter().any(|cut| cut.covers(worker) && cut.time(speed).contains(&ended))
}

/// What is to be said of the replay's unsettled jobs: that they are lost and why, or that this cannot be proven.
pub fn losses(open: &OpenRun, replay: Replay, workload: &Workload, facts: &Facts) -> Result<Vec<Event>> {
    let mut trails: FxHashMap<JobId, Trail> = FxHashMap::default();
    let reads_output = open.run.plan.testimony() == Some(Testimony::Output);
    let is_rq = open.run.plan.framework() == Some(Framework::Rq);
    let logs_can_vanish = open.run.plan.depends_on_worker_logs() && open.run.plan.pool.capabilities().rents_machines;
    let (mut unread, mut begun) = (FxHashSet::default(), Vec::new());
    LogReader::new(open.run.folder.events_dir()).read_new(|record| {
        let (job, worker, attempts) = match &record.event {
            // A machine is stopped and read before it is ended, but the end of a pause may wake it in between.
            Event::WorkerPaused { worker } if logs_can_vanish => return unread.extend([worker.clone()]),
            Event::JobStarted { attempt, .. } => (attempt.job, attempt.worker.as_ref(), 1),
            Event::JobReceived { job, worker } => (*job, Some(worker), 0),
            _ => return,
        };
        if belongs_to(&record, Some(replay.number), replay.origin) && !facts.settled.contains(&job) {
            begun.extend(worker.filter(|_| reads_output && attempts > 0).map(|worker| (job, worker.clone())));
            let trail = trails.entry(job).or_default();
            trail.attempts += attempts;
            trail.ends_with_a_worker |= worker.is_some_and(|worker| facts.has_ended(worker));
        }
    })?;
    // A worker may print an end only once the broker has taken note of it, as RQ does.
    // RQ also exits if it cannot tell Redis of an end, and a job of its outlives a worker that is killed from outside.
    unread.retain(|worker| facts.has_ended(worker));
    let gone = facts.workers.iter().filter(|(_, worker)| matches!(worker.ended, Some((_, EndCause::Gone))));
    unread.extend(gone.filter(|_| is_rq || logs_can_vanish).map(|(id, _)| id.clone()));
    begun.retain(|(_, worker)| unread.contains(worker) || ended_cut_off(worker, facts, open.run.speed()));
    let unheard: FxHashSet<JobId> = begun.into_iter().map(|(job, _)| job).collect();
    let (mut lost, trail) =
        (Vec::from_iter(unsettled(workload, facts)), |job: &JobId| trails.get(job).copied().unwrap_or_default());
    let (ends, plan) = (open.queue.proves()?.ends, &open.run.plan);
    let doubt = match ends {
        _ if lost.is_empty() => None,
        _ if facts.doubt.is_some() => return Ok(Vec::new()),
        Ends::Unprovable(reason) => {
            return Ok(vec![Event::Unproven { what: Unproven::Ends, reason: reason.to_owned() }]);
        }
        Ends::All if !unread.is_empty() => {
            let reason = "the queue is empty, and a machine has gone with the end of its worker's log".to_owned();
            return Ok(vec![Event::Unproven { what: Unproven::Ends, reason }]);
        }
        Ends::OnWatchedWorkers if lost.iter().any(|job| !trail(job).ends_with_a_worker) => {
            // Whoever took those may have taken any that came back, too.
            lost.retain(|job| trail(job).ends_with_a_worker && trail(job).attempts > 0 && plan.ack() == Ack::Early);
            let suspect = match workload.disturbs_network() {
                true => "a fault of the network may have lost them on their way to a worker, or another consumer",
                false => "another consumer may have",
            };
            let reason =
                format!("the queue is empty, and no worker that was watched told of them; {suspect} taken them");
            Some(Event::Unproven { what: Unproven::Ends, reason })
        }
        Ends::All | Ends::OnWatchedWorkers | Ends::WhileListed { .. } => None,
    };
    lost.retain(|job| !unheard.contains(job));
    let reason = "its worker may have finished it without saying so, as it ended cut off from the broker or unforeseen";
    let doubt =
        doubt.or((!unheard.is_empty()).then(|| Event::Unproven { what: Unproven::Ends, reason: reason.to_owned() }));
    let (alike, reason) = (lost.chunk_by(|a, b| a.0 + 1 == b.0 && trail(a) == trail(b)), plan.reasons().lost);
    let cause = |job| match (plan.delivery().limit, trail(job).attempts) {
        (Some(limit), attempts) if reason.is_some() && attempts > limit => {
            Some(format!("the queue dropped it after {attempts} deliveries; queue.delivery_limit is {limit}"))
        }
        (_, attempts) => reason.clone().or_else(|| open.queue.loss_cause(attempts)),
    };
    Ok(alike
        .map(|ids| Event::JobsLost { first: ids[0], count: ids.len() as u64, cause: cause(&ids[0]) })
        .chain(doubt)
        .collect())
}

/// What a replay whose steps are all done is waiting for, when that is not a job at work.
pub fn awaited(plan: &Plan, jobs: u64, facts: &Facts, queue: &QueueState) -> Option<String> {
    let (missing, retries) = (jobs.saturating_sub(facts.settled.len() as u64), facts.awaited_retries() as u64);
    let is_at_work = facts.running_attempts() > 0 || queue.workers.iter().any(|worker| worker.beat.busy > 0);
    if retries > 0 && facts.running_attempts() == 0 {
        return Some(format!("the retry of {}", counted(retries, "job")));
    }
    if missing == 0 && !is_at_work && queue.waiting + queue.running > 0 {
        return Some(format!("{} still in the queue", counted(queue.waiting + queue.running, "message")));
    }
    if missing == 0 || is_at_work || facts.firsts.news.is_none() || !plan.queue.capabilities().is_broker {
        return None;
    }
    let hidden = if users_workers::hidden_for(plan) > Span::ZERO { missing } else { queue.running };
    let held = format!("{} of dead workers", counted(hidden, "job"));
    match plan.delivery().comeback {
        _ if hidden == 0 && queue.waiting == 0 => {
            Some(format!("proof that {} will not come back", counted(missing, "job")))
        }
        _ if hidden == 0 => None,
        Comeback::AtDeath => None,
        Comeback::AfterDeath(timeout) | Comeback::Timeout(timeout) => Some(format!("{held}, hidden for {timeout}")),
        Comeback::Swept(timeout) => Some(format!(
            "{held}, hidden for {timeout} and then until Celery looks, every {} s",
            SWEEP_PERIOD.seconds()
        )),
    }
}
