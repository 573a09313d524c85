//! Simulates every setting of a grid with every seed, and finds the cheapest that passes.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::search::{Budget, Search};
use super::trial::{Trial, refuse_external};
use crate::engine::analysis::confidence::Estimate;
use crate::engine::analysis::metrics::Metric;
use crate::engine::analysis::unit::Unit;
use crate::engine::analysis::verdict::{Check, Verdict};
use crate::engine::analysis::{checks, metrics};
use crate::engine::model::limits::Limits;
use crate::engine::model::sorting::SharedSort;
use crate::engine::workload::Workload;
use crate::plan::Plan;
use crate::plan::manifest::{Patch, patches};
use crate::plan::masking::Masking;
use crate::plan::settings::{Assignment, assign, describe, plan_with};
use crate::plan::yaml::Document;
use crate::sys::exit::Exit;
use crate::sys::secret::redact;

/// What is kept of each simulation.
pub const FIGURES: [&Metric; 10] = [
    &metrics::COST,
    &metrics::WORKER_SECONDS,
    &metrics::MEAN_WAIT,
    &metrics::P95_WAIT,
    &metrics::MAX_WAIT,
    &metrics::MAKESPAN,
    &metrics::PEAK_WORKERS,
    &metrics::UNFINISHED,
    &metrics::DUPLICATED,
    &metrics::WASTED_WORK,
];
pub const WAIT: &str = metrics::P95_WAIT.key;

pub struct Question<'a> {
    pub document: &'a Document,
    pub seeds: Range<u64>,
    pub workload: &'a (dyn Fn(u64) -> Result<Cow<'a, Workload>> + Sync),
    /// Told how many more simulations are done with.
    pub progress: &'a (dyn Fn(u64) + Sync),
    /// Whether each seed has jobs and faults of its own.
    pub is_redrawn: bool,
    /// The faults that a setting must also survive, on the first seed.
    pub budget: Option<&'a (dyn Fn(&Plan) -> Budget + Sync)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Sweep {
    pub first_seed: u64,
    pub seeds: u64,
    /// `cost`, or `node_seconds` if a setting has no price.
    pub ranked_by: &'static str,
    /// An index into `settings`.
    pub cheapest: Option<usize>,
    /// What that setting changes in the `kubernetes` policy's manifest.
    pub patches: Vec<Patch>,
    /// The index of the setting that fails by least.
    pub nearest_miss: Option<usize>,
    /// Never empty.
    pub settings: Vec<Setting>,
    /// The places in a setting's `values` of the keys that have more than one.
    #[serde(skip)]
    pub varied: Vec<usize>,
    /// Why each combination that makes no valid plan was left out.
    pub skipped: Vec<String>,
    /// Why a pass may mean less than it seems to.
    pub cautions: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    #[serde(serialize_with = "as_map")]
    pub values: Vec<Assignment>,
    /// The worst of its seeds'.
    pub verdict: Verdict,
    pub passed: u64,
    /// No other setting is both cheaper and quicker.
    pub pareto: bool,
    /// Absent where a seed could not give the figure.
    #[serde(flatten)]
    pub figures: BTreeMap<&'static str, Option<Estimate>>,
    /// The highest of its seeds'. The verdict goes by each seed, not by their mean.
    pub worst_p95_wait_s: Option<f64>,
    #[serde(skip)]
    pub limits: Limits,
    /// For each check, the number of seeds that failed it, and that could not decide it.
    pub failed_checks: BTreeMap<&'static str, u64>,
    pub unknown_checks: BTreeMap<&'static str, u64>,
    pub failing_seed: Option<u64>,
    /// The first seed with the setting's verdict.
    #[serde(skip)]
    example_seed: u64,
    /// Why that seed's checks are unknown.
    #[serde(skip)]
    pub doubts: Vec<String>,
    /// How far its seeds are over their limits, summed, in multiples of each limit.
    #[serde(skip)]
    excess: f64,
    /// Repeats the example seed. `Sweep::masked` writes it.
    pub replay: String,
    /// Those of the seed that `replay` repeats.
    pub notes: Vec<String>,
    /// Present if it passed every seed, and had to survive a search too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Survival>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Survival {
    pub holds: bool,
    /// What the search found, if it did.
    pub check: Option<&'static str>,
    pub workload: Option<String>,
    pub budget: Budget,
}

fn as_map<S: Serializer>(values: &[Assignment], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(values.iter().map(|assignment| (&assignment.key, &assignment.value)))
}

struct Sample {
    seed: u64,
    verdict: Verdict,
    /// Those that did not pass.
    checks: Vec<Check>,
    figures: [Option<f64>; FIGURES.len()],
    p95_wait_s: Option<f64>,
    notes: Vec<String>,
}

