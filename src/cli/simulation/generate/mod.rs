//! `generate-workload-definition`, whose flags other commands take as `--generate`.

mod faults;
mod flag;
mod measured;

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};

use self::faults::FaultFlags;
pub use self::flag::RandomWorkload;
use self::measured::{ArrivalsFlag, JobTimeFlag};
use crate::cli::inputs::{Dating, StoredRun};
use crate::cli::output;
use crate::engine::model::Span;
use crate::engine::model::trace::Trace;
use crate::engine::model::wording::counted;
use crate::engine::workload::generator::Generator;
use crate::engine::workload::generator::load_factor::{LoadFactor, Rounding};
use crate::engine::workload::lists::Lists;
use crate::engine::workload::{Reader, Workload};
use crate::import::trace;
use crate::import::trace::{Options, Purpose};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::memory;

/// Measured, for steps that have to be sorted once they are drawn.
const BYTES_PER_STEP: u64 = 90;

const LISTS: &str = "Events at given seconds";
const JOBS: &str = "Random and recorded jobs";

/// Print a workload
#[derive(Args)]
#[command(
    after_help = "Examples:\n  epumgmt generate-workload-definition --kill-seconds=60 --kill-counts=1 \\\n      \
    --submit-seconds=0,120 --submit-counts=5,5 --submit-sleep=300,600 > workload.def\n  \
    epumgmt generate-workload-definition --arrivals daily:1/m:20/m --job-time lognormal:90s:0.8 \\\n      \
    --duration 2d --kill-rate 1/h --seed 7 > workload.def\n  \
    epumgmt generate-workload-definition --arrivals rates:prometheus.json --job-time p50=2s,p95=9s,p99=40s \\\n      \
    --load-factor 2.5 > workload.def\n  \
    epumgmt generate-workload-definition --trace cluster.swf --duration 7d > workload.def"
)]
pub struct Arguments {
    /// The same seed gives the same workload
    #[arg(long, default_value_t = 0, value_name = "S")]
    seed: u64,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
#[command(group = ArgGroup::new("recorded_jobs").args(["trace", "from_run"]))]
pub struct Flags {
    /// The first job's id
    #[arg(long, default_value_t = 0, value_name = "ID")]
    first_batchid: u64,
    /// For how long random jobs and faults come, and how much of a trace or curve is used [default: all of it]
    #[arg(long, value_name = "TIME")]
    duration: Option<Span>,

    /// Seconds at which to kill the controller
    #[arg(long, value_delimiter = ',', value_name = "SECONDS", help_heading = LISTS)]
    kill_controller: Vec<Span>,
    /// Seconds at which to kill workers
    #[arg(long, value_delimiter = ',', value_name = "SECONDS", help_heading = LISTS)]
    kill_seconds: Vec<Span>,
    /// How many workers to kill at each
    #[arg(long, value_delimiter = ',', value_name = "COUNTS", help_heading = LISTS)]
    kill_counts: Vec<u32>,
    /// Seconds at which to submit jobs
    #[arg(long, value_delimiter = ',', value_name = "SECONDS", help_heading = LISTS)]
    submit_seconds: Vec<Span>,
    /// How many jobs to submit at each
    #[arg(long, value_delimiter = ',', value_name = "COUNTS", help_heading = LISTS)]
    submit_counts: Vec<u32>,
    /// How long the jobs of each take
    #[arg(long, value_delimiter = ',', value_name = "SECONDS", help_heading = LISTS)]
    submit_sleep: Vec<Span>,

    /// poisson:RATE, ramp:FROM_RATE:TO_RATE, burst:COUNT:EVERY[:OVER], daily:LOW_RATE:HIGH_RATE[:PEAK], or a recorded
    /// curve: counts:FILE (jobs a step) or rates:FILE (jobs a second). Several add up, and @FROM..UNTIL confines one to a
    /// window, as in poisson:6/m@50m..70m
    #[arg(long, value_name = "FORM", requires = "job_time", help_heading = JOBS)]
    arrivals: Vec<ArrivalsFlag>,
    /// How long those jobs take: a time, a distribution such as exponential:90s, percentiles such as
    /// p50=2s,p95=9s,p99=40s, or histogram:FILE
    #[arg(long, value_name = "D", requires = "arrivals", help_heading = JOBS)]
    job_time: Option<JobTimeFlag>,
    /// How long each value of a curve holds [default: told from its times]
    #[arg(long, value_name = "TIME", requires = "arrivals", help_heading = JOBS)]
    curve_step: Option<Span>,
    /// Replay the jobs of a trace: SWF, CSV, sacct's output or PBS accounting
    #[arg(long, value_name = "FILE", help_heading = JOBS)]
    trace: Option<PathBuf>,
    /// Replay the jobs of a stored run
    #[arg(long, value_name = "RUN", help_heading = JOBS)]
    from_run: Option<StoredRun>,
    /// Make a trace's job on N nodes N jobs, instead of one
    #[arg(long, requires = "recorded_jobs", help_heading = JOBS)]
    job_per_node: bool,
    /// Make this many times the jobs in the same time, whatever their source
    #[arg(long, value_name = "F", help_heading = JOBS)]
    load_factor: Option<LoadFactor>,
    #[command(flatten, next_help_heading = JOBS)]
    dating: Dating,

