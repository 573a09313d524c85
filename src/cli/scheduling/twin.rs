//! `schedule --scheduler slurm`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, value_parser};

use super::progress::Progress;
use crate::cli::output;
use crate::engine::analysis::Summary;
use crate::engine::model::wording::printable;
use crate::engine::model::{RunName, Span};
use crate::engine::sched::slurm::config::Version;
use crate::import::slurm::Change;
use crate::report;
use crate::study::twin::{Jobs, Outage, Question, Study, When};
use crate::sys::exit::Exit;

const USUAL_END_DELAY: Span = Span::secs(1);

#[derive(Args)]
#[command(next_help_heading = "A twin of Slurm (--scheduler slurm)")]
pub struct TwinFlags {
    /// slurm.conf, or what `scontrol show` prints for config, nodes and partitions
    #[arg(long, value_name = "FILE")]
    slurm_conf: Option<PathBuf>,
    /// `sacctmgr dump`, `sacctmgr -P show assoc tree`, or a script of sacctmgr commands; may be repeated
    #[arg(long, value_name = "FILE")]
    associations: Vec<PathBuf>,
    /// `sacctmgr -P show qos`
    #[arg(long, value_name = "FILE")]
    qos: Option<PathBuf>,
    /// `sshare -a -P`, as the usage when the history begins, or at --from
    #[arg(long, value_name = "FILE")]
    sshare: Option<PathBuf>,
    /// The cluster's release, which decides defaults [default: the one that scontrol showed, or 22.05]
    #[arg(long, value_name = "YY.MM")]
    slurm_version: Option<Version>,
    /// Jobs that started before this date, or this long after the first submit, only warm the cluster up
    #[arg(long, value_name = "WHEN")]
    from: Option<When>,
    /// What if a key of slurm.conf, or node.NAMES.KEY, partition.NAME.KEY, account.NAME.KEY, user.NAME.KEY or
    /// qos.NAME.KEY, had this value; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Change>,
    /// What if no time limit were longer than this. A job that needs longer is killed, and fails
    #[arg(long, value_name = "DURATION", value_parser = length)]
    limit_cap: Option<Span>,
    /// What if every time limit were this many times as long
    #[arg(long, value_name = "F", value_parser = factor)]
    limit_factor: Option<f64>,
    /// What if these nodes were down, such as n[1-4]@2d+6h. Their jobs are requeued; may be repeated
    #[arg(long, value_name = "NODES@WHEN+LENGTH")]
    down: Vec<Outage>,
    /// Run this many seeds on all cores, and give ranges [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..=1000))]
    seeds: Option<u64>,
    /// The most that passes between a job's end and the release of its nodes [default: 1s]
    #[arg(long, value_name = "DURATION")]
    end_delay: Option<Span>,
    /// How long a node that saves power takes to boot
    #[arg(long, value_name = "DURATION")]
    boot_time: Option<Span>,
    /// What a cloud node costs for an hour
    #[arg(long, value_name = "AMOUNT", value_parser = factor)]
    price: Option<f64>,
    /// Only print what sshare and sprio would have shown at this time of the real past
    #[arg(long, value_name = "WHEN", conflicts_with_all = ["name", "seeds", "down", "load_factor"])]
    priorities_at: Option<When>,
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|factor| (1e-6..=1e6).contains(factor)).ok_or("write a number from 0.000001 to 1000000")
}

fn length(text: &str) -> Result<Span, String> {
    Some(text.parse()?).filter(|span| *span >= Span::secs(60)).ok_or_else(|| "Slurm's shortest limit is 1m".into())
}

impl TwinFlags {
    pub fn given(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("--slurm-conf", self.slurm_conf.is_some()),
            ("--associations", !self.associations.is_empty()),
            ("--qos", self.qos.is_some()),
            ("--sshare", self.sshare.is_some()),
            ("--slurm-version", self.slurm_version.is_some()),
            ("--from", self.from.is_some()),
            ("--set", !self.set.is_empty()),
            ("--limit-cap", self.limit_cap.is_some()),
            ("--limit-factor", self.limit_factor.is_some()),
            ("--down", !self.down.is_empty()),
            ("--seeds", self.seeds.is_some()),
            ("--end-delay", self.end_delay.is_some()),
            ("--boot-time", self.boot_time.is_some()),
            ("--price", self.price.is_some()),
            ("--priorities-at", self.priorities_at.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// Gives the summary and its warnings, unless only priorities were asked for, which it prints.
    pub fn run(
        &self,
        mut jobs: Jobs,
        seed: u64,
        name: Option<&RunName>,
        json: bool,
    ) -> Result<Option<(Summary, Vec<String>)>> {
        let lacking =
            || Exit::Usage.because("--scheduler slurm needs --slurm-conf; `epumgmt gather` saves it from a cluster");
        (jobs.limits.factor, jobs.limits.cap) = (self.limit_factor, self.limit_cap);
        let question = Question {
            conf: self.slurm_conf.clone().ok_or_else(lacking)?,
            database: self.associations.iter().chain(&self.qos).chain(&self.sshare).cloned().collect(),
            version: self.slurm_version,
            jobs,
            from: self.from.clone(),
            set: self.set.clone(),
            down: self.down.clone(),
            end_delay: self.end_delay.unwrap_or(USUAL_END_DELAY),
            boot_time: self.boot_time,
            price: self.price,
            seed,
            seeds: self.seeds.unwrap_or(1),
        };
        let study = Study::prepare(&question)?;
        let Some(when) = &self.priorities_at else {
            let progress = Progress::new(study.steps());
            return Ok(Some((study.run(name, &|| progress.step())?, study.warnings)));
        };
        let snapshot = study.snapshot(when)?;
        study.warnings.iter().chain(&study.damage).for_each(|warning| output::warn(printable(warning)));
        let [shares, pending] = report::twin::snapshot(&snapshot);
        if json { output::json(&snapshot) } else { output::line(format_args!("{shares}\n\n{pending}")) }.map(|()| None)
    }
}
