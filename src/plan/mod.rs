//! The YAML file that says which queue, pool and controller a run uses, and what it must achieve.

pub mod brokers;
pub mod cluster;
pub mod controller;
mod defaults;
mod delivery;
mod draft;
pub mod faults;
mod fit;
pub mod framework;
pub mod hpc;
pub mod job;
pub mod machines;
pub mod manifest;
pub mod masking;
mod pods;
pub mod pool;
pub mod queue;
pub mod references;
pub mod services;
pub mod settings;
pub mod simulation;
pub mod template;
pub mod worker;
pub mod yaml;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use self::controller::ControllerPlan;
pub use self::draft::Draft;
use self::faults::{FaultPlan, ProxyPlan};
use self::framework::Framework;
use self::job::JobPlan;
use self::pool::PoolPlan;
use self::queue::QueuePlan;
use self::references::Values;
use self::simulation::SimulationPlan;
use self::worker::WorkerPlan;
use crate::engine::control::controller::{Rules, ScaleIn};
use crate::engine::model::delivery::{Ack, Delivery};
use crate::engine::model::limits::Limits;
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::{RunName, Span, Speed, Time};
use crate::engine::workload::Workload;
use crate::plan::yaml::Document;
use crate::sys::exit::{Exit, OrExit};

const MAX_NODES: u32 = 100_000;
const MAX_SLOTS: u32 = 10_000;

/// Each section that has a `type`, and the type that it has by default.
const TYPED_SECTIONS: [(&str, &str); 3] =
    [("queue", "embedded"), ("pool", "local"), ("controller.policy", "preserve-n")];

/// The dotted path of the key at fault, and why.
pub type Flaw = (String, String);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a plan, with sections such as `queue:` and `pool:`")]
pub struct Plan {
    /// `Document` has checked it.
    #[serde(rename = "format")]
    _format: Option<u32>,
    pub services: Vec<services::Level>,
    pub queue: QueuePlan,
    pub pool: PoolPlan,
    pub controller: ControllerPlan,
    pub worker: WorkerPlan,
    pub job: JobPlan,
    pub faults: BTreeMap<String, FaultPlan>,
    /// Present if the run is to have one whatever its first workload.
    pub proxy: Option<ProxyPlan>,
    pub checks: Limits,
    pub deadline: Option<Span>,
    pub simulation: SimulationPlan,
}

/// A plan with the text that it came from.
#[derive(Clone, Debug)]
pub struct PlanFile {
    pub text: String,
    pub document: Document,
    pub plan: Plan,
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<Self> {
        Draft::read(path)?.with(&[])
    }

    /// A run's own plan, which was accepted once and must stay so.
    pub fn read_stored(path: &Path) -> Result<Self> {
        Draft::read_stored(path)?.with(&[])
    }

    pub fn parse(text: String, origin: &str) -> Result<Self> {
        Draft::parse(text, origin)?.with(&[])
    }

    /// The plan with its references replaced.
    pub fn filled(&self, values: &Values) -> Result<Plan> {
        let mut document = self.document.clone();
        for path in services::REFERRING {
            let mut part = yaml::value_at(document.root(), path).clone();
            let script = part.get("command").filter(|_| path == "queue").cloned();
            for text in services::texts_in(&mut part) {
                let is_script = path.ends_with(".command") || script.as_ref().is_some_and(|script| script == text);
                let fill = if is_script { references::fill_script } else { references::fill_text };
                *text = fill(text, "", values).map_err(|error| Exit::Usage.because(document.error(path, error)))?;
            }
            if !part.is_null() {
                document.set(path, part)?;
            }
        }
        Plan::read(&document)
    }

    /// Refuses what a simulation could do but real workers cannot.
    pub fn check_live(&self) -> Result<()> {
        refuse(&self.document, self.plan.live_flaw())
    }
}

fn refuse(document: &Document, flaw: Option<Flaw>) -> Result<()> {
    flaw.map_or(Ok(()), |(path, cause)| Err(Exit::Usage.because(document.error(&path, cause))))
}

/// The first of `rules` that is broken.
pub fn first_flaw<const N: usize>(rules: [(bool, &str, &str); N]) -> Option<Flaw> {
    rules.into_iter().find(|&(broken, ..)| broken).map(|(_, path, cause)| (path.to_owned(), cause.to_owned()))
}

/// Whether a key is given, but has nothing in it.
fn is_blank(text: &Option<String>) -> bool {
    text.as_ref().is_some_and(|text| text.trim().is_empty())
}

