//! `run`: the whole main job in one command.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::execute::play;
use super::require_pass;
use super::setup::{Setup, announce};
use crate::cli::inputs::WorkloadFile;
use crate::cli::output;
use crate::cli::results::{Junit, print_summary, write_graphs, write_report};
use crate::cli::simulation::generate::RandomWorkload;
use crate::engine::model::event::Ending;
use crate::engine::model::{RunName, Speed};
use crate::live::life::Life;
use crate::live::naming::unused_name;
use crate::live::preflight;
use crate::plan::masking::Masking;
use crate::plan::{Draft, PlanFile};
use crate::report::chart::Format;
use crate::report::graph::Window;
use crate::store::{Home, Results, RunFolder};
use crate::study::diagnosis;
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
    #[command(flatten)]
    junit: Junit,
}

impl Options {
    pub async fn run(mut self) -> Result<()> {
        let (plan, file) = self.read_inputs()?;
        let played = Played::new(self.name.clone(), &plan, &file, self.setup.speed(), self.setup.seed()).await?;
        let passed = self.report(&played.folder);
        played.outcome.and(passed)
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
            (None, None) => self.setup.adapt(Draft::parse(DEMO_PLAN.to_owned(), "the demo's plan")?)?,
            _ => self.setup.read_plan()?,
        };
        Ok((plan, WorkloadFile::parse(DEMO_WORKLOAD.to_owned(), "the demo's workload")?))
    }

    fn report(&self, folder: &RunFolder) -> Result<()> {
        let (results, report) = (Results::load(folder, None)?, folder.file("report.html"));
        let summary = diagnosis::summary_of(folder, &results);
        print_summary(&summary, self.json)?;
        self.junit.write_checks(&summary)?;
        write_graphs(&results, Window::WHOLE, &folder.dir("graphs")?, Format::Png)?;
        write_report(folder, &results, &report, Masking::Arguments, Window::WHOLE)?;
        let path = format!("Report: {}", report.display());
        if self.json {
            output::note(path)
        } else {
            output::line(path)?
        }
        require_pass(&summary)
    }
}

/// A run that has been launched, given one replay, and torn down.
pub(super) struct Played {
    pub folder: RunFolder,
    /// What went wrong after the launch.
    pub outcome: Result<()>,
}

impl Played {
    pub async fn new(
        name: Option<RunName>,
        plan: &PlanFile,
        file: &WorkloadFile,
        speed: Speed,
        seed: u64,
    ) -> Result<Self> {
        preflight::check(&plan.plan, &file.workload, speed, plan.plan.pool.shared().max_lifetime)?;
        let home = Home::locate()?;
        let name = name.map_or_else(|| unused_name(&home), Ok)?;
        let mut life = Life::create(&home, &name, plan, speed, seed, announce).await?;

        let ending = match life.begin(&file.text, &file.workload).await {
            Ok(replay) => play(&mut life, replay, &file.workload).await,
            Err(error) if life.is_over() => return Err(error),
            Err(error) => Err(error),
        };
        output::note("Tearing down.");
        let outcome = match (ending, life.end(true).await) {
            (Err(error), Err(left)) => Err(Exit::of(&left).because(format!("{error:#}\n{left:#}"))),
            (Err(error), _) | (_, Err(error)) => Err(error),
            (Ok(Ending::Interrupted), _) => Err(Exit::Interrupted.because("interrupted; the results so far are kept")),
            (Ok(_), _) => Ok(()),
        };
        Ok(Self { folder: life.open.run.folder.clone(), outcome })
    }
}
