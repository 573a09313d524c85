//! `schedule`

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValue, TypedValueParser};
use clap::{ArgGroup, Args, value_parser};

use super::progress::Progress;
use super::twin::TwinFlags;
use crate::cli::inputs::{Dating, StoredRun};
use crate::cli::results::print_summary;
use crate::cli::{names, output};
use crate::engine::analysis::Summary;
use crate::engine::model::RunName;
use crate::engine::model::cluster::Unit;
use crate::engine::model::distribution::Distribution;
use crate::engine::model::trace::Trace;
use crate::engine::model::wording::printable;
use crate::engine::sched::backfill::strategy::Strategy;
use crate::engine::sched::backfill::{Order, Scheduler, Simultaneous};
use crate::engine::sched::sharing::{Hold, Sharer, guarantees};
use crate::engine::workload::generator::load_factor::LoadFactor;
use crate::import::trace::{self, Format, Options};
use crate::store::Home;
use crate::study::schedule::{Choice, Limits, Question, Replay, Requests};
use crate::study::twin::{Jobs, TimeLimits};
use crate::sys::exit::Exit;
use crate::sys::textfile;

const EXAMPLES: &str = "\
Examples:
  epumgmt schedule -n fcfs -f workloads/small-cluster.swf --scheduler fcfs
  epumgmt schedule -n easy -f workloads/small-cluster.swf --scheduler easy
  epumgmt compare fcfs easy
  epumgmt schedule -f sacct.txt --cpus 2048 --scheduler easy --requests exact
  epumgmt schedule -f sacct.txt --scheduler slurm --slurm-conf slurm.conf --associations dump.txt --seeds 8
  epumgmt schedule --from-run march --nodes 64 --scheduler easy --load-factor 1.5
  epumgmt schedule -f workloads/flood.csv --cluster plans/clusters/flood.yaml --scheduler drf";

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
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = schedulers())]
    scheduler: Family,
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
    #[arg(long, ignore_case = true, value_parser = names::of::<Order>())]
    order: Option<Order>,
    /// How fcfs, easy and conservative take events of one instant [default: per-event]
    #[arg(long, value_name = "MODE", ignore_case = true, value_parser = names::of::<Simultaneous>())]
    simultaneous: Option<Simultaneous>,
    /// How many queued jobs reservation and speculative consider at a time [default: 100]
    #[arg(long, value_name = "B", value_parser = value_parser!(u32).range(1..))]
    batch_size: Option<u32>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten, next_help_heading = "Sharing between users")]
    cluster: ClusterFlags,
    #[command(flatten)]
    twin: TwinFlags,
}

#[derive(Clone, Copy)]
enum Family {
    Plain(Choice),
    Slurm,
}

#[derive(Args)]
#[command(next_help_heading = "Time limits")]
struct LimitFlags {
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
    /// For masi's margins, and the timers of slurm [default: 0]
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

#[derive(Args)]
struct ClusterFlags {
    /// A YAML file of nodes, and of users' weights and guarantees [default: every task takes a whole node]
    #[arg(long, value_name = "FILE", conflicts_with = "nodes")]
    cluster: Option<PathBuf>,
    /// Who goes next under pools [default: the cluster file's, or classic]
    #[arg(long, ignore_case = true, value_parser = names::of::<guarantees::Strategy>())]
    strategy: Option<guarantees::Strategy>,
    /// When drf keeps free nodes for a job that does not fit yet [default: the cluster file's, or within-share]
    #[arg(long, value_name = "WHEN", ignore_case = true, value_parser = names::of::<Hold>())]
    hold: Option<Hold>,
}

fn schedulers() -> impl TypedValueParser<Value = Family> {
    let backfill = names::variants().map(|(name, scheduler)| (name, Choice::Backfill(scheduler)));
    let plain = backfill.chain(names::variants().map(|(name, sharer)| (name, Choice::Sharing(sharer))));
    let slurm = PossibleValue::new("slurm").help("A twin of the Slurm cluster that --slurm-conf describes");
    names::one_of(plain.map(|(name, choice)| (name, Family::Plain(choice))).chain([(slurm, Family::Slurm)]))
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
        let Family::Plain(scheduler) = self.scheduler else { return self.run_twin() };
        let question = self.question(scheduler);
        self.twin.given().for_each(|flag| output::note(format_args!("notice: {flag} is ignored; it is for slurm")));
        for (flag, users) in self.unused_flags(&question) {
            output::note(format_args!("notice: {flag} is ignored; it is for {users}"));
        }
        let replay = Replay::prepare(&question, |options| self.read(options))?;
        let warnings = replay.warnings().to_vec();
        let summary = match replay.steps().map(Progress::new) {
            Some(progress) => replay.run(self.name.as_ref(), Some(&|| progress.step())),
            None => replay.run(self.name.as_ref(), None),
        }?;
        self.print(&summary, &warnings)
    }

