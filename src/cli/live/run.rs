//! `run`: the whole main job in one command.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::execute::{play, prepare};
use super::killrun::require_nothing_left;
use super::setup::Setup;
use super::{Interrupts, require_pass};
use crate::cli::inputs::WorkloadFile;
use crate::cli::output;
use crate::cli::results::{print_summary, write_graphs, write_report};
use crate::cli::simulation::generate::RandomWorkload;
use crate::engine::model::RunName;
use crate::engine::model::event::Ending;
use crate::live::{preflight, teardown};
use crate::plan::PlanFile;
use crate::report::chart::Format;
use crate::store::{Home, Results, RunFolder};
use crate::sys::exit::Exit;

const DEMO_PLAN: &str = include_str!("../../../plans/demo.yaml");
const DEMO_WORKLOAD: &str = include_str!("../../../workloads/demo.def");
const DEMO_SPEED: &str = "60";

/// Launch, replay, tear down and report; bare, it runs a demo
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt run\n  epumgmt run -p plans/local.yaml -f workload.def --speed 60\n  \
    epumgmt run --generate '--arrivals poisson:3/m --job-time exponential:1m --duration 1h' \\\n      \
    --set controller.policy.n=6 --speed 60")]
pub struct Options {
    /// The run's name [default: run-DATE-TIME]
    #[arg(short, long, value_name = "RUN")]
    name: Option<RunName>,
    /// The workload [default: the demo's, at speed 60]
    #[arg(short = 'f', long, alias = "workload", value_name = "FILE")]
    workloadfilename: Option<PathBuf>,
    /// Draw the workload from the seed, with these flags of generate-workload-definition
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with = "workloadfilename")]
    generate: Option<String>,
    #[command(flatten)]
    setup: Setup,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

impl Options {
    pub async fn run(mut self) -> Result<()> {
        let (plan, file) = self.read_inputs()?;
        preflight::check(&plan.plan, &file.workload, self.setup.speed(), plan.plan.pool.shared().max_lifetime)?;
        let (home, mut interrupts) = (Home::locate()?, Interrupts::watch()?);
        let name = self.name.clone().map_or_else(|| unused_name(&home), Ok)?;
        let (open, _lock) = self.setup.create(&home, &name, &plan).await?;

        let ending = match prepare(&open, &file, true, &mut interrupts).await {
            Ok(replay) => play(&open, replay, &file.workload, &mut interrupts).await,
            Err(error) if open.run.has_ended() || !open.run.folder.path().exists() => return Err(error),
            Err(error) => Err(error),
        };
        output::note("Tearing down.");
        let nothing_left = require_nothing_left(&name, teardown::tear_down(&open, true).await);

        let passed = self.report(&open.run.folder);
        match (ending, nothing_left) {
            (Err(error), Err(left)) => Err(Exit::of(&left).because(format!("{error:#}\n{left:#}"))),
            (Err(error), _) | (_, Err(error)) => Err(error),
            (Ok(Ending::Interrupted), _) => Err(Exit::Interrupted.because("interrupted; the results so far are kept")),
            (Ok(_), _) => passed,
        }
    }

    fn read_inputs(&mut self) -> Result<(PlanFile, WorkloadFile)> {
        if let Some(path) = &self.workloadfilename {
            return Ok((self.setup.read_plan()?, WorkloadFile::read(path)?));
        }
        if let Some(flags) = &self.generate {
            return Ok((self.setup.read_plan()?, RandomWorkload::parse(flags)?.draw(self.setup.seed())?));
        }
        output::note("No workload was given (-f), so this is the demo's.");
        self.setup.speed.get_or_insert(DEMO_SPEED.parse().map_err(anyhow::Error::msg)?);
        let plan = match (&self.setup.plan, self.setup.workloadtype) {
            (None, None) => self.setup.adapt(PlanFile::parse(DEMO_PLAN.to_owned(), "the demo's plan")?)?,
            _ => self.setup.read_plan()?,
        };
        Ok((plan, WorkloadFile::parse(DEMO_WORKLOAD.to_owned(), "the demo's workload")?))
    }

    fn report(&self, folder: &RunFolder) -> Result<()> {
        let (results, report) = (Results::load(folder, None)?, folder.file("report.html"));
        let summary = results.summary();
        print_summary(&summary, self.json)?;
        write_graphs(&results, &folder.dir("graphs")?, Format::Png)?;
        write_report(folder, &results, &report)?;
        let path = format!("Report: {}", report.display());
        if self.json {
            output::note(path)
        } else {
            output::line(path)?
        }
        require_pass(&summary)
    }
}

/// A name is not taken until its folder appears, so the last one that was given out is kept, under a lock.
fn unused_name(home: &Home) -> Result<RunName> {
    let path = home.path().join("last-name");
    let take_turn = || -> io::Result<(File, String)> {
        DirBuilder::new().recursive(true).mode(0o700).create(home.path())?;
        let file = File::options().read(true).append(true).create(true).open(&path)?;
        file.lock()?;
        io::read_to_string(&file).map(|last| (file, last))
    };
    let (mut file, last) = take_turn().with_context(|| format!("cannot write {}", path.display()))?;
    let stem = jiff::ZonedDateTime::now().strftime("run-%Y%m%d-%H%M%S").to_string();
    let mut number = last.strip_prefix(&stem).map_or(0, |rest| rest.trim_start_matches('-').parse().unwrap_or(1));
    loop {
        number += 1;
        let name = if number == 1 { stem.clone() } else { format!("{stem}-{number}") };
        let name: RunName = name.parse().map_err(anyhow::Error::msg)?;
        if home.refuse_taken(&name).is_ok() {
            file.set_len(0)?;
            file.write_all(name.as_str().as_bytes())?;
            return Ok(name);
        }
    }
}
