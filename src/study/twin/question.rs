//! What a twin is asked: which cluster and history, and what if.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::engine::model::trace::MOST_JOBS;
use crate::engine::model::{JobId, Span, Time};
use crate::engine::sched::slurm;
use crate::engine::sched::slurm::config::{Config, Version};
use crate::engine::sched::slurm::job::{Job, Past};
use crate::engine::workload::generator::load_factor::LoadFactor;
use crate::hpc::slurm::{hostlist, values};
use crate::import::slurm::Change;
use crate::import::slurm::history::BYTES_PER_JOB;
use crate::import::trace::Options;
use crate::sys::exit::Exit;
use crate::sys::memory;

pub struct Question {
    pub conf: PathBuf,
    /// Files of associations, QOS and usage.
    pub database: Vec<PathBuf>,
    pub version: Option<Version>,
    pub jobs: Jobs,
    pub from: Option<When>,
    pub set: Vec<Change>,
    pub down: Vec<Outage>,
    pub end_delay: Span,
    pub boot_time: Option<Span>,
    /// Of a cloud node's hour.
    pub price: Option<f64>,
    pub seed: u64,
    pub seeds: u64,
}

pub struct Jobs {
    pub path: PathBuf,
    pub reading: Options,
    pub load_factor: Option<LoadFactor>,
    pub limits: TimeLimits,
}

/// They apply in this order.
#[derive(Default)]
pub struct TimeLimits {
    pub are_exact: bool,
    pub factor: Option<f64>,
    pub cap: Option<Span>,
}

/// A date, or a time after the first submit.
#[derive(Clone, Debug)]
pub struct When(String);

/// `NODES@WHEN+LENGTH`.
#[derive(Clone, Debug)]
pub struct Outage {
    nodes: String,
    from: When,
    length: Span,
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_known = values::instant(text, &TimeZone::UTC).is_some() || text.parse::<Span>().is_ok();
        is_known
            .then(|| Self(text.into()))
            .ok_or(format!("`{text}` is no date such as 2026-03-01T08:00, and no duration such as 2d"))
    }
}

impl FromStr for Outage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once('@').and_then(|(nodes, time)| Some((nodes, time.rsplit_once('+')?)));
        let (nodes, (from, length)) = parts.ok_or("write NODES@WHEN+LENGTH, such as n[1-4]@2d+6h")?;
        let length = Some(length.parse()?).filter(|length| *length > Span::ZERO).ok_or("the length must be above 0")?;
        Ok(Self { nodes: nodes.into(), from: from.parse()?, length })
    }
}

impl TimeLimits {
    /// In whole minutes, as Slurm has them.
    pub(super) fn of(&self, job: &Job, stated: Option<Span>) -> Option<Span> {
        let minutes = |span: Span| Span::secs(((span.min(Span::LONGEST).seconds() / 60.0).ceil() as i64).max(1) * 60);
        let exact = (self.are_exact && !job.never_ran()).then(|| minutes(job.run));
        let limit = exact.into_iter().chain(stated).min();
        let limit = self.factor.map_or(limit, |factor| limit.map(|limit| minutes(limit.times(factor))));
        limit.into_iter().chain(self.cap.map(minutes)).min()
    }
}

impl Jobs {
    /// A copy arrives with its original. The jobs of the warm-up stay as they are.
    pub(super) fn at_load(&self, jobs: Vec<Job>, from: Option<Time>) -> Result<Vec<Job>> {
        let Some(factor) = self.load_factor else { return Ok(jobs) };
        let mut ids = (jobs.iter().map(|job| job.id.0 + 1).max().unwrap_or(1)..).map(JobId);
        let (mut kept, mut studied): (Vec<Job>, Vec<Job>) = jobs
            .into_iter()
            .partition(|job| job.never_ran() || job.real_start().is_some_and(|start| Some(start) < from));
        let count = factor.of(studied.len() as f64).round() as u64;
        if !(1..=MOST_JOBS as u64).contains(&count) {
            return Err(Exit::Input
                .because(format!("--load-factor {factor} gives {count} jobs; the limit is 1 to {MOST_JOBS}")));
        }
        memory::require(count * BYTES_PER_JOB, format_args!("replaying {count} jobs"))?;
        studied.sort_by_key(|job| job.eligible);
        let copies = factor.copies(studied.len());
        for (job, count) in studied.into_iter().zip(copies).filter(|(_, count)| *count > 0) {
            let copy = |id| Job { id, label: None, past: Past::Unknown, ..job.clone() };
            let copies = Vec::from_iter(ids.by_ref().take(count as usize - 1).map(copy));
            kept.extend([job].into_iter().chain(copies));
        }
        Ok(kept)
    }
}

impl Question {
    /// The what-ifs, in words.
    pub(super) fn changes(&self) -> Vec<String> {
        let Jobs { load_factor, limits, .. } = &self.jobs;
        let others = [
            limits.are_exact.then(|| "exact time limits".into()),
            limits.factor.map(|factor| format!("time limits times {factor}")),
            limits.cap.map(|cap| format!("time limits of at most {cap}")),
            load_factor.map(|factor| format!("load factor {factor}")),
        ];
        let down = self.down.iter().map(|it| format!("{} down at {} for {}", it.nodes, it.from.0, it.length));
        self.set.iter().map(Change::to_string).chain(others.into_iter().flatten()).chain(down).collect()
    }

    pub(super) fn instant(&self, When(text): &When, first_submit: Time) -> Result<Time> {
        let date = values::instant(text, &self.jobs.reading.zone()).map(|reading| reading.earlier);
        let instant = date.or_else(|| Some(first_submit + text.parse().ok()?));
        instant.ok_or_else(|| Exit::Usage.because(format!("there is no {text} in this time zone")))
    }

    pub(super) fn outages(&self, config: &Config, origin: Time) -> Result<Vec<slurm::Outage>> {
        let outage = |outage: &Outage| {
            let find = |name: String| {
                let node = config.nodes.iter().position(|node| node.name == name);
                node.ok_or_else(|| Exit::Usage.because(format!("--down: there is no node {name}")))
            };
            let nodes = match outage.nodes.as_str() {
                "ALL" => (0..config.nodes.len()).collect(),
                list => hostlist::expand(list).into_iter().map(find).collect::<Result<_>>()?,
            };
            let start = self.instant(&outage.from, origin)?;
            Ok(slurm::Outage { nodes, time: start..start + outage.length })
        };
        self.down.iter().map(outage).collect()
    }
}
