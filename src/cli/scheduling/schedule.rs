//! `schedule`

use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::Result;
use clap::builder::PossibleValue;
use clap::{Args, ValueEnum, value_parser};
use jiff::tz::TimeZone;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::analysis::{LedgerBuilder, Summary};
use crate::cli::output;
use crate::cli::results::print_summary;
use crate::cli::sharing::ClusterFlags;
use crate::exit::Exit;
use crate::model::cluster::{Cluster, Unit};
use crate::model::distribution::Distribution;
use crate::model::event::{Event, EventSink};
use crate::model::run::{RunInfo, Source};
use crate::model::trace::Trace;
use crate::model::{RunName, Time};
use crate::render::summary::percent;
use crate::sched::batch::requests::DEFAULT_STEPS;
use crate::sched::batch::strategy::{DEFAULT_MARGIN, Strategy, Tuning};
use crate::sched::batch::{self, DEFAULT_BATCH_SIZE, Order, Scheduler, Settings, Simultaneous};
use crate::sched::sharing::{self, Setup, Sharer};
use crate::spelling::{counted, printable};
use crate::store::{Home, Inputs, Results};
use crate::textfile;
use crate::trace::{self, Format, Options, Purpose};

const EXAMPLES: &str = "\
Examples:
  epumgmt schedule -n fcfs -f workloads/small-cluster.swf --scheduler fcfs
  epumgmt schedule -n easy -f workloads/small-cluster.swf --scheduler easy
  epumgmt compare fcfs easy
  epumgmt schedule -f sacct.txt --cpus 2048 --scheduler easy --requests exact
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
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Store the result as a run of this name
    #[arg(short, long, value_name = "RUN")]
    name: Option<RunName>,
    /// The trace: SWF, CSV or `sacct -P` output, gzipped or not; - is standard input
    #[arg(short = 'f', long, alias = "sacct", value_name = "FILE")]
    trace: PathBuf,
    /// How the queue is served
    #[arg(long, value_name = "NAME", ignore_case = true)]
    scheduler: Choice,
    /// The machine's size [default: the one in an SWF header]
    #[arg(long, value_name = "P", value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// The machine's size in CPUs, where jobs share nodes. An sacct job's width then counts CPUs too
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), conflicts_with_all = ["nodes", "cluster"])]
    cpus: Option<u32>,
    /// Run a job that is wider than the machine on all of it, for longer in proportion [default: drop it]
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
    /// Replace the trace's requests: exact, hpc, masi, toptimal, or a list such as 2h,8h
    #[arg(long, value_name = "STRATEGY")]
    requests: Option<Strategy>,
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
    /// The time zone of sacct's dates, such as Europe/Stockholm or -07:00 [default: this machine's]
    #[arg(long, value_name = "TZ", value_parser = crate::plan::batch::parse_zone, allow_hyphen_values = true)]
    zone: Option<TimeZone>,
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
        let requests = batch.and(limits.requests.as_ref());
        let timed = (batch.is_some(), "every scheduler but drf and pools");
        let classic = (batch.is_some_and(Scheduler::is_classic), "fcfs, easy and conservative");
        let planned = (batch.is_some_and(Scheduler::plans_batches), "reservation and speculative");
        let random = (requests == Some(&Strategy::Masi), "--requests masi");
        let informed = batch == Some(Scheduler::Speculative) || requests.is_some_and(Strategy::reads_distributions);
        let flags = [
            ("--order", self.order.is_some(), timed),
            ("--requests", limits.requests.is_some(), timed),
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

    fn unit(&self) -> Unit {
        if self.cpus.is_some() { Unit::Cpus } else { Unit::Nodes }
    }

    fn read(&self, purpose: Purpose, nodes: Option<u32>) -> Result<Trace> {
        let Reading { format, ref zone } = self.reading;
        let narrow = self.narrow && self.takes_whole_nodes();
        trace::read(&self.trace, &Options { purpose, format, nodes, unit: self.unit(), narrow, zone: zone.clone() })
    }

    fn size_unknown(&self) -> anyhow::Error {
        let file = textfile::name(&self.trace);
        Exit::Usage.because(format!(
            "{file} does not say how large the machine is; give --nodes, --cpus if jobs share nodes, or --cluster"
        ))
    }

    fn run_batch(&self, scheduler: Scheduler) -> Result<()> {
        let purpose = if self.limits.requests.is_some() { Purpose::BatchWithNewRequests } else { Purpose::Batch };
        let file = self.cluster.read()?;
        let given = file.as_ref().map(|file| file.setup.node_count()).or(self.nodes).or(self.cpus);
        let mut trace = self.read(purpose, given)?;
        let nodes = given.or(trace.nodes).ok_or_else(|| self.size_unknown())?;
        let cluster = match file {
            Some(file) => file.setup_for(&trace)?.describe(&Setup::users_of(&trace)),
            None => Cluster::of(nodes, self.unit()),
        };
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
        let requests = self.limits.requests.as_ref().map(|strategy| format!(", {strategy} requests"));
        let setup = settings.label(self.unit()) + &requests.unwrap_or_default();
        self.replay(setup, trace, |trace, sink| batch::run(trace, &settings, Some(cluster), sink))
    }

    fn run_shared(&self, sharer: Sharer) -> Result<()> {
        let (file, given) = (self.cluster.read()?, self.nodes.or(self.cpus));
        let trace = self.read(Purpose::Tasks, given)?;
        let setup = self.cluster.applied_to(match (file, given.or(trace.nodes)) {
            (Some(file), _) => file.setup_for(&trace)?,
            (None, Some(size @ ..=Setup::MOST_NODES)) => Setup::of_whole_nodes(size, self.unit()),
            (None, Some(size)) => {
                let most = self.unit().count(Setup::MOST_NODES);
                return Err(Exit::Usage.because(format!("drf and pools take at most {most}, not {size}")));
            }
            (None, None) => return Err(self.size_unknown()),
        });
        self.replay(setup.label(sharer), trace, |trace, sink| {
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
        // For less than this, the note on dropped records is enough.
        if trace.dropped_work >= 0.001 {
            let part = percent(trace.dropped_work);
            setup += &format!(", without {part} of the work");
            trace.warnings.push(format!(
                "{part} of the work is left out, in jobs wider than the machine, so waits are too short; --narrow keeps it"
            ));
        }
        let warnings = trace.warnings.clone();
        trace.notes.append(&mut trace.warnings);
        let file = textfile::name(self.trace.file_name().unwrap_or_default().as_ref());
        let info = RunInfo::new(self.name.clone(), Source::Scheduled, format!("{file}, {setup}"));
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
                let mut builder = LedgerBuilder::with_capacity(jobs);
                produce(&mut builder)?;
                Summary::of(&info, &builder.finish())
            }
        };
        print_summary(&summary, self.json)?;
        for note in summary.notes.iter().filter(|note| self.json && !warnings.contains(note)) {
            output::note(format_args!("notice: {}", printable(note)));
        }
        warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        Ok(())
    }
}

impl Limits {
    fn apply(&self, trace: &mut Trace) {
        if let Some(distribution) = self.distribution {
            for job in &mut trace.jobs {
                job.extra.get_or_insert_default().distribution.get_or_insert(distribution);
            }
        }
        let Some(strategy) = &self.requests else { return };
        let tuning = Tuning { steps: DEFAULT_STEPS, margin: self.margin.unwrap_or(DEFAULT_MARGIN) };
        let learned = strategy.apply(&mut trace.jobs, &tuning, &mut ChaCha8Rng::seed_from_u64(self.seed.unwrap_or(0)));
        if learned > 0 {
            let jobs = counted(learned as u64, "job");
            trace.notes.push(format!("the requests of {jobs} come from this trace's own run times, with hindsight"));
        }
    }
}
