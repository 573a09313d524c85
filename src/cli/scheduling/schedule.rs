//! `schedule`

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use jiff::tz::TimeZone;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::analysis::{LedgerBuilder, Summary};
use crate::cli::output;
use crate::cli::results::print_summary;
use crate::cli::sharing::ClusterFlags;
use crate::exit::Exit;
use crate::model::distribution::Distribution;
use crate::model::event::{Event, EventSink};
use crate::model::run::{RunInfo, Source};
use crate::model::trace::Trace;
use crate::model::{RunName, Time};
use crate::sched::batch::requests::DEFAULT_STEPS;
use crate::sched::batch::strategy::{DEFAULT_MARGIN, Strategy, Tuning};
use crate::sched::batch::{self, DEFAULT_BATCH_SIZE, Order, Scheduler, Settings, Simultaneous};
use crate::sched::sharing::{self, Sharer};
use crate::spelling::{counted, printable};
use crate::store::{Home, Inputs, Results};
use crate::trace::{self, Format, Options, Purpose, Width};

const EXAMPLES: &str = "\
Examples:
  epumgmt schedule -n fcfs -f workloads/small-cluster.swf --scheduler fcfs
  epumgmt schedule -n easy -f workloads/small-cluster.swf --scheduler easy
  epumgmt compare fcfs easy
  epumgmt schedule -f sacct.txt --nodes 64 --scheduler easy --requests exact";

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// First come, first served
    Fcfs,
    /// Backfilling that never delays the first job of the queue
    Easy,
    /// Backfilling that never delays any job
    Conservative,
    /// Books jobs in batches and never moves a booking
    Reservation,
    /// The same, and tries jobs in holes shorter than their request
    Speculative,
    /// Starts whatever fits, and holds nothing for a blocked job
    Greedy,
    /// Offers resources to the user with the least dominant share
    Drf,
    /// Guarantees each user a pool, and evicts jobs to honour it
    Pools,
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Store the result as a run of this name
    #[arg(short, long, value_name = "RUN")]
    name: Option<RunName>,
    /// The trace: SWF, CSV or `sacct -P` output, gzipped or not
    #[arg(short = 'f', long, value_name = "FILE")]
    trace: PathBuf,
    /// How the queue is served
    #[arg(long, value_name = "NAME", ignore_case = true)]
    scheduler: Choice,
    /// The machine's size [default: the one in an SWF header]
    #[arg(long, value_name = "P", value_parser = value_parser!(u32).range(1..))]
    nodes: Option<u32>,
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
    /// What masi adds to the true walltime
    #[arg(long, value_name = "D", default_value_t = DEFAULT_MARGIN)]
    margin: Distribution,
    /// For masi's margins
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Reading the trace")]
struct Reading {
    /// The trace's format [default: told from the content]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// What an sacct job's width, and so --nodes, counts
    #[arg(long, value_name = "UNIT", default_value = "nodes", ignore_case = true)]
    width: Width,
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
        match self.scheduler {
            Choice::Fcfs => self.run_batch(Scheduler::Fcfs),
            Choice::Easy => self.run_batch(Scheduler::Easy),
            Choice::Conservative => self.run_batch(Scheduler::Conservative),
            Choice::Reservation => self.run_batch(Scheduler::Reservation),
            Choice::Speculative => self.run_batch(Scheduler::Speculative),
            Choice::Greedy => self.run_batch(Scheduler::Greedy),
            Choice::Drf => self.run_shared(Sharer::Drf),
            Choice::Pools => self.run_shared(Sharer::Pools),
        }
    }

    fn read(&self, purpose: Purpose, nodes: Option<u32>) -> Result<Trace> {
        let Reading { format, width, ref zone } = self.reading;
        trace::read(&self.trace, &Options { purpose, format, nodes, width, zone: zone.clone() })
    }

    fn run_batch(&self, scheduler: Scheduler) -> Result<()> {
        notice_unused("--batch-size", self.batch_size.is_some() && !scheduler.plans_batches());
        notice_unused("--simultaneous", self.simultaneous.is_some() && !scheduler.is_classic());
        let purpose = if self.limits.requests.is_some() { Purpose::BatchWithNewRequests } else { Purpose::Batch };
        // The size decides which records are dropped, so it is needed before the trace's users are known.
        let given = self.cluster.described(&Trace::default())?.map(|cluster| cluster.nodes).or(self.nodes);
        let mut trace = self.read(purpose, given)?;
        let cluster = self.cluster.described(&trace)?;
        let nodes = given.or(trace.nodes).ok_or_else(|| {
            Exit::Usage.because(format!("{} does not say how large the machine is; give --nodes", self.trace.display()))
        })?;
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
        let setup = format!("{settings}{}", requests.unwrap_or_default());
        self.replay(setup, trace, |trace, sink| batch::run(trace, &settings, cluster, sink))
    }

    fn run_shared(&self, sharer: Sharer) -> Result<()> {
        notice_unused("--order", self.order.is_some());
        notice_unused("--simultaneous", self.simultaneous.is_some());
        notice_unused("--batch-size", self.batch_size.is_some());
        notice_unused("--requests", self.limits.requests.is_some());
        notice_unused("--resubmit-factor", self.limits.resubmit_factor.is_some());
        notice_unused("--distribution", self.limits.distribution.is_some());
        let trace = self.read(Purpose::Tasks, self.nodes)?;
        let setup = self.cluster.setup(self.nodes.or(trace.nodes), &trace)?;
        self.replay(setup.label(sharer), trace, |trace, sink| {
            sharing::replay(sharer, &trace, &setup, sink);
            Ok(())
        })
    }

    fn replay(
        &self,
        setup: String,
        mut trace: Trace,
        schedule: impl FnOnce(Trace, &mut dyn EventSink) -> Result<()>,
    ) -> Result<()> {
        let file = self.trace.file_name().unwrap_or_default().to_string_lossy();
        let info = RunInfo::new(self.name.clone(), Source::Scheduled, format!("{file}, {setup}"));
        let info = RunInfo { seed: self.limits.seed, ..info };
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
        if self.json {
            summary.notes.iter().for_each(|note| output::note(format_args!("notice: {}", printable(note))));
        }
        print_summary(&summary, self.json)
    }
}

fn notice_unused(flag: &str, unused: bool) {
    if unused {
        output::note(format_args!("notice: {flag} is ignored; this scheduler has no use for it"));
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
        let tuning = Tuning { steps: DEFAULT_STEPS, margin: self.margin };
        let learned = strategy.apply(&mut trace.jobs, &tuning, &mut ChaCha8Rng::seed_from_u64(self.seed));
        if learned > 0 {
            let jobs = counted(learned as u64, "job");
            trace.notes.push(format!("the requests of {jobs} come from this trace's own run times, with hindsight"));
        }
    }
}