    fn print(&self, summary: &Summary, warnings: &[String]) -> Result<()> {
        print_summary(summary, self.json)?;
        for note in summary.notes.iter().filter(|note| self.json && !warnings.contains(note)) {
            output::note(format_args!("notice: {}", printable(note)));
        }
        warnings.iter().for_each(|warning| output::note(format_args!("warning: {}", printable(warning))));
        Ok(())
    }

    fn run_twin(&self) -> Result<()> {
        let Self { limits, cluster, .. } = self;
        let Some(path) = self.trace.clone() else {
            return Err(Exit::Usage.because("a stored run lacks what Slurm schedules by; give sacct's output with -f"));
        };
        let are_exact = limits.requests == Some(Requests::Replaced(Strategy::Exact));
        let unused = [
            ("--nodes", self.nodes.is_some()),
            ("--cpus", self.cpus.is_some()),
            ("--cluster", cluster.cluster.is_some()),
            ("--narrow", self.narrow),
            ("--order", self.order.is_some()),
            ("--simultaneous", self.simultaneous.is_some()),
            ("--batch-size", self.batch_size.is_some()),
            ("--requests, other than exact,", limits.requests.is_some() && !are_exact),
            ("--resubmit-factor", limits.resubmit_factor.is_some()),
            ("--distribution", limits.distribution.is_some()),
            ("--margin", limits.margin.is_some()),
            ("--format", self.reading.format.is_some_and(|format| format != Format::Sacct)),
            ("--strategy", cluster.strategy.is_some()),
            ("--hold", cluster.hold.is_some()),
        ];
        for (flag, _) in unused.into_iter().filter(|(_, is_given)| *is_given) {
            output::note(format_args!("notice: {flag} is ignored; slurm goes by its configuration and --set"));
        }
        let jobs = Jobs {
            path,
            reading: self.reading.dating.options(),
            load_factor: self.load_factor,
            limits: TimeLimits { are_exact, ..TimeLimits::default() },
        };
        let outcome = self.twin.run(jobs, limits.seed.unwrap_or(0), self.name.as_ref(), self.json)?;
        outcome.map_or(Ok(()), |(summary, warnings)| self.print(&summary, &warnings))
    }

    fn question(&self, scheduler: Choice) -> Question {
        let LimitFlags { ref requests, resubmit_factor, distribution, margin, seed } = self.limits;
        let run = || self.from_run.as_ref().map(StoredRun::to_string).unwrap_or_default();
        let file = self.trace.as_deref();
        Question {
            source: file.map_or_else(run, textfile::name),
            title: file.map_or_else(run, |path| textfile::name(path.file_name().unwrap_or_default().as_ref())),
            reading: Options { format: self.reading.format, ..self.reading.dating.options() },
            load_factor: self.load_factor,
            narrow: self.narrow,
            limits: Limits {
                requests: requests.clone(),
                resubmit_factor,
                distribution,
                margin,
                seed: seed.unwrap_or(0),
            },
            size: self.nodes.or(self.cpus),
            unit: if self.cpus.is_some() { Unit::Cpus } else { Unit::Nodes },
            cluster: self.cluster.cluster.clone(),
            scheduler,
            order: self.order,
            simultaneous: self.simultaneous,
            batch_size: self.batch_size.map(|size| size as usize),
            strategy: self.cluster.strategy,
            hold: self.cluster.hold,
        }
    }

    fn read(&self, options: &Options) -> Result<Trace> {
        match (&self.trace, &self.from_run) {
            (Some(path), _) => trace::read(path, options),
            (None, Some(run)) => run.trace(options),
            (None, None) => unreachable!("the grammar requires one of the two"),
        }
    }

    /// Each with what it is for. They are no error, so that one line of flags can be tried with every scheduler.
    fn unused_flags(&self, question: &Question) -> impl Iterator<Item = (&'static str, &'static str)> {
        let Self { limits, cluster, .. } = self;
        let backfill = if let Choice::Backfill(scheduler) = question.scheduler { Some(scheduler) } else { None };
        let requests = backfill.and(question.limits.strategy());
        let timed = (backfill.is_some(), "every scheduler but drf and pools");
        let classic = (backfill.is_some_and(Scheduler::is_classic), "fcfs, easy and conservative");
        let planned = (backfill.is_some_and(Scheduler::plans_batches), "reservation and speculative");
        let random = (requests == Some(&Strategy::Masi), "--requests masi");
        let informed = backfill == Some(Scheduler::Speculative) || requests.is_some_and(Strategy::reads_distributions);
        let flags = [
            ("--order", self.order.is_some(), timed),
            ("--requests", question.limits.strategy().is_some(), timed),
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
            ("--narrow", self.narrow, (question.takes_whole_nodes(), "jobs that take whole nodes or CPUs")),
            (
                "--strategy",
                cluster.strategy.is_some(),
                (question.scheduler == Choice::Sharing(Sharer::Guarantees), "pools"),
            ),
            ("--hold", cluster.hold.is_some(), (question.scheduler == Choice::Sharing(Sharer::Drf), "drf")),
        ];
        flags
            .into_iter()
            .filter_map(|(flag, is_given, (is_used, users))| (is_given && !is_used).then_some((flag, users)))
    }
}
