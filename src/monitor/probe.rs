//! Tiny jobs that measure how long a partition makes a user wait.
//!
//! Probes are found by their name, never by a remembered id. So one whose `sbatch` timed out, or whose monitor was
//! killed, is taken over and not doubled.

use anyhow::Result;

use super::measures::{PROBE_PENDING, PROBE_TURNAROUND, Values};
use super::sample::Probe;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::squeue::QueuedJob;
use crate::hpc::slurm::{JobRef, Slurm, State};
use crate::sys::clock;

const NAME: &str = "epumgmt-probe-";
const SCRIPT: &str = "#!/bin/sh\ntrue\n";
const REQUEST: [&str; 6] = ["--ntasks=1", "--time=2", "--mem=10M", "--no-requeue", "--output=/dev/null", "-D/"];

/// Whether a job's name is that of some monitor's probe, whole or as sacct's padded column cuts it.
pub fn is_named(job_name: &str) -> bool {
    job_name.starts_with(NAME) || job_name == "epumgmt-p+"
}

struct Partition {
    shown: Probe,
    outstanding: Option<JobRef>,
    last_wait: Option<f64>,
    /// The longest wait and turnaround seen since they were last taken for the history.
    unrecorded: (Option<f64>, Option<f64>),
}

impl Partition {
    fn observe(&mut self, jobs: &[QueuedJob], now: Time) {
        let ours = |job: &&QueuedJob| match &self.outstanding {
            Some(id) => job.id == *id,
            None => job.partition == self.shown.partition && !job.state.has_ended(),
        };
        let Some(job) = jobs.iter().find(ours) else {
            (self.outstanding, self.shown.waiting_for, self.shown.pending_s) = (None, None, self.last_wait);
            return;
        };
        let since_submit = |at: Option<Time>| Some((at? - job.submit?).max(Span::ZERO).seconds());
        let longer = |a: Option<f64>, b: Option<f64>| a.into_iter().chain(b).reduce(f64::max);
        // A job that has been given a node which is still booting has not started.
        let is_waiting = matches!(job.state, State::Pending | State::Configuring);
        let never_ran = job.state == State::Cancelled && job.node_list.is_empty();
        let wait = since_submit(if is_waiting { Some(now) } else { job.start }).filter(|_| !never_ran);
        if !is_waiting {
            self.last_wait = wait;
        }
        if job.state.has_ended() {
            self.shown.turnaround_s = since_submit(job.end).filter(|_| !never_ran);
            self.unrecorded.1 = longer(self.unrecorded.1, self.shown.turnaround_s);
        }
        self.unrecorded.0 = longer(self.unrecorded.0, wait);
        self.shown.pending_s = longer(self.last_wait, wait);
        let reason = if job.state == State::Pending { &job.reason } else { job.state.as_str() };
        self.shown.waiting_for = is_waiting.then(|| reason.to_owned());
        self.outstanding = (!job.state.has_ended()).then(|| job.id.clone());
    }
}

pub struct Prober {
    slurm: Slurm,
    name: String,
    /// Further options for `sbatch`.
    options: Vec<String>,
    user: Option<String>,
    partitions: Vec<Partition>,
}

impl Prober {
    /// `tag` sets this monitor's probes apart from another's.
    pub fn new(slurm: Slurm, tag: &str, mut partitions: Vec<String>, options: Vec<String>) -> Self {
        partitions.shared_sort();
        partitions.dedup();
        let partition = |partition| Partition {
            shown: Probe { partition, ..Probe::default() },
            outstanding: None,
            last_wait: None,
            unrecorded: (None, None),
        };
        let partitions = partitions.into_iter().map(partition).collect();
        Self { slurm, name: format!("{NAME}{tag}"), options, user: None, partitions }
    }

    /// Naming the user spares the controller from sending every job.
    async fn filters(&mut self) -> Result<[String; 2]> {
        let user = match &self.user {
            Some(user) => user,
            None => self.user.insert(self.slurm.query("id", &["-u"]).await?.trim().to_owned()),
        };
        Ok([format!("--user={user}"), format!("--name={}", self.name)])
    }

    pub async fn poll(&mut self) -> Result<()> {
        let [user, name] = self.filters().await?;
        let jobs = self.slurm.squeue(&[&user, &name, "--states=all"]).await?;
        self.partitions.iter_mut().for_each(|partition| partition.observe(&jobs, clock::now()));
        Ok(())
    }

    /// Sends a probe to each partition in which Slurm has just shown that there is none.
    pub async fn poll_and_submit(&mut self) -> Result<()> {
        self.poll().await?;
        for partition in self.partitions.iter_mut().filter(|partition| partition.outstanding.is_none()) {
            let identity = [format!("--job-name={}", self.name), format!("--partition={}", partition.shown.partition)];
            let chosen = self.options.iter().chain(&identity).map(String::as_str);
            let args: Vec<&str> = REQUEST.into_iter().chain(chosen).collect();
            match self.slurm.sbatch(&args, SCRIPT).await {
                Ok(submitted) => (partition.outstanding, partition.shown.error) = (Some(submitted.id), None),
                Err(error) => {
                    let (error, name) = (format!("{error:#}"), std::mem::take(&mut partition.shown.partition));
                    if partition.shown.error.as_ref() != Some(&error) {
                        tracing::warn!("cannot probe partition {name}: {error}");
                    }
                    partition.shown = Probe { partition: name, error: Some(error), ..Probe::default() };
                    partition.last_wait = None;
                }
            }
        }
        Ok(())
    }

    pub fn is_waiting(&self) -> bool {
        self.partitions.iter().any(|partition| partition.outstanding.is_some())
    }

    pub fn probes(&self) -> Vec<Probe> {
        self.partitions.iter().map(|partition| partition.shown.clone()).collect()
    }

    pub fn take_values(&mut self) -> Values {
        let mut values = Values::new();
        for partition in &mut self.partitions {
            let (wait, turnaround) = std::mem::take(&mut partition.unrecorded);
            for (prefix, value) in [(PROBE_PENDING, wait), (PROBE_TURNAROUND, turnaround)] {
                values.extend(value.map(|value| (format!("{prefix}{}", partition.shown.partition), value)));
            }
        }
        values
    }

    pub async fn cancel(&mut self) -> Result<()> {
        let [user, name] = self.filters().await?;
        let cancelled = self.slurm.scancel(&[&user, &name]).await;
        cancelled.map_err(|error| error.context(format!("probes may be left; remove them with `scancel {name}`")))
    }
}
