//! Compares request strategies and schedulers on random workloads. Within one seed, every scenario gets the same
//! walltimes, and every scenario of one width setting the same widths, so differences can be taken draw by draw.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::engine::analysis::confidence::Estimate;
use crate::engine::analysis::schedule::Efficiency;
use crate::engine::analysis::{HistoryBuilder, schedule};
use crate::engine::model::distribution::Distribution;
use crate::engine::model::trace::{Trace, TraceJob, TraceJobExtra};
use crate::engine::model::{JobId, Span, Time};
use crate::engine::sched::backfill::requests::{DEFAULT_STEPS, MOST_STEPS};
use crate::engine::sched::backfill::strategy::{DEFAULT_MARGIN, Strategy, Tuning};
use crate::engine::sched::backfill::{self, DEFAULT_BATCH_SIZE, Order, Scheduler, Settings, Simultaneous};
use crate::plan::yaml::Document;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;

pub const MOST_SEEDS: u32 = 10_000;
const LARGEST_FILE_MIB: u64 = 1;
const MOST_JOBS: u64 = 1_000_000;
const MOST_REPLAYS: usize = 1_000_000;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Experiment {
    /// Checked when the file is parsed.
    #[serde(rename = "format")]
    _format: Option<u32>,
    nodes: u32,
    seeds: u32,
    batch_size: Option<usize>,
    resubmit_factor: Option<f64>,
    steps: Option<u32>,
    jobs: Vec<Class>,
    widths: Vec<Widths>,
    strategies: Vec<Strategy>,
    /// The first is the baseline.
    schedulers: Vec<Contender>,
}

/// Jobs that are submitted together and draw their walltimes from one distribution.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Class {
    count: u32,
    #[serde(default)]
    submit: Span,
    walltime: Distribution,
    margin: Option<Distribution>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Widths {
    name: String,
    /// The share of the machine that a job takes, with one second standing for all of it.
    share: Distribution,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contender {
    scheduler: Scheduler,
    order: Option<Order>,
    simultaneous: Option<Simultaneous>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Findings {
    pub first_seed: u64,
    pub seeds: u32,
    pub scenarios: Vec<Scenario>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Scenario {
    pub strategy: Strategy,
    pub widths: String,
    pub results: Vec<Row>,
}

/// Makespan, utilization and wait count from second 0, as in the published experiment.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub label: String,
    pub scheduler: Scheduler,
    pub order: Order,
    pub makespan_s: Option<Estimate>,
    /// Against the first scheduler on the same draw: -0.1 is a tenth shorter.
    pub makespan_change: Option<Estimate>,
    /// In how many draws the makespan was shorter than the first scheduler's.
    pub shorter_in: usize,
    pub utilization: Option<Estimate>,
    pub job_utilization: Option<Estimate>,
    pub response_s: Option<Estimate>,
    pub stretch: Option<Estimate>,
    pub wait_s: Option<Estimate>,
    pub failures: Option<Estimate>,
}

/// Each source of randomness has its own stream, so that adding a scenario changes no other.
#[derive(Clone, Copy)]
enum Stream {
    Walltimes,
    Widths,
    Margins,
}

impl Stream {
    fn of(self, seed: u64) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(self as u64);
        rng
    }
}

impl TryFrom<String> for Widths {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let share = match name.to_lowercase().as_str() {
            "full" => "1".parse().ok(),
            other => other.strip_prefix("beta:").and_then(|shapes| format!("beta:0:1:{shapes}").parse().ok()),
        };
        let share =
            share.ok_or_else(|| format!("`{name}` is neither `full` nor `beta:ALPHA:BETA`, such as beta:2:2"))?;
        Ok(Self { name, share })
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.scheduler.fmt(out)?;
        let unusual = self.order.filter(|order| *order != self.scheduler.default_order());
        unusual.map_or(Ok(()), |order| write!(out, ", {order}"))
    }
}

impl Experiment {
    /// `seeds` replaces the file's.
    pub fn read(path: &Path, seeds: Option<u32>) -> Result<Self> {
        let text = textfile::read(path, LARGEST_FILE_MIB)?;
        let document = Document::parse(&text, &textfile::name(path)).or_exit(Exit::Usage)?;
        document.refuse_blanks().or_exit(Exit::Usage)?;
        let mut experiment: Self = document.read(&[]).or_exit(Exit::Usage)?;
        experiment.seeds = seeds.unwrap_or(experiment.seeds);
        match experiment.flaw() {
            Some((key, rule)) => Err(Exit::Usage.because(document.error(key, rule))),
            None => Ok(experiment),
        }
    }

