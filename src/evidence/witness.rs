//! Makes what the user's workers say of jobs into events, pairing each end with its start.

use rustc_hash::FxHashMap;

use crate::engine::model::event::{AttemptKey, Event, Outcome};
use crate::engine::model::patterns::JobNews;
use crate::engine::model::wording::{printable, shortened};
use crate::engine::model::{JobId, JobKey, Span, Time, WorkerId};
use crate::sys::secret::redact;

const LONGEST_CAUSE: usize = 300;

/// A job, and its replay where its id tells that.
pub type Subject = (Option<u32>, JobId);
/// An event, with its time and its replay.
pub type Entry = (Time, Option<u32>, Event);

/// Its serial, and its start unless an earlier witness saw that.
type OpenAttempt = (u32, Option<Time>);

pub struct Witness {
    run: String,
    /// Whether a plain number is taken for one of the run's jobs. It is not, where others' jobs pass by too.
    takes_numbers: bool,
    /// Whether each worker's output is kept in the run's folder.
    has_logs: bool,
    /// The attempts that have not ended, oldest first. `None` is a worker that is not the pool's.
    open: FxHashMap<(Option<WorkerId>, Subject), Vec<OpenAttempt>>,
    last_serial: u32,
}

impl Witness {
    pub fn new(run: String, takes_numbers: bool, has_logs: bool) -> Self {
        Self { run, takes_numbers, has_logs, open: FxHashMap::default(), last_serial: 0 }
    }

    /// `None` for the id of someone else's job.
    pub fn subject(&self, id: &str) -> Option<Subject> {
        match JobKey::parse(id) {
            Some(key) => (key.run == self.run).then_some((Some(key.replay), key.job)),
            None => id.parse().ok().filter(|_| self.takes_numbers).map(|job| (None, JobId(job))),
        }
    }

    /// Takes over from an earlier witness, who saw these attempts start and none with a later serial.
    pub(super) fn resume(&mut self, attempts: impl Iterator<Item = (WorkerId, Subject, u32)>, last_serial: u32) {
        attempts
            .for_each(|(worker, job, serial)| self.open.entry((Some(worker), job)).or_default().push((serial, None)));
        self.last_serial = last_serial;
    }

    pub fn hear(&mut self, at: Time, worker: Option<&WorkerId>, subject: Subject, news: JobNews) -> Vec<Entry> {
        let ((replay, job), place) = (subject, (worker.cloned(), subject));
        let (outcome, length, cause) = match news {
            JobNews::Received => {
                return Vec::from_iter(
                    worker.map(|worker| (at, replay, Event::JobReceived { job, worker: worker.clone() })),
                );
            }
            JobNews::Started => {
                self.last_serial += 1;
                self.open.entry(place).or_default().push((self.last_serial, Some(at)));
                return vec![(at, replay, started(job, worker, self.last_serial))];
            }
            JobNews::Unknown => {
                let misfit = "the worker does not know the task that job.task names; write the name under which it is \
                              registered, such as `module.function`";
                let failed = Event::JobFailed { job, cause: "its task is not registered".to_owned() };
                return vec![(at, None, Event::Misfit(misfit.to_owned())), (at, replay, failed)];
            }
            JobNews::Completed { length } => (Outcome::Completed, length, None),
            JobNews::Retried { cause } => (Outcome::Retried, None, Some(cause)),
            JobNews::Failed { cause } => (Outcome::Failed, None, Some(cause)),
            JobNews::Returned => (Outcome::Killed, None, None),
        };
        let mut entries = Vec::new();
        let serial = self.close(&place).unwrap_or_else(|| {
            self.last_serial += 1;
            entries.extend(length.map(|length: Span| (at - length, replay, started(job, worker, self.last_serial))));
            self.last_serial
        });
        let attempt = AttemptKey { job, worker: worker.cloned(), serial };
        entries.push((at, replay, Event::JobEnded { attempt, outcome, exit_code: None }));
        if let Some(cause) = cause {
            let cause = printable(&shortened(
                &redact(cause.as_deref().unwrap_or("its worker says that it failed")),
                LONGEST_CAUSE,
            ));
            let output = worker.filter(|_| self.has_logs).map(|worker| format!("logs/{worker}.log"));
            entries.push((at, replay, Event::FailureDescribed { job, cause, output }));
        }
        entries
    }

    fn close(&mut self, place: &(Option<WorkerId>, Subject)) -> Option<u32> {
        let mut serials = self.open.remove(place)?;
        let (oldest, _) = serials.remove(0);
        if !serials.is_empty() {
            self.open.insert(place.clone(), serials);
        }
        Some(oldest)
    }

    pub(super) fn has_seen_start(&self, worker: &WorkerId, job: Subject) -> bool {
        self.open.contains_key(&(Some(worker.clone()), job))
    }

    /// Of the attempt that would end next.
    pub(super) fn start_of(&self, worker: &WorkerId, job: Subject) -> Option<Time> {
        self.open.get(&(Some(worker.clone()), job))?.first()?.1
    }

    pub(super) fn is_busy(&self, worker: &WorkerId) -> bool {
        self.open.keys().any(|(other, _)| other.as_ref() == Some(worker))
    }

    pub(super) fn last_serial(&self) -> u32 {
        self.last_serial
    }

    /// How many of the worker's attempts up to that serial have no end.
    pub(super) fn open_up_to(&self, worker: &WorkerId, last_serial: u32) -> u64 {
        let attempts = self.open.iter().filter(|((other, _), _)| other.as_ref() == Some(worker));
        attempts.flat_map(|(_, attempts)| attempts).filter(|(serial, _)| *serial <= last_serial).count() as u64
    }

    /// The worker is idle, so its attempts have ended unseen.
    pub fn give_up(&mut self, at: Time, worker: &WorkerId, outcome: Outcome, exit_code: Option<i32>) -> Vec<Entry> {
        let open = self.open.extract_if(|(other, _), _| other.as_ref() == Some(worker));
        let attempts = open.flat_map(|((worker, (replay, job)), serials)| {
            serials.into_iter().map(move |(serial, _)| (replay, AttemptKey { job, worker: worker.clone(), serial }))
        });
        attempts.map(|(replay, attempt)| (at, replay, Event::JobEnded { attempt, outcome, exit_code })).collect()
    }
}

fn started(job: JobId, worker: Option<&WorkerId>, serial: u32) -> Event {
    Event::JobStarted { attempt: AttemptKey { job, worker: worker.cloned(), serial }, request: None }
}