/// Whether a price or a cost is given, but is none.
fn is_no_amount(amount: Option<f64>) -> bool {
    amount.is_some_and(|amount| !(0.0..f64::INFINITY).contains(&amount))
}

impl Plan {
    fn read(document: &Document) -> Result<Self> {
        let mut plan: Self = document.read(&TYPED_SECTIONS).or_exit(Exit::Usage)?;
        plan.read_manifests(document).or_exit(Exit::Usage)?;
        Ok(plan)
    }

    pub fn from_document(document: &Document) -> Result<Self> {
        let plan = Self::read(document)?;
        refuse(document, plan.flaw().or_else(|| plan.services_flaw(document.root())))?;
        Ok(plan)
    }

    fn flaw(&self) -> Option<Flaw> {
        let (pool, controller) = (self.pool.shared(), &self.controller);
        let too_many = format!(
            "it starts with {} workers, but pool.max_nodes is {}; raise that",
            controller.policy.initial_size(),
            pool.max_nodes
        );
        first_flaw([
            (!(1..=MAX_SLOTS).contains(&pool.slots), "pool.slots", &format!("a worker has 1 to {MAX_SLOTS} slots")),
            (pool.max_nodes > MAX_NODES, "pool.max_nodes", &format!("the limit is {MAX_NODES}")),
            (is_no_amount(pool.price_per_hour), "pool.price_per_hour", "a price is a number, 0 or more"),
            (pool.max_lifetime == Span::ZERO, "pool.max_lifetime", "it must be longer than 0"),
            (controller.policy.initial_size() > pool.max_nodes, "controller.policy", &too_many),
            (controller.interval < Span::millis(1), "controller.interval", "it must be at least 1ms"),
            (controller.heartbeat < Span::millis(10), "controller.heartbeat", "it must be at least 10ms"),
            (
                controller.missing_after <= controller.heartbeat,
                "controller.missing_after",
                "it must be longer than heartbeat",
            ),
            (is_no_amount(self.checks.max_cost), "checks.max_cost", "a cost is a number, 0 or more"),
        ])
        .or_else(|| controller.policy.flaw().map(|(key, cause)| (format!("controller.policy.{key}"), cause)))
        .or_else(|| self.queue.flaw(controller))
        .or_else(|| self.pool.flaw())
        .or_else(|| self.job.flaw())
        .or_else(|| self.worker_flaw())
        .or_else(|| self.faults_flaw())
    }

    pub fn run_info(&self, name: Option<RunName>, source: Source, speed: Speed, seed: u64) -> RunInfo {
        let workers = match self.framework() {
            None => String::new(),
            Some(Framework::Other) => "your workers, ".to_owned(),
            Some(framework) => format!("{} workers, ", framework.habits().name),
        };
        let (queue, pool, policy) = (self.queue.kind(), self.pool.name(), self.controller.policy.name());
        let setup = format!("{workers}{queue} queue, {pool} pool, {policy} policy");
        let (slots, price, mut limits) = (self.pool.shared().slots, self.pool.price(), self.checks.clone());
        if self.controller.scale_in != Some(ScaleIn::Kill) {
            limits.max_killed_without_fault.get_or_insert(0);
        }
        RunInfo { name, source, speed, seed, slots, price, limits, setup }
    }

    /// Heartbeats stay in real time, so their timeouts are the only rules that depend on the speed.
    pub fn rules(&self, speed: Speed) -> Rules {
        let pool = self.pool.shared();
        Rules {
            interval: self.controller.interval,
            max_nodes: pool.max_nodes,
            slots: pool.slots,
            scale_in: self.controller.scale_in.unwrap_or_default(),
            acknowledges_early: self.ack() == Ack::Early,
            ready_timeout: speed.to_workload(pool.ready_timeout) + pool.boot.mean(),
            missing_after: speed.to_workload(self.controller.missing_after),
        }
    }

    pub fn deadline(&self, workload: &Workload, speed: Speed) -> Time {
        let generous = || {
            let Delivery { comeback, retries, .. } = self.delivery();
            let delays = retries.delay.times(if retries.in_place { workload.job_count() as f64 } else { 1.0 });
            let again =
                (workload.total_work() + delays.min(Span::LONGEST)).times(retries.count.into()).min(Span::LONGEST);
            let work = workload.total_work() + again;
            workload.last_event() + work + speed.to_workload(comeback.longest() + Span::secs(600))
        };
        self.deadline.map_or_else(generous, |deadline| Time::ZERO + deadline)
    }
}