    /// The key of the first value that is out of range, and what it should be.
    fn flaw(&self) -> Option<(&'static str, String)> {
        let jobs: u64 = self.jobs.iter().map(|class| u64::from(class.count)).sum();
        let replays = [self.widths.len(), self.strategies.len(), self.schedulers.len()]
            .into_iter()
            .fold(self.seeds as usize, usize::saturating_mul);
        let misapplied = |contender: &Contender| contender.simultaneous.is_some() && !contender.scheduler.is_classic();
        let rules = [
            ("nodes", self.nodes > 0, "must be at least 1".into()),
            ("seeds", (1..=MOST_SEEDS).contains(&self.seeds), format!("must be from 1 to {MOST_SEEDS}")),
            ("batch_size", self.batch_size != Some(0), "must be at least 1".into()),
            ("resubmit_factor", self.resubmit_factor.is_none_or(|factor| factor > 1.0), "must be above 1".into()),
            ("steps", (1..=MOST_STEPS).contains(&self.steps()), format!("must be from 1 to {MOST_STEPS}")),
            ("jobs", (1..=MOST_JOBS).contains(&jobs), format!("must count from 1 to {MOST_JOBS} jobs in all")),
            ("widths", !self.widths.is_empty(), "must not be empty".into()),
            ("strategies", !self.strategies.is_empty(), "must not be empty".into()),
            ("schedulers", !self.schedulers.is_empty(), "must not be empty".into()),
            (
                "schedulers",
                !self.schedulers.iter().any(misapplied),
                "`simultaneous` is only for fcfs, easy and conservative".into(),
            ),
            (
                "seeds",
                replays <= MOST_REPLAYS,
                format!("times the widths, strategies and schedulers must be at most {MOST_REPLAYS}"),
            ),
        ];
        rules.into_iter().find(|(_, holds, _)| !holds).map(|(key, _, rule)| (key, rule))
    }

    fn steps(&self) -> u32 {
        self.steps.unwrap_or(DEFAULT_STEPS)
    }

    pub fn run(&self, first_seed: u64) -> Result<Findings> {
        let pairs =
            self.widths.iter().flat_map(|widths| self.strategies.iter().map(move |strategy| (widths, strategy)));
        let scenarios = pairs.map(|(widths, strategy)| {
            let seeds = (0..self.seeds).into_par_iter().map(|offset| first_seed.wrapping_add(offset.into()));
            let draws: Vec<Vec<Efficiency>> =
                seeds.map(|seed| self.race(&self.draw(seed, widths, strategy))).collect::<Result<_>>()?;
            let results = (0..self.schedulers.len()).map(|index| self.row(index, &draws)).collect();
            Ok(Scenario { strategy: strategy.clone(), widths: widths.name.clone(), results })
        });
        Ok(Findings { first_seed, seeds: self.seeds, scenarios: scenarios.collect::<Result<_>>()? })
    }

    fn draw(&self, seed: u64, widths: &Widths, strategy: &Strategy) -> Trace {
        let [mut walltimes, mut shares, mut margins] =
            [Stream::Walltimes, Stream::Widths, Stream::Margins].map(|stream| stream.of(seed));
        let mut jobs: Vec<TraceJob> = Vec::new();
        for class in &self.jobs {
            let first = jobs.len();
            jobs.extend((0..class.count).map(|offset| TraceJob {
                id: JobId(first as u64 + u64::from(offset)),
                submit: Time::ZERO + class.submit,
                walltime: Span::from_seconds(class.walltime.sample(&mut walltimes).seconds().floor().max(1.0)),
                request: Span::ZERO,
                nodes: ((f64::from(self.nodes) * widths.share.sample(&mut shares).seconds()) as u32).max(1),
                user: None,
                extra: Some(Box::new(TraceJobExtra { distribution: Some(class.walltime), ..TraceJobExtra::default() })),
            }));
            let tuning = Tuning { steps: self.steps(), margin: class.margin.unwrap_or(DEFAULT_MARGIN) };
            strategy.apply(&mut jobs[first..], &tuning, &mut margins);
        }
        Trace { jobs, ..Trace::default() }
    }

    fn settings(&self, contender: Contender) -> Settings {
        Settings {
            scheduler: contender.scheduler,
            nodes: self.nodes,
            order: contender.order.unwrap_or(contender.scheduler.default_order()),
            simultaneous: contender.simultaneous.unwrap_or_default(),
            batch_size: self.batch_size.unwrap_or(DEFAULT_BATCH_SIZE),
            resubmit_factor: self.resubmit_factor,
        }
    }

    /// One result for each scheduler.
    fn race(&self, trace: &Trace) -> Result<Vec<Efficiency>> {
        let results = self.schedulers.iter().map(|&contender| {
            let mut builder = HistoryBuilder::with_capacity(trace.jobs.len());
            backfill::run(trace.clone(), &self.settings(contender), None, &mut builder).or_exit(Exit::Input)?;
            Ok(schedule::measure(&builder.finish()).expect("a schedule describes its cluster"))
        });
        results.collect()
    }

    fn row(&self, index: usize, draws: &[Vec<Efficiency>]) -> Row {
        let estimate = |figure: fn(&Efficiency) -> Option<f64>| {
            Estimate::of(&draws.iter().filter_map(|draw| figure(&draw[index])).collect::<Vec<_>>())
        };
        let changes = draws.iter().filter_map(|draw| Some(draw[index].last_end_s? / draw[0].last_end_s? - 1.0));
        let changes: Vec<f64> = changes.collect();
        let Settings { scheduler, order, .. } = self.settings(self.schedulers[index]);
        Row {
            label: self.schedulers[index].to_string(),
            scheduler,
            order,
            makespan_s: estimate(|schedule| schedule.last_end_s),
            makespan_change: Estimate::of(&changes),
            shorter_in: changes.iter().filter(|change| **change < 0.0).count(),
            utilization: estimate(|schedule| schedule.utilization_from_zero),
            job_utilization: estimate(|schedule| schedule.mean_job_utilization),
            response_s: estimate(|schedule| schedule.mean_response_s),
            stretch: estimate(|schedule| schedule.mean_stretch),
            wait_s: estimate(|schedule| schedule.mean_attempt_wait_from_zero_s),
            failures: estimate(|schedule| Some(schedule.failures as f64)),
        }
    }
}
