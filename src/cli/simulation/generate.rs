//! `generate-workload-definition`, whose flags `simulate --generate` and `sweep --generate` take too.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args};
use jiff::tz::TimeZone;

use crate::cli::output;
use crate::exit::{Exit, OrExit};
use crate::model::Span;
use crate::model::distribution::Distribution;
use crate::trace;
use crate::workload::arrivals::{Phase, Rate};
use crate::workload::generator::Generator;
use crate::workload::lists::Lists;
use crate::workload::{Action, Target, Toll, Victims, Workload};

const LISTS: &str = "Events at given seconds";
const JOBS: &str = "Random and recorded jobs";
const FAULTS: &str = "Random faults (a RATE is like 2/h or 1/10m, for the whole pool)";

/// Print a workload
#[derive(Args)]
#[command(
    after_help = "Examples:\n  epumgmt generate-workload-definition --kill-seconds=60 --kill-counts=1 \\\n      \
    --submit-seconds=0,120 --submit-counts=5,5 --submit-sleep=300,600 > workload.def\n  \
    epumgmt generate-workload-definition --arrivals daily:1/m:20/m --job-time lognormal:90s:0.8 \\\n      \
    --duration 2d --kill-rate 1/h --seed 7 > workload.def\n  \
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
#[command(group = ArgGroup::new("period").args(["duration", "trace"]).multiple(true))]
#[command(group = ArgGroup::new("worker_faults").args(["kill_rate", "reclaim_rate", "pause_rate"]).multiple(true))]
pub struct Flags {
    /// The first job's id
    #[arg(long, default_value_t = 0, value_name = "ID")]
    first_batchid: u64,
    /// For how long random jobs and faults come, and how much of a trace is used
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

    /// poisson:RATE, ramp:FROM_RATE:TO_RATE, burst:COUNT:EVERY[:OVER] or daily:LOW_RATE:HIGH_RATE[:PEAK]. Several add up,
    /// and @FROM..UNTIL confines one to a window, as in poisson:6/m@50m..70m
    #[arg(long, value_name = "FORM", requires_all = ["job_time", "period"], help_heading = JOBS)]
    arrivals: Vec<Phase>,
    /// How long those jobs take: a time, or a distribution such as exponential:90s or uniform:1m:5m
    #[arg(long, value_name = "D", requires = "arrivals", help_heading = JOBS)]
    job_time: Option<Distribution>,
    /// Replay the jobs of an SWF, CSV or sacct file
    #[arg(long, value_name = "FILE", help_heading = JOBS)]
    trace: Option<PathBuf>,
    /// Make a trace's job on N nodes N jobs, instead of one
    #[arg(long, requires = "trace", help_heading = JOBS)]
    job_per_node: bool,
    /// The time zone of sacct's dates [default: this machine's]
    #[arg(long, value_name = "TZ", value_parser = TimeZone::get, requires = "trace", help_heading = JOBS)]
    zone: Option<TimeZone>,

    /// Kill a worker at this rate
    #[arg(long, value_name = "RATE", requires = "period", help_heading = FAULTS)]
    kill_rate: Option<Rate>,
    /// Kill the controller at this rate
    #[arg(long, value_name = "RATE", requires = "period", help_heading = FAULTS)]
    kill_controller_rate: Option<Rate>,
    /// Reclaim a worker at this rate
    #[arg(long, value_name = "RATE", requires = "period", help_heading = FAULTS)]
    reclaim_rate: Option<Rate>,
    /// The warning that a reclaimed worker gets
    #[arg(long, value_name = "TIME", default_value = "2m", requires = "reclaim_rate", help_heading = FAULTS)]
    reclaim_notice: Span,
    /// Pause a worker at this rate
    #[arg(long, value_name = "RATE", requires = "period", help_heading = FAULTS)]
    pause_rate: Option<Rate>,
    /// How long a pause lasts
    #[arg(long, value_name = "TIME", default_value = "1m", requires = "pause_rate", help_heading = FAULTS)]
    pause_length: Span,
    /// Withhold new machines at this rate
    #[arg(long, value_name = "RATE", requires = "period", help_heading = FAULTS)]
    no_capacity_rate: Option<Rate>,
    /// For how long they are withheld
    #[arg(long, value_name = "TIME", default_value = "10m", requires = "no_capacity_rate", help_heading = FAULTS)]
    no_capacity_length: Span,
    /// Take the rates of kills, reclaims and pauses as each worker's, not the whole pool's
    #[arg(long, requires = "worker_faults", help_heading = FAULTS)]
    per_worker: bool,
    /// Whom faults strike [default: random, but oldest for --kill-seconds]
    #[arg(long, ignore_case = true, help_heading = FAULTS)]
    victims: Option<Victims>,
}

