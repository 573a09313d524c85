//! `schedule`

mod jobs;

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use clap::builder::PossibleValue;
use clap::{ArgGroup, Args, ValueEnum, value_parser};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use self::jobs::{NOTABLE_WORK, weigh_wide_jobs};
use crate::cli::inputs::{Dating, StoredRun};
use crate::cli::output;
use crate::cli::results::print_summary;
use crate::cli::sharing::ClusterFlags;
use crate::engine::analysis::{HistoryBuilder, Summary};
use crate::engine::model::cluster::Cluster;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::event::{Event, EventSink};
use crate::engine::model::resources::{Resources, Scalar};
use crate::engine::model::run::{RunInfo, Source};
use crate::engine::model::trace::{Trace, TraceJob};
use crate::engine::model::wording::{counted, percent, printable};
use crate::engine::model::{RunName, Time};
use crate::engine::sched::admission::admit;
use crate::engine::sched::backfill::requests::DEFAULT_STEPS;
use crate::engine::sched::backfill::strategy::{DEFAULT_MARGIN, Strategy, Tuning};
use crate::engine::sched::backfill::{DEFAULT_BATCH_SIZE, Order, Scheduler, Settings, Simultaneous};
use crate::engine::sched::sharing::{Setup, Sharer};
use crate::engine::sched::{backfill, sharing};
use crate::engine::workload::generator::load_factor::LoadFactor;
use crate::import::trace::{Format, Purpose};
use crate::store::{Home, Inputs, Results};
use crate::sys::exit::Exit;
use crate::sys::textfile;

const EXAMPLES: &str = "\
Examples:
  epumgmt schedule -n fcfs -f workloads/small-cluster.swf --scheduler fcfs
  epumgmt schedule -n easy -f workloads/small-cluster.swf --scheduler easy
  epumgmt compare fcfs easy
  epumgmt schedule -f sacct.txt --cpus 2048 --scheduler easy --requests exact
  epumgmt schedule --from-run march --nodes 64 --scheduler easy --load-factor 1.5
  epumgmt schedule -f workloads/flood.csv --cluster plans/clusters/flood.yaml --scheduler drf";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    Batch(Scheduler),
    Shared(Sharer),
}

impl ValueEnum for Choice {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<Choice>> = LazyLock::new(|| {
            let batch = Scheduler::value_variants().iter().copied().map(Choice::Batch);
            batch.chain(Sharer::value_variants().iter().copied().map(Choice::Shared)).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Batch(scheduler) => scheduler.to_possible_value(),
            Self::Shared(sharer) => sharer.to_possible_value(),
        }
    }
}

#[derive(Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("jobs").required(true)))]
pub struct Arguments {
    /// Store the result as a run of this name
    #[arg(short, long, value_name = "RUN")]
    name: Option<RunName>,
    /// The trace: SWF, CSV, sacct's output or PBS accounting, gzipped or not; - is standard input
    #[arg(short = 'f', long, alias = "sacct", value_name = "FILE", group = "jobs")]
    trace: Option<PathBuf>,
    /// Take the jobs of a stored run as the trace
    #[arg(long, value_name = "RUN", group = "jobs", conflicts_with_all = ["format", "zone", "dates"])]
    from_run: Option<StoredRun>,
    /// Replay this many times the jobs in the same time
    #[arg(long, value_name = "F")]
    load_factor: Option<LoadFactor>,
    /// How the queue is served
    #[arg(long, value_name = "NAME", ignore_case = true)]
    scheduler: Choice,
    /// The machine's size [default: the one in an SWF header, or of a scheduled run]
    #[arg(long, value_name = "P", value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// The machine's size in CPUs, where jobs share nodes. A job's width then counts CPUs too
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), conflicts_with_all = ["nodes", "cluster"])]
    cpus: Option<u32>,
    /// Run a job that is wider than the machine on all of it, for longer in proportion [default: it fails]
    #[arg(long)]
    narrow: bool,
    /// The order of the queue [default: arrival; largest-area for reservation, speculative and greedy]
    #[arg(long, ignore_case = true)]
    order: Option<Order>,
    /// How fcfs, easy and conservative take events of one instant [default: per-event]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    simultaneous: Option<Simultaneous>,
    /// How many queued jobs reservation and speculative consider at a time [default: 100]
    #[arg(long, value_name = "B", value_parser = value_parser!(u32).range(1..))]
    batch_size: Option<u32>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten, next_help_heading = "Sharing between users")]
    cluster: ClusterFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Time limits")]
