//! `gather`.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::cluster::{Cluster, at_least_a_second};
use crate::cli::{block_on, output};
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time};
use crate::hpc::slurm::gather::gather;
use crate::monitor::period;
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::remote::quote;

const EXAMPLES: &str = "\
Examples:
  epumgmt gather site
  epumgmt gather site --since 7d --ssh admin@head --anonymize";

/// Save Slurm's configuration and history, for `schedule --scheduler slurm`
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The folder to write, which must be new or empty
    dir: PathBuf,
    /// How much history to study
    #[arg(long, value_name = "DURATION", default_value = "30d", value_parser = at_least_a_second)]
    since: Span,
    /// How much more to take from before that, from which fair share learns users' past usage
    #[arg(long, value_name = "DURATION", default_value = "21d")]
    warm_up: Span,
    /// Replace the names of users, accounts, QOS and partitions, and leave out hosts and paths
    #[arg(long, alias = "anonymise")]
    anonymize: bool,
    #[command(flatten)]
    cluster: Cluster,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        if self.dir.is_file() || self.dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Exit::Usage.because(format!("{} is in use; name a new or empty folder", self.dir.display())));
        }
        let from = (clock::now() - self.since).max(Time::ZERO);
        let slurm = self.cluster.slurm();
        let mut gathered = block_on(gather(&slurm, from - self.warm_up))?;
        if self.anonymize {
            gathered = gathered.with_pseudonyms();
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.dir);
        made.with_context(|| format!("cannot make {}", self.dir.display()))?;
        let rows = gathered.jobs.lines().count().saturating_sub(1);
        let mut command = "epumgmt schedule --scheduler slurm".to_owned();
        let files = [
            ("-f", "sacct.txt", Some(gathered.jobs)),
            ("--slurm-conf", "slurm.conf", Some(gathered.configuration)),
            ("--associations", "associations.txt", Some(gathered.associations)),
            ("--qos", "qos.txt", Some(gathered.qos)),
            ("", "sshare.txt", gathered.usage),
        ];
        for (flag, name, text) in files {
            let path = self.dir.join(name);
            text.map_or(Ok(()), |text| output::to_path(&path, text.as_bytes()))?;
            if !flag.is_empty() {
                command += &format!(" {flag} {}", quote(&path.to_string_lossy())?);
            }
        }
        let from = period::zoned(from, &self.cluster.zone());
        output::note(format_args!(
            "Wrote {} and the configuration to {}. To replay them:",
            counted(rows as u64, "job"),
            self.dir.display()
        ));
        output::line(format_args!("{command} --from {}", from.strftime("%FT%T%:z")))
    }
}
