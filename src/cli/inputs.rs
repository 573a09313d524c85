//! The inputs that several commands take: a workload, changes to a plan, and recorded jobs.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
use jiff::tz::TimeZone;

use crate::engine::model::RunName;
use crate::engine::model::trace::Trace;
use crate::engine::workload::{MAX_SIZE_MIB, Reader, Workload};
use crate::import::trace;
use crate::import::trace::Options;
use crate::plan::hpc::parse_zone;
use crate::plan::settings::Assignment;
use crate::store::{Home, Results};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;
use crate::sys::textfile::dates::DateFlag;

#[derive(Args)]
pub struct PlanChanges {
    /// Give a key of the plan another value
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<Assignment>,
}

#[derive(Args)]
pub struct Dating {
    /// The time zone of dates that name none, such as Europe/Stockholm or -07:00 [default: this machine's]
    #[arg(long, value_name = "TZ", value_parser = parse_zone, allow_hyphen_values = true)]
    zone: Option<TimeZone>,
    #[command(flatten)]
    order: DateFlag,
}

impl Dating {
    pub fn options(&self) -> Options {
        Options { zone: self.zone.clone(), dates: self.order.dates, ..Options::default() }
    }
}

/// `RUN`, or `RUN:N` for one of its replays.
#[derive(Clone)]
pub struct StoredRun {
    pub name: RunName,
    pub replay: Option<u32>,
}

impl StoredRun {
    pub fn trace(&self, options: &Options) -> Result<Trace> {
        let Results { info, history, .. } = Results::load(&Home::locate()?.open(&self.name)?, self.replay)?;
        trace::of_run(&history, info.source, &self.to_string(), options)
    }
}

impl FromStr for StoredRun {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, replay) = text.split_once(':').map_or((text, None), |(name, replay)| (name, Some(replay)));
        let replay = replay.map(str::parse).transpose().map_err(|_| "write RUN, or RUN:N for its Nth replay")?;
        Ok(Self { name: name.parse()?, replay })
    }
}

impl fmt::Display for StoredRun {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "run {}", self.name)?;
        self.replay.map_or(Ok(()), |replay| write!(out, ":{replay}"))
    }
}

pub struct WorkloadFile {
    pub text: String,
    pub workload: Workload,
}

impl WorkloadFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(textfile::read(path, MAX_SIZE_MIB)?, &path.display().to_string())
    }

    pub fn parse(text: String, origin: &str) -> Result<Self> {
        Ok(Self { workload: Workload::parse(&text, origin).or_exit(Exit::Input)?, text })
    }
}

/// Without holding its text.
pub fn read_workload(path: &Path) -> Result<Workload> {
    let origin = path.display().to_string();
    let mut reader = Reader::new(&origin);
    textfile::read_in_pieces(path, MAX_SIZE_MIB, |lines| reader.read(lines).or_exit(Exit::Input))?;
    reader.finish().or_exit(Exit::Input)
}
