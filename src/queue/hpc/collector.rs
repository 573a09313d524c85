//! Turns polls of the batch system into events. Processes take turns at it, and each first reads what the others
//! logged, so no event is logged twice.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cluster::Cluster;
use super::logged_jobs::{JobKey, LoggedJobs, Seen};
use super::node_owners;
use super::node_owners::NodeOwners;
use super::poll::Poll;
use super::system::{Array, Ending, Phase, Sighting, Site};
use crate::engine::model::event::Outcome;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time, WorkerId};
use crate::store::log_reader::LogReader;
use crate::sys::clock;

/// A node that makes itself can be given a job this long before its worker has tagged it.
const TAGGING_TIME: Span = Span::secs(5);

/// The right to log what a poll shows. Its file holds the time of the latest poll that was logged.
struct Turn(File);

impl Turn {
    async fn take(cluster: &Cluster) -> Result<Self> {
        let path = cluster.recorder.folder.file("batch.lock");
        let file = File::options().create(true).truncate(false).read(true).write(true).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        let limit = clock::now() + cluster.plan.timeout;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) if clock::now() < limit => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                Err(error) => bail!("cannot lock {}: {error}", path.display()),
            }
        }
    }

    /// False if another process has logged a later poll.
    fn advance_to(&mut self, poll: Time) -> Result<bool> {
        let mut latest = [0; 8];
        let is_stale = self.0.read_exact(&mut latest).is_ok()
            && (poll.0 + 1..=clock::now().0).contains(&i64::from_le_bytes(latest));
        if !is_stale {
            self.0.write_all_at(&poll.0.to_le_bytes(), 0)?;
        }
        Ok(!is_stale)
    }
}

pub struct Collector {
    reader: LogReader,
    pub logged: LoggedJobs,
    pub owners: NodeOwners,
    /// The poll that was dealt with last.
    pub done: Option<Time>,
    /// Accepted jobs that polls have not shown since this time.
    missing: FxHashMap<JobKey, Time>,
    /// Some job is missing, and may yet turn up.
    pub is_searching: bool,
    told: BTreeSet<String>,
}