struct Limits {
    /// Replace the trace's requests: exact, hpc, masi, toptimal, or a list such as 2h,8h. Or `stated`, which keeps
    /// them and drops the jobs without one [default: such a job asks for its run time]
    #[arg(long, value_name = "STRATEGY", value_parser = requests)]
    requests: Option<Requests>,
    /// A killed job with no request left asks for this many times its last [default: it fails]
    #[arg(long, value_name = "F", value_parser = factor)]
    resubmit_factor: Option<f64>,
    /// The walltime distribution of the jobs that state none, such as truncnormal:1h:8h:4h:2h
    #[arg(long, value_name = "D")]
    distribution: Option<Distribution>,
    /// What masi adds to the true walltime [default: uniform:1h:2h]
    #[arg(long, value_name = "D")]
    margin: Option<Distribution>,
    /// For masi's margins [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the trace")]
struct Reading {
    /// The trace's format [default: told from the content]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    dating: Dating,
}

#[derive(Clone, PartialEq)]
enum Requests {
    Stated,
    Replaced(Strategy),
}

fn requests(text: &str) -> Result<Requests, String> {
    if text.trim().eq_ignore_ascii_case("stated") {
        return Ok(Requests::Stated);
    }
    text.parse().map(Requests::Replaced).map_err(|cause| cause.replace("none of ", "none of stated, "))
}

fn factor(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor > 1.0);
    factor.ok_or("the factor must be a number above 1, or a request could never grow")
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        if let Some(name) = &self.name {
            Home::locate()?.refuse_taken(name)?;
        }
        for (flag, users) in self.unused_flags() {
            output::note(format_args!("notice: {flag} is ignored; it is for {users}"));
        }
        match self.scheduler {
            Choice::Batch(scheduler) => self.run_batch(scheduler),
            Choice::Shared(sharer) => self.run_shared(sharer),
        }
    }

    /// Each with what it is for. They are no error, so that one line of flags can be tried with every scheduler.
    fn unused_flags(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let Self { limits, cluster, .. } = self;
        let batch = if let Choice::Batch(scheduler) = self.scheduler { Some(scheduler) } else { None };
        let requests = batch.and(limits.strategy());
        let timed = (batch.is_some(), "every scheduler but drf and pools");
        let classic = (batch.is_some_and(Scheduler::is_classic), "fcfs, easy and conservative");
        let planned = (batch.is_some_and(Scheduler::plans_batches), "reservation and speculative");
        let random = (requests == Some(&Strategy::Masi), "--requests masi");
        let informed = batch == Some(Scheduler::Speculative) || requests.is_some_and(Strategy::reads_distributions);
        let flags = [
            ("--order", self.order.is_some(), timed),
            ("--requests", limits.strategy().is_some(), timed),
            ("--resubmit-factor", limits.resubmit_factor.is_some(), timed),
            ("--simultaneous", self.simultaneous.is_some(), classic),
            ("--batch-size", self.batch_size.is_some(), planned),
            ("--margin", limits.margin.is_some(), random),
            ("--seed", limits.seed.is_some(), random),
            (
                "--distribution",
                limits.distribution.is_some(),
                (informed, "speculative, and --requests hpc and toptimal"),
            ),
            ("--narrow", self.narrow, (self.takes_whole_nodes(), "jobs that take whole nodes or CPUs")),
            ("--strategy", cluster.strategy.is_some(), (self.scheduler == Choice::Shared(Sharer::Pools), "pools")),
            ("--hold", cluster.hold.is_some(), (self.scheduler == Choice::Shared(Sharer::Drf), "drf")),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, is_given, (is_used, users))| (is_given && !is_used).then_some((flag, users)))
    }

    fn takes_whole_nodes(&self) -> bool {
        matches!(self.scheduler, Choice::Batch(_)) || self.cluster.cluster.is_none()
    }

    fn size_unknown(&self) -> anyhow::Error {
        let file = self.trace.as_deref().map_or_else(|| self.origin(), textfile::name);
        Exit::Usage.because(format!(
            "{file} does not say how large the machine is; give --nodes, --cpus if jobs share nodes, or --cluster"
        ))
    }

    fn run_batch(&self, scheduler: Scheduler) -> Result<()> {
        let purpose = if self.limits.strategy().is_some() { Purpose::BatchWithNewRequests } else { Purpose::Batch };
        let file = self.cluster.read()?;
        let given = file.as_ref().map(|file| file.setup.node_count()).or(self.nodes).or(self.cpus);
        let mut trace = self.read(purpose, given)?;
        let nodes = given.or(trace.nodes).ok_or_else(|| self.size_unknown())?;
        let (setup, unit) = (file.map(|file| file.setup_for(&trace)).transpose()?, trace.unit);
        let cluster =
            setup.as_ref().map_or_else(|| Cluster::of(nodes, unit), |setup| setup.describe(&Setup::users_of(&trace)));
        let misfit = |job: &TraceJob| {
            if job.nodes > nodes {
                return Some(format!("it is {} wide, and the whole machine has {nodes}", unit.count(job.nodes)));
            }
            let (setup, asked) = (setup.as_ref()?, &job.extra.as_ref()?.resources);
            let amounts = asked.iter().filter_map(|(name, amount)| Some((name.as_str(), Scalar::new(*amount).ok()?)));
            setup.misfit_on_whole_nodes(&Resources::of_scalars(amounts), job.nodes)
        };
        weigh_wide_jobs(&mut trace, nodes);
        self.limits.apply(&mut trace);
        if scheduler == Scheduler::Speculative && trace.jobs.iter().all(|job| job.distribution().is_none()) {
            trace.notes.push("no job has a walltime distribution, so none can speculate; see --distribution".into());
        }
        let settings = Settings {
            scheduler,
            nodes,
            order: self.order.unwrap_or(scheduler.default_order()),
            simultaneous: self.simultaneous.filter(|_| scheduler.is_classic()).unwrap_or_default(),
            batch_size: self.batch_size.map_or(DEFAULT_BATCH_SIZE, |size| size as usize),
            resubmit_factor: self.limits.resubmit_factor,
        };
        let requests = self.limits.strategy().map(|strategy| format!(", {strategy} requests"));
        self.replay(settings.label(unit) + &requests.unwrap_or_default(), trace, |mut trace, sink| {
            admit(&mut trace, misfit, sink);
            backfill::run(trace, &settings, Some(cluster), sink)
        })
    }

    fn run_shared(&self, sharer: Sharer) -> Result<()> {
        let (file, given) = (self.cluster.read()?, self.nodes.or(self.cpus));
        let mut trace = self.read(Purpose::Tasks, given)?;
        let setup = self.cluster.applied_to(match (file, given.or(trace.nodes)) {
            (Some(file), _) => file.setup_for(&trace)?,
            (None, Some(size @ ..=Setup::MOST_NODES)) => Setup::of_whole_nodes(size, trace.unit),
            (None, Some(size)) => {
                let most = trace.unit.count(Setup::MOST_NODES);
                return Err(Exit::Usage.because(format!("drf and pools take at most {most}, not {size}")));
            }
            (None, None) => return Err(self.size_unknown()),
        });
        if setup.whole_nodes {
            weigh_wide_jobs(&mut trace, setup.node_count());
        }
        self.replay(setup.label(sharer), trace, |mut trace, sink| {
            admit(&mut trace, |_| None, sink);
            sharing::replay(sharer, &trace, &setup, sink);
            Ok(())
        })
    }

    fn replay(
        &self,
        mut setup: String,
        mut trace: Trace,
        schedule: impl FnOnce(Trace, &mut dyn EventSink) -> Result<()>,
    ) -> Result<()> {
        setup.extend(self.load_factor.map(|factor| format!(", load factor {factor}")));
        if trace.dropped_work >= NOTABLE_WORK {
            setup += &format!(", without {} of the work", percent(trace.dropped_work));
        }
        let warnings = trace.warnings.clone();
        trace.notes.append(&mut trace.warnings);
        let info = RunInfo::new(self.name.clone(), Source::Scheduled, format!("{}, {setup}", self.origin()));
        let info = RunInfo { seed: self.limits.seed.unwrap_or(0), ..info };
        let jobs = trace.jobs.len();
        let produce = |sink: &mut dyn EventSink| {
            trace.notes.drain(..).for_each(|note| sink.record(Time::ZERO, Event::Notice(note)));
            schedule(trace, sink)
        };
        let summary = match &self.name {
            Some(name) => {
                let folder = Home::locate()?.keep(name, &info, Inputs::default(), |events| produce(events))?;
                Results::load(&folder, None)?.summary()
            }
            None => {
                let mut builder = HistoryBuilder::with_capacity(jobs);
                produce(&mut builder)?;
                Summary::of(&info, &builder.finish())
            }
        };
        print_summary(&summary, self.json)?;
        for note in summary.notes.iter().filter(|note| self.json && !warnings.contains(note)) {
            output::note(format_args!("notice: {}", printable(note)));
        }
        warnings.iter().for_each(|warning| output::note(format_args!("warning: {}", printable(warning))));
        Ok(())
    }
}

impl Limits {
    fn strategy(&self) -> Option<&Strategy> {
        if let Some(Requests::Replaced(strategy)) = &self.requests { Some(strategy) } else { None }
    }

    fn apply(&self, trace: &mut Trace) {
        if let Some(distribution) = self.distribution {
            for job in &mut trace.jobs {
                job.extra.get_or_insert_default().distribution.get_or_insert(distribution);
            }
        }
        let Some(strategy) = self.strategy() else { return };
        let tuning = Tuning { steps: DEFAULT_STEPS, margin: self.margin.unwrap_or(DEFAULT_MARGIN) };
        let learned = strategy.apply(&mut trace.jobs, &tuning, &mut ChaCha8Rng::seed_from_u64(self.seed.unwrap_or(0)));
        if learned > 0 {
            let jobs = counted(learned as u64, "job");
            trace.notes.push(format!("the requests of {jobs} come from this trace's own run times, with hindsight"));
        }
    }
}