    #[command(flatten)]
    faults: FaultFlags,
}

/// Makes a workload for any seed.
pub struct Recipe {
    lists: Lists,
    generator: Generator,
}

impl Flags {
    /// What the grammar cannot say.
    fn check(&self) -> Result<(), &'static str> {
        let has_curve = self.arrivals.iter().any(ArrivalsFlag::is_curve);
        let has_record = has_curve || self.trace.is_some() || self.from_run.is_some();
        let has_file = has_record || matches!(self.job_time, Some(JobTimeFlag::Histogram(..)));
        let is_random = !self.arrivals.is_empty() || !self.faults.rates().is_empty();
        let has_jobs = has_record || !self.arrivals.is_empty() || !self.submit_counts.is_empty();
        let Options { zone, dates, .. } = self.dating.options();
        let rules = [
            (is_random && !has_record && self.duration.is_none(), "random jobs and faults need --duration"),
            (
                !is_random && !has_record && self.duration.is_some(),
                "--duration is for random or recorded jobs, and random faults",
            ),
            (!has_curve && self.curve_step.is_some(), "--curve-step is for counts:FILE and rates:FILE"),
            (!has_jobs && self.load_factor.is_some(), "--load-factor multiplies jobs, and none were asked for"),
            (
                !has_file && (zone.is_some() || dates.is_some()),
                "--zone and --dates are for the dates of a trace or a curve",
            ),
        ];
        rules.into_iter().find(|(is_broken, _)| *is_broken).map_or(Ok(()), |(_, rule)| Err(rule))
    }

    fn recorded_jobs(&self) -> Result<Option<Trace>> {
        let options = Options { purpose: Purpose::Workload, ..self.dating.options() };
        let mut trace = match (&self.trace, &self.from_run) {
            (Some(path), _) => trace::read(path, &options)?,
            (None, Some(run)) => run.trace(&options)?,
            (None, None) => return Ok(None),
        };
        let wide = trace.jobs.iter().filter(|job| job.nodes > 1).count() as u64;
        if wide > 0 && !self.job_per_node {
            let jobs = counted(wide, "job");
            trace.notes.push(format!("{jobs} had several nodes, and will take one slot each; see --job-per-node"));
        }
        if trace.gpu_jobs + trace.cpu_jobs > 0 {
            trace.notes.push("a job takes a slot, whatever CPUs and GPUs it asked for".into());
        }
        measured::report(&trace);
        Ok(Some(trace))
    }

    pub fn recipe(mut self) -> Result<Recipe> {
        self.check().map_err(|rule| Exit::Usage.because(rule))?;
        let (load_factor, mut rounding) = (self.load_factor.unwrap_or_default(), Rounding::default());
        for count in &mut self.submit_counts {
            *count = rounding.whole(load_factor.of((*count).into())).try_into().unwrap_or(u32::MAX);
        }
        let listed_jobs: u64 = self.submit_counts.iter().copied().map(u64::from).sum();
        let (faults, trace, options) = (self.faults.rates(), self.recorded_jobs()?, self.dating.options());
        let arrivals = self.arrivals.into_iter().map(|flag| flag.phase(self.curve_step, &options));
        let arrivals = arrivals.collect::<Result<Vec<_>>>()?;
        let curves_end = arrivals.iter().filter_map(|phase| phase.end()).max();
        if let Some(end) = curves_end.filter(|end| Some(*end) < self.duration) {
            output::warn(format_args!("the curve ends at {end}, before --duration, and gives no jobs after that"));
        }
        let mut generator = Generator {
            faults,
            duration: self.duration.or(curves_end).unwrap_or_default(),
            arrivals,
            job_time: self.job_time.map(|flag| flag.job_time(&options)).transpose()?.unwrap_or_default(),
            load_factor,
            recorded: Vec::new(),
            first_id: self.first_batchid.saturating_add(listed_jobs),
        };
        if let Some(trace) = trace {
            generator.replay(&trace, self.duration, self.job_per_node);
        }
        let lists = Lists {
            kill_controller: self.kill_controller,
            kill_seconds: self.kill_seconds,
            kill_counts: self.kill_counts,
            victims: self.faults.victims.unwrap_or_default(),
            submit_seconds: self.submit_seconds,
            submit_counts: self.submit_counts,
            submit_sleep: self.submit_sleep,
            first_id: self.first_batchid,
        };
        Ok(Recipe { lists, generator })
    }
}

impl Recipe {
    /// What reading the file gives. `keep` gets the file's text, line by line.
    pub fn workload(&self, seed: u64, mut keep: impl FnMut(&str)) -> Result<Workload> {
        let (listed, most) =
            (self.lists.steps().or_exit(Exit::Input)?, self.generator.most_steps().or_exit(Exit::Input)?);
        memory::require(most * BYTES_PER_STEP, format_args!("generating up to {most} events"))?;
        let (drawn, mut reader, mut line) =
            (self.generator.workload(seed), Reader::new("the generated workload"), String::new());
        for step in listed.into_iter().chain(drawn.steps()) {
            line.clear();
            writeln!(line, "{step}")?;
            reader.read(&line).or_exit(Exit::Input)?;
            keep(&line);
        }
        if line.is_empty() && self.generator.duration > Span::ZERO {
            let fix = "raise --duration, or the rate of --arrivals";
            return Err(Exit::Input.because(format!("seed {seed} gives no events; {fix}")));
        }
        if line.is_empty() {
            return Err(Exit::Input.because("no events were asked for; see --help"));
        }
        reader.finish().or_exit(Exit::Input)
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let mut text = String::new();
    arguments.flags.recipe()?.workload(arguments.seed, |line| text.push_str(line))?;
    output::write(|out| out.write_all(text.as_bytes()))
}