impl Collector {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            reader: LogReader::new(cluster.recorder.folder.events_dir()),
            logged: LoggedJobs::default(),
            owners: NodeOwners::default(),
            done: None,
            missing: FxHashMap::default(),
            is_searching: true,
            told: BTreeSet::new(),
        }
    }

    pub fn catch_up(&mut self, cluster: &Cluster) -> Result<()> {
        self.reader.read_new(|record| self.logged.learn(record.at, record.replay, record.event))?;
        cluster.submit_log.borrow_mut().catch_up()
    }

    /// Tells the user `text`, unless something on the same `topic` has been told.
    pub fn tell_once(&mut self, cluster: &Cluster, topic: &str, text: &str) -> Result<()> {
        if self.told.insert(topic.to_owned()) { cluster.recorder.notice(text) } else { Ok(()) }
    }

    /// With `thorough`, the history of every job is read, for the attempts that fell between two polls.
    pub async fn collect(&mut self, cluster: &Cluster, poll: &Poll, thorough: bool) -> Result<()> {
        let (site, mut turn) = (cluster.site().await?, Turn::take(cluster).await?);
        self.catch_up(cluster)?;
        self.done = Some(poll.asked);
        if !turn.advance_to(poll.asked)? {
            return Ok(());
        }
        self.owners.update(cluster, &site, &self.logged, poll)?;
        let listed: Vec<&Sighting> = poll.jobs.iter().filter(|job| is_expected(cluster, job)).collect();
        let present: FxHashSet<JobKey> = listed.iter().map(|job| job.job()).collect();
        let mut arrays = cluster.submit_log.borrow().accepted(cluster.run_id());
        arrays.retain(|&(_, sent)| sent < poll.asked);
        let mut arrays: Vec<Array> = arrays.into_iter().map(|(array, _)| array).collect();
        let absent =
            arrays.iter().flat_map(Array::jobs).filter(|job| !present.contains(job) && !self.logged.is_settled(*job));
        self.missing = absent.map(|job| (job, self.missing.get(&job).copied().unwrap_or(poll.asked))).collect();
        self.is_searching = !self.missing.is_empty();

        let has_moved_on = |job: &&&Sighting| {
            job.phase != Phase::Unclear
                && self.logged.has_stale_attempt(job.job(), job.attempt.as_ref().map(|now| now.serial))
        };
        let rerun: FxHashSet<JobKey> = listed.iter().filter(has_moved_on).map(|job| job.job()).collect();
        arrays.retain(|array| {
            thorough || array.jobs().any(|job| self.missing.contains_key(&job) || rerun.contains(&job))
        });
        let history = match site.has_history && !arrays.is_empty() {
            true => cluster.system.history(&arrays, cluster.before_launch(&site)).await,
            false => Ok(Vec::new()),
        };
        if let Ok(history) = &history {
            self.read_history(cluster, &site, history, &listed, poll.asked);
        }
        listed.iter().for_each(|job| self.sight(cluster, &site, job, &job.phase, poll.asked));
        let given_up = history.is_ok() && self.give_up(cluster, poll.asked);
        for (at, replay, event) in std::mem::take(&mut self.logged.news) {
            cluster.recorder.log.append(at, Some(replay), event)?;
        }
        drop(turn);

        self.pass_on_remarks(cluster, &listed)?;
        let system = cluster.name();
        if given_up {
            let searched = if site.has_history { "its history does not tell" } else { "it has no history to tell" };
            self.tell_once(cluster, "lost", &format!("jobs left {system}'s queue, and {searched} how they ended"))?;
        }
        if let Err(error) = history {
            self.tell_once(cluster, "history", &format!("cannot read {system}'s history: {error:#}"))?;
        }
        self.cancel_twins(cluster, poll).await
    }

    /// A job's present attempt is the poll's to tell. The history adds earlier ones, and jobs that the poll lacks.
    fn read_history(&mut self, cluster: &Cluster, site: &Site, history: &[Sighting], listed: &[&Sighting], now: Time) {
        let listed: FxHashMap<JobKey, &Sighting> = listed.iter().map(|&job| (job.job(), job)).collect();
        let history: Vec<&Sighting> = history.iter().filter(|past| is_expected(cluster, past)).collect();
        for attempts in history.chunk_by(|a, b| a.job() == b.job()) {
            let key = attempts[0].job();
            let present = listed.get(&key).and_then(|job| job.attempt.as_ref());
            for (place, past) in attempts.iter().enumerate() {
                let Phase::Ended(ending) = &past.phase else { continue };
                let is_last = place + 1 == attempts.len();
                let is_earlier =
                    past.attempt.as_ref().is_some_and(|past| present.is_none_or(|now| past.serial < now.serial));
                let phase = match ending.outcome {
                    _ if is_last && self.missing.contains_key(&key) => past.phase.clone(),
                    Outcome::Killed | Outcome::Evicted | Outcome::Timeout if is_earlier => {
                        Phase::Ended(Ending { failure: None, ..ending.clone() })
                    }
                    _ => continue,
                };
                self.sight(cluster, site, past, &phase, now);
            }
        }
    }

    fn sight(&mut self, cluster: &Cluster, site: &Site, job: &Sighting, phase: &Phase, now: Time) {
        let submit_log = cluster.submit_log.borrow();
        // The cluster cuts its times to the second, which could put them before the submission.
        let sent = submit_log.sent(&job.array).map_or(Time::ZERO, |sent| sent.at);
        let here = |at: Time| (at - site.ahead).max(sent);
        let mut seen = None;
        if let Some(attempt) = &job.attempt {
            let start = here(attempt.start);
            let worker = attempt.node.as_deref().and_then(|node| node_owners::worker_at(&submit_log, node, start));
            if worker.is_none() && cluster.is_elastic() && *phase == Phase::Running && now - start < TAGGING_TIME {
                return;
            }
            seen = Some(Seen {
                serial: attempt.serial,
                start,
                node: worker.or(attempt.node.as_deref().map(WorkerId::new)),
            });
        }
        let phase = match phase {
            Phase::Ended(ending) => &Phase::Ended(Ending { at: ending.at.map(here), ..ending.clone() }),
            other => other,
        };
        self.logged.sight(job.job(), phase, seen, now);
    }

    /// Stops looking for the jobs that have been missing for `lost_after`. Returns whether there are any.
    fn give_up(&mut self, cluster: &Cluster, now: Time) -> bool {
        self.missing.retain(|&job, _| !self.logged.is_settled(job));
        let is_lost = |&(_, &since): &(&JobKey, &Time)| now - since > cluster.plan.lost_after;
        let mut lost: Vec<(JobKey, Time)> =
            self.missing.iter().filter(is_lost).map(|(&job, &since)| (job, since)).collect();
        lost.shared_sort();
        self.is_searching = lost.len() < self.missing.len();
        lost.iter().for_each(|&(job, since)| self.logged.close(job, None, since, Outcome::Unknown));
        !lost.is_empty()
    }

    fn pass_on_remarks(&mut self, cluster: &Cluster, listed: &[&Sighting]) -> Result<()> {
        for (job, remark) in listed.iter().filter_map(|job| Some((job, job.remark.as_ref()?))) {
            if !(self.told.contains(remark)
                || (cluster.is_elastic()
                    && cluster.system.dialect().no_node_fits.iter().any(|reason| remark.contains(reason))))
            {
                let text = format!("job {} ({} job {}) {remark}", job.job().1, cluster.name(), job.number);
                self.tell_once(cluster, remark, &text)?;
            }
        }
        Ok(())
    }

    /// A request that timed out may be accepted after it was looked for and sent again.
    async fn cancel_twins(&mut self, cluster: &Cluster, poll: &Poll) -> Result<()> {
        let twins = poll.jobs.iter().filter(|job| !is_expected(cluster, job));
        let twins = arrays_of(cluster, twins.filter(|job| !self.told.contains(&job.number.to_string())));
        for twin in twins {
            let (system, number) = (cluster.name(), twin.number);
            // It may have ended already.
            _ = cluster.system.cancel(&[twin]).await;
            let text =
                format!("{system} accepted some jobs twice; the copy, job {number}, was cancelled and not counted");
            self.tell_once(cluster, &number.to_string(), &text)?;
        }
        Ok(())
    }
}

/// Whether the job was sent under this name, and has the id that the name was given.
fn is_expected(cluster: &Cluster, job: &Sighting) -> bool {
    let sent = cluster.submit_log.borrow().sent(&job.array).filter(|_| job.array.run == cluster.run_id());
    sent.is_some_and(|sent| job.index < sent.count && sent.number.is_none_or(|number| number == job.number))
}

/// The arrays that these jobs are members of, of those that the run has sent.
pub fn arrays_of<'a>(cluster: &Cluster, jobs: impl Iterator<Item = &'a Sighting>) -> Vec<Array> {
    let (submit_log, mut numbers) = (cluster.submit_log.borrow(), FxHashSet::default());
    let array = |job: &Sighting| {
        Some(Array { name: job.array.clone(), count: submit_log.sent(&job.array)?.count, number: job.number })
    };
    jobs.filter(|job| numbers.insert(job.number)).filter_map(array).collect()
}