/// Makes a workload for any seed.
pub struct Recipe {
    lists: Lists,
    generator: Generator,
}

impl Flags {
    fn faults(&self) -> Vec<(Rate, Action)> {
        let victims = self.victims.unwrap_or(Victims::Random);
        // The pool's size is not known yet, so a hundredth of it is struck a hundred times as often.
        let (count, factor) = if self.per_worker { (Toll::Percent(1.0), 100.0) } else { (Toll::Workers(1), 1.0) };
        let target = Target { count, victims, optional: true };
        let of_workers = |rate: Option<Rate>| rate.map(|rate| rate.times(factor));
        let faults = [
            (of_workers(self.kill_rate), Action::Kill(target)),
            (self.kill_controller_rate, Action::KillController),
            (of_workers(self.reclaim_rate), Action::Reclaim { target, notice: self.reclaim_notice }),
            (of_workers(self.pause_rate), Action::Pause { target, length: self.pause_length }),
            (self.no_capacity_rate, Action::NoCapacity { length: self.no_capacity_length }),
        ];
        faults.into_iter().filter_map(|(rate, action)| Some((rate?, action))).collect()
    }

    pub fn recipe(self) -> Result<Recipe> {
        let listed_jobs: u64 = self.submit_counts.iter().copied().map(u64::from).sum();
        let mut generator = Generator {
            faults: self.faults(),
            duration: self.duration.unwrap_or_default(),
            arrivals: self.arrivals,
            job_time: self.job_time.unwrap_or_default(),
            recorded: Vec::new(),
            first_id: self.first_batchid.saturating_add(listed_jobs),
        };
        if let Some(path) = &self.trace {
            let options = trace::Options { purpose: trace::Purpose::Tasks, zone: self.zone, ..Default::default() };
            let trace = trace::read(path, &options)?;
            trace.notes.iter().for_each(|note| output::note(format_args!("note: {note}")));
            generator.replay(&trace, self.duration, self.job_per_node);
        }
        let lists = Lists {
            kill_controller: self.kill_controller,
            kill_seconds: self.kill_seconds,
            kill_counts: self.kill_counts,
            victims: self.victims.unwrap_or_default(),
            submit_seconds: self.submit_seconds,
            submit_counts: self.submit_counts,
            submit_sleep: self.submit_sleep,
            first_id: self.first_batchid,
        };
        Ok(Recipe { lists, generator })
    }
}

impl Recipe {
    /// The file, and what reading it gives.
    pub fn workload(&self, seed: u64) -> Result<(String, Workload)> {
        let (listed, drawn) = (self.lists.steps(), self.generator.steps(seed));
        let mut text = String::new();
        for step in listed.or_exit(Exit::Input)?.into_iter().chain(drawn.or_exit(Exit::Input)?) {
            writeln!(text, "{step}")?;
        }
        if text.is_empty() && self.generator.duration > Span::ZERO {
            let fix = "raise --duration, or the rate of --arrivals";
            return Err(Exit::Input.because(format!("seed {seed} gives no events; {fix}")));
        }
        if text.is_empty() {
            return Err(Exit::Input.because("no events were asked for; see --help"));
        }
        Workload::parse(&text, "the generated workload").map(|workload| (text, workload))
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let (text, _) = arguments.flags.recipe()?.workload(arguments.seed)?;
    output::write(|out| out.write_all(text.as_bytes()))
}
