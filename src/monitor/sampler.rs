//! Asks the cluster at each interval. Each kind of query has a loop of its own, so a slow one neither delays the
//! others nor overlaps itself.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::history::History;
use super::measures;
use super::measures::{Counters, Values};
use super::probe::Prober;
use super::sample::{JobCounts, NodeUsage, Query, Sample};
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::Slurm;
use crate::sys::clock;

/// Names under which the history remembers the latest of something.
pub mod latest {
    pub const QUERIES: &str = "queries";
    pub const JOBS: &str = "jobs";
    pub const NODES: &str = "nodes";
    pub const PROBES: &str = "probes";
    pub const COUNTERS: &str = "counters";
    pub const PROBE_TAG: &str = "probe_tag";
}

const PROBE_POLL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Kind {
    Diagnostics,
    Jobs,
    Nodes,
    Reservations,
}

const KINDS: [Kind; 4] = [Kind::Diagnostics, Kind::Jobs, Kind::Nodes, Kind::Reservations];

/// The newest sample, which the sampler writes and the web server reads.
#[derive(Clone, Default)]
pub struct Newest(Arc<Mutex<Sample>>);

impl Newest {
    pub fn get(&self) -> MutexGuard<'_, Sample> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Sampler {
    pub slurm: Slurm,
    pub interval: Span,
    pub history: Option<RefCell<History>>,
    pub newest: Newest,
}

impl Sampler {
    /// The history keeps the tag of its probes, so that a restarted monitor finds them.
    pub fn prober(&self, partitions: Vec<String>, options: Vec<String>) -> Result<Option<Prober>> {
        let mut tag = format!("{:08x}", uuid::Uuid::new_v4().as_fields().0);
        if let Some(history) = self.history.as_ref().map(RefCell::borrow) {
            tag = history.recall(latest::PROBE_TAG)?.unwrap_or(tag);
            history.remember(latest::PROBE_TAG, &tag)?;
        }
        Ok((!partitions.is_empty()).then(|| Prober::new(self.slurm.clone(), &tag, partitions, options)))
    }

    /// One sample of each kind. Probes get one interval in which to finish.
    pub async fn once(&self, prober: Option<&mut Prober>) {
        let probes = async {
            if let Some(prober) = prober {
                self.probe(prober).await;
            }
        };
        tokio::join!(join_all(KINDS.map(|kind| self.sample(kind))), probes);
    }

    /// Never returns.
    pub async fn watch(&self, prober: Option<&mut Prober>) {
        let probes = async {
            if let Some(prober) = prober {
                self.repeat(async || self.probe(prober).await).await;
            }
        };
        tokio::join!(join_all(KINDS.map(|kind| self.repeat(async move || self.sample(kind).await))), probes);
    }

    /// A round that overruns forfeits the turns that it missed, which gives a slow controller a rest.
    async fn repeat(&self, mut round: impl AsyncFnMut()) {
        let mut due = Instant::now();
        loop {
            round().await;
            while due <= Instant::now() {
                due += self.interval.duration();
            }
            sleep_until(due).await;
        }
    }

    /// A full disk must not stop the metrics, so a failure to record is only logged, and shown on the pages.
    fn store(&self, write: impl FnOnce(&History) -> Result<()>) {
        let Some(mut history) = self.history.as_ref().map(RefCell::borrow_mut) else { return };
        let renewed = history.renew_if_gone();
        if matches!(renewed, Ok(true)) {
            tracing::warn!("the history's file was gone, so a new one is begun");
            self.newest.get().renewed = Some(clock::now());
        }
        if let Err(error) = renewed.and_then(|_| write(&history)) {
            tracing::warn!("{error:#}");
            self.newest.get().unrecorded = Some((clock::now(), format!("{error:#}")));
        }
    }

    fn record(&self, at: Time, values: Option<Values>) {
        self.store(|history| values.map_or(Ok(()), |values| history.record(at, self.interval, &values)));
    }

    /// Runs a query and notes how it went. Only a change between success and failure is logged.
    async fn ask<T>(&self, name: &'static str, query: impl Future<Output = Result<T>>) -> Option<T> {
        let (at, started) = (clock::now(), Instant::now());
        let answer = query.await;
        let error = answer.as_ref().err().map(|error| format!("{error:#}"));
        let query = Query { at: at.seconds(), seconds: started.elapsed().as_secs_f64(), error: error.clone() };
        let before = self.newest.get().queries.insert(name, query);
        match (before.and_then(|before| before.error), error) {
            (None, Some(error)) => tracing::warn!("no sample of {name}: {error}"),
            (Some(_), None) => tracing::info!("sampling {name} again"),
            _ => {}
        }
        self.store(|history| history.remember(latest::QUERIES, &self.newest.get().queries));
        answer.ok()
    }

    async fn sample(&self, kind: Kind) {
        let at = clock::now();
        match kind {
            Kind::Diagnostics => {
                let sdiag = self.ask("sdiag", self.slurm.sdiag()).await;
                self.store(|history| {
                    let Some(sdiag) = &sdiag else { return Ok(()) };
                    let (counters, mut values) = (Counters::of(sdiag, at), measures::of_diagnostics(sdiag));
                    if let Some(earlier) = history.recall(latest::COUNTERS)? {
                        values.extend(counters.rates_since(&earlier, self.interval));
                    }
                    history.remember(latest::COUNTERS, &counters)?;
                    history.record(at, self.interval, &values)
                });
                self.newest.get().sdiag = sdiag;
            }
            Kind::Jobs => {
                let jobs = self.ask("jobs", self.slurm.squeue(&["--states=PENDING,CONFIGURING,RUNNING"])).await;
                let jobs = jobs.as_deref().map(JobCounts::of);
                self.record(at, jobs.as_ref().map(measures::of_jobs));
                self.store(|history| history.remember(latest::JOBS, &jobs));
                self.newest.get().jobs = jobs;
            }
            Kind::Nodes => {
                let nodes = self.ask("nodes", self.slurm.nodes()).await.as_deref().map(NodeUsage::of);
                self.record(at, nodes.as_ref().map(measures::of_nodes));
                self.store(|history| history.remember(latest::NODES, &nodes));
                self.newest.get().nodes = nodes;
            }
            Kind::Reservations => {
                let cores = self.ask("reservations", self.slurm.reserved_cpus()).await;
                self.record(at, cores.map(|cores| vec![("cores.reserved".to_owned(), cores as f64)]));
                self.newest.get().reserved_cores = cores;
            }
        }
    }

    /// Submits where no probe is outstanding, then follows the probes for most of one interval.
    async fn probe(&self, prober: &mut Prober) {
        let (at, pause) = (clock::now(), PROBE_POLL.min(self.interval.duration() / 4));
        let last_poll = Instant::now() + self.interval.duration() - 2 * pause;
        let show = |prober: &Prober, answered: bool| {
            let probes = if answered { prober.probes() } else { Vec::new() };
            self.store(|history| history.remember(latest::PROBES, &probes));
            self.newest.get().probes = probes;
            answered && prober.is_waiting()
        };
        let mut answered = self.ask("probes", prober.poll_and_submit()).await.is_some();
        while show(prober, answered) && Instant::now() < last_poll {
            sleep(pause).await;
            answered = self.ask("probes", prober.poll()).await.is_some();
        }
        self.record(at, Some(prober.take_values()));
    }
}