impl Question<'_> {
    /// The result does not depend on the number of threads.
    pub fn run(&self, grid: Vec<Vec<Assignment>>) -> Result<Sweep> {
        let seeds = self.seeds.end - self.seeds.start;
        let simulable = |plan: Plan| refuse_external(&plan).map(|()| plan);
        let attempt = |values: Vec<Assignment>| match plan_with(self.document, &values).and_then(simulable) {
            Ok(plan) => self.setting(&plan, values).map(Ok),
            Err(refusal) => {
                (self.progress)(seeds);
                Ok(Err(redact(&format!("{refusal:#}"))))
            }
        };
        let (mut settings, mut skipped) = (Vec::new(), Vec::new());
        for outcome in grid.into_par_iter().map(attempt).collect::<Result<Vec<_>>>()? {
            outcome.map_or_else(|refusal| skipped.push(refusal), |setting| settings.push(setting));
        }
        if settings.is_empty() {
            return Err(Exit::Usage.because(skipped.first().map_or("a key has no values", String::as_str)));
        }
        let priced = settings.iter().all(|setting| setting.mean(metrics::COST.key).is_some());
        let ranked_by = if priced { metrics::COST.key } else { metrics::WORKER_SECONDS.key };
        let cautions = [
            (
                seeds > 1 && !self.is_redrawn,
                "every seed has the same jobs and fault times, so a pass holds for this workload alone; --generate \
                 draws another for each seed",
            ),
            (
                !settings.iter().any(Setting::limits_time),
                "no check limits the wait, so any pool that finishes passes; add one, as in --set checks.p95_wait=60s",
            ),
        ];
        let cautions = cautions.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect();
        let varies = |&place: &usize| settings.array_windows().any(|[a, b]| a.values[place] != b.values[place]);
        let varied = (0..settings[0].values.len()).filter(varies).collect();
        let first_seed = self.seeds.start;
        let mut sweep = Sweep {
            first_seed,
            seeds,
            ranked_by,
            cheapest: None,
            patches: Vec::new(),
            nearest_miss: None,
            settings,
            varied,
            skipped,
            cautions,
        };
        sweep.rank();
        if let Some(index) = sweep.cheapest {
            sweep.patches = patches(&assign(self.document, &sweep.settings[index].values)?)?;
        }
        Ok(sweep)
    }

    fn setting(&self, plan: &Plan, values: Vec<Assignment>) -> Result<Setting> {
        let sample = |seed| {
            let context = |error: anyhow::Error| error.context(format!("seed {seed} with {}", describe(&values)));
            self.sample(plan, seed).map_err(context)
        };
        let samples: Vec<Sample> = self.seeds.clone().into_par_iter().map(sample).collect::<Result<_>>()?;
        let estimate = |index: usize| {
            Estimate::of(&samples.iter().map(|sample| sample.figures[index]).collect::<Option<Vec<f64>>>()?)
        };
        let checks =
            |verdict| samples.iter().flat_map(|sample| &sample.checks).filter(move |check| check.verdict == verdict);
        let tally = |verdict| {
            let mut counts = BTreeMap::new();
            checks(verdict).for_each(|check| *counts.entry(check.name).or_default() += 1);
            counts
        };
        let excess =
            |check: &Check| Some((check.value? - check.limit) / if check.limit > 0.0 { check.limit } else { 1.0 });
        let doubt = |check: &Check| match &check.detail {
            Some(detail) => format!("{} ({detail})", check.name),
            None => check.name.to_owned(),
        };
        let verdict = samples.iter().map(|sample| sample.verdict).max().unwrap_or(Verdict::Unknown);
        let example = samples.iter().find(|sample| sample.verdict == verdict).unwrap_or(&samples[0]);
        let search = self
            .budget
            .filter(|_| verdict == Verdict::Pass)
            .map(|budget| self.search(plan, budget(plan)))
            .transpose()?;
        Ok(Setting {
            verdict: if search.as_ref().is_some_and(|search| !search.holds) { Verdict::Fail } else { verdict },
            search,
            passed: samples.iter().filter(|sample| sample.verdict == Verdict::Pass).count() as u64,
            pareto: false,
            figures: FIGURES.iter().enumerate().map(|(index, metric)| (metric.key, estimate(index))).collect(),
            worst_p95_wait_s: samples.iter().filter_map(|sample| sample.p95_wait_s).reduce(f64::max),
            limits: plan.checks.clone(),
            failed_checks: tally(Verdict::Fail),
            unknown_checks: tally(Verdict::Unknown),
            failing_seed: (verdict == Verdict::Fail).then_some(example.seed),
            example_seed: example.seed,
            doubts: example.checks.iter().filter(|check| check.verdict == Verdict::Unknown).map(doubt).collect(),
            excess: checks(Verdict::Fail).filter_map(excess).sum(),
            replay: String::new(),
            notes: example.notes.clone(),
            values,
        })
    }

    fn search(&self, plan: &Plan, budget: Budget) -> Result<Survival> {
        let (seed, workload) = (self.seeds.start, (self.workload)(self.seeds.start)?);
        let found =
            Search { trial: Trial { plan, workload: &workload, seed }, budget: &budget, progress: &|| {} }.run()?.found;
        let (check, workload) = found.map(|found| (found.check, found.workload.to_string())).unzip();
        Ok(Survival { holds: check.is_none(), check, workload, budget })
    }

    fn sample(&self, plan: &Plan, seed: u64) -> Result<Sample> {
        let summary = Trial { plan, workload: &*(self.workload)(seed)?, seed }.summary()?;
        (self.progress)(1);
        Ok(Sample {
            seed,
            verdict: summary.verdict,
            checks: summary.checks.iter().filter(|check| check.verdict != Verdict::Pass).cloned().collect(),
            figures: FIGURES.map(|metric| metric.of(&summary)),
            p95_wait_s: summary.wait_s.p95,
            notes: summary.notes,
        })
    }
}

