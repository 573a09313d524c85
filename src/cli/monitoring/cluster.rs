//! How to reach the cluster, or the saved output that stands in for it.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use jiff::tz::TimeZone;

use super::flags::Given;
use crate::cli::output;
use crate::engine::model::Span;
use crate::hpc::slurm::Slurm;
use crate::hpc::slurm::sinfo::Node;
use crate::hpc::slurm::squeue::QueuedJob;
use crate::monitor::saved::{self, Saved};
use crate::store::Home;
use crate::sys::remote::{Shell, Ssh};

const USUAL_TIMEOUT: Span = Span::secs(60);

#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct Cluster {
    /// Run Slurm's commands on this host, through your ssh configuration
    #[arg(long, value_name = "[USER@]HOST", global = true)]
    ssh: Option<String>,
    /// A further argument for ssh, such as --ssh-option=-Fconfig; may be repeated
    #[arg(long, value_name = "ARGUMENT", global = true, allow_hyphen_values = true, requires = "ssh")]
    ssh_option: Vec<String>,
    /// Set a variable for Slurm's commands, such as SLURM_CONF or PATH; may be repeated
    #[arg(long, value_name = "NAME=VALUE", global = true, value_parser = variable)]
    env: Vec<(String, String)>,
    /// Give up on a query after this long; sacct gets ten times as long [default: 60s]
    #[arg(long, value_name = "DURATION", global = true, value_parser = at_least_a_second)]
    timeout: Option<Span>,
    /// The zone of dates shown, typed, or saved without one, such as Europe/Paris [default: this machine's]
    #[arg(long, value_name = "TZ", global = true, allow_hyphen_values = true, value_parser = crate::plan::hpc::parse_zone)]
    zone: Option<TimeZone>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (name, value) = text.split_once('=').filter(|(name, _)| is_name(name)).ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

pub fn at_least_a_second(text: &str) -> Result<Span, String> {
    Some(text.parse()?).filter(|span| *span >= Span::secs(1)).ok_or_else(|| "it must be at least 1s".to_owned())
}

impl Cluster {
    pub fn given(&self) -> Given {
        Given::of([
            ("--ssh", self.ssh.is_some()),
            ("--ssh-option", !self.ssh_option.is_empty()),
            ("--env", !self.env.is_empty()),
            ("--timeout", self.timeout.is_some()),
            ("--zone", self.zone.is_some()),
        ])
    }

    pub fn slurm(&self) -> Slurm {
        let ssh =
            |host: &String| Ssh { destination: host.clone(), options: self.ssh_option.clone(), control_dir: None };
        let slurm = Slurm::new(self.ssh.as_ref().map(ssh).map_or(Shell::Local, Shell::Ssh));
        self.env
            .iter()
            .fold(slurm.with_timeout(self.timeout.unwrap_or(USUAL_TIMEOUT).duration()), |slurm, (name, value)| {
                slurm.with_env(name, value)
            })
    }

    pub fn zone(&self) -> TimeZone {
        self.zone.clone().unwrap_or_else(TimeZone::system)
    }

    /// Each host has a history of its own.
    pub fn usual_history(&self) -> Result<PathBuf> {
        let host = self.ssh.as_deref().and_then(|ssh| ssh.rsplit('@').next()).unwrap_or("local");
        let name = host.replace(|c: char| !c.is_alphanumeric() && c != '.' && c != '-', "_");
        Ok(Home::locate()?.path().join("monitor").join(format!("{name}.sqlite")))
    }
}

#[derive(Args)]
pub struct SavedListings {
    /// Read jobs from saved output of squeue, with its header
    #[arg(long, value_name = "FILE", conflicts_with = "ssh")]
    squeue: Option<PathBuf>,
    /// Read nodes from saved output of sinfo --Node, with its header
    #[arg(long, value_name = "FILE", conflicts_with = "ssh")]
    sinfo: Option<PathBuf>,
}

fn warned<T>(saved: Saved<T>) -> Vec<T> {
    saved.warning.iter().for_each(output::warn);
    saved.rows
}

impl SavedListings {
    pub fn given(&self) -> Given {
        Given::of([("--squeue", self.squeue.is_some()), ("--sinfo", self.sinfo.is_some())])
    }

    pub fn jobs(&self, zone: &TimeZone) -> Result<Option<Vec<QueuedJob>>> {
        self.squeue.as_ref().map(|path| saved::jobs(path, zone).map(warned)).transpose()
    }

    pub fn nodes(&self) -> Result<Option<Vec<Node>>> {
        self.sinfo.as_ref().map(|path| saved::nodes(path).map(warned)).transpose()
    }
}