impl Setting {
    /// Without such a check, it passes however slow it is.
    pub fn limits_time(&self) -> bool {
        checks::bounds(&self.limits).any(|bound| bound.metric.unit == Unit::Seconds)
    }

    /// The check that a search made it fail, and the workload's text.
    pub fn breach(&self) -> Option<(&'static str, &str)> {
        self.search.as_ref().and_then(|search| search.check.zip(search.workload.as_deref()))
    }

    pub fn estimate(&self, figure: &str) -> Option<Estimate> {
        *self.figures.get(figure)?
    }

    pub fn mean(&self, figure: &str) -> Option<f64> {
        self.estimate(figure).map(|estimate| estimate.mean)
    }
}

impl Sweep {
    /// Indices into `settings`: cheapest first, then quickest, then in the grid's order.
    pub fn by_cost(&self) -> Vec<usize> {
        let mean = |index: usize, figure| self.settings[index].mean(figure).unwrap_or(f64::INFINITY);
        let compare = |a, b, figure| mean(a, figure).total_cmp(&mean(b, figure));
        let mut order: Vec<usize> = (0..self.settings.len()).collect();
        order.shared_sort_by(|&a, &b| compare(a, b, self.ranked_by).then_with(|| compare(a, b, WAIT)));
        order
    }

    /// As it may be shown. `command_line` gives the command that repeats one simulation, or one search.
    pub fn masked(
        &self,
        masking: Masking,
        command_line: impl Fn(&[Assignment], u64, Option<&Budget>) -> String,
    ) -> Self {
        let (mut shown, mut alters_scaler) = (self.clone(), false);
        for setting in &mut shown.settings {
            for assignment in &mut setting.values {
                let masked = assignment.masked(masking);
                alters_scaler |= masked != *assignment && masked.key.starts_with("controller");
                *assignment = masked;
            }
            let breaking = setting.search.as_ref().filter(|search| !search.holds).map(|search| &search.budget);
            setting.replay = command_line(&setting.values, setting.example_seed, breaking);
        }
        if alters_scaler {
            shown.cautions.push("the commands hide a part of the scaler's own; put it back for the same result");
        }
        shown
    }

    /// The one that fails the fewest seeds, then the fewest checks, then by least; of equals, the cheapest. Of
    /// those that only a search broke, it is the dearest below the answer.
    fn find_nearest_miss(&self, by_cost: &[usize]) -> Option<usize> {
        let distance = |index: usize| {
            let setting = &self.settings[index];
            (self.seeds - setting.passed, setting.failed_checks.values().sum::<u64>())
        };
        let excess = |index: usize| self.settings[index].excess;
        let failing = by_cost.iter().copied().filter(|&index| self.settings[index].verdict == Verdict::Fail);
        let below_answer = by_cost.iter().copied().take_while(|&index| Some(index) != self.cheapest);
        if let Some(broken) = below_answer.filter(|&index| self.settings[index].breach().is_some()).last() {
            return Some(broken);
        }
        failing.min_by(|&a, &b| distance(a).cmp(&distance(b)).then(excess(a).total_cmp(&excess(b))))
    }

    fn rank(&mut self) {
        let order = self.by_cost();
        self.cheapest = order.iter().copied().find(|&index| self.settings[index].verdict == Verdict::Pass);
        self.nearest_miss = self.find_nearest_miss(&order);
        let mut best: Option<(f64, f64)> = None;
        for index in order {
            let setting = &mut self.settings[index];
            // Jobs that never start have no wait, which would flatter a pool that leaves them undone.
            let point = setting.mean(self.ranked_by).zip(setting.mean(WAIT));
            let Some(point) = point.filter(|_| setting.mean(metrics::UNFINISHED.key) == Some(0.0)) else { continue };
            if best.is_none_or(|best| point.1 < best.1 || point == best) {
                (setting.pareto, best) = (true, Some(point));
            }
        }
    }
}
