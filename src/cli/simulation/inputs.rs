//! The plan, workload and calibration that `simulate`, `sweep` and `search` take.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use crate::cli::inputs::{WorkloadFile, read_workload};
use crate::cli::output;
use crate::cli::simulation::generate::RandomWorkload;
use crate::engine::model::wording::counted;
use crate::engine::model::{RunName, Speed};
use crate::engine::workload::Workload;
use crate::plan::Draft;
use crate::plan::queue::QueueKind;
use crate::plan::settings::Assignment;
use crate::report::table::Table;
use crate::store::{Home, Results};
use crate::study::calibration::Calibration;
use crate::sys::exit::Exit;
use crate::sys::remote;

#[derive(Args)]
pub struct Inputs {
    /// The plan [default: four workers of one slot, which boot at once]
    #[arg(short, long, value_name = "PLAN")]
    plan: Option<PathBuf>,
    /// The workload file
    #[arg(
        short = 'f',
        long,
        alias = "workloadfilename",
        value_name = "WORKLOAD",
        required_unless_present = "generate"
    )]
    workload: Option<PathBuf>,
    /// Draw the workload from the seed, with these flags of generate-workload-definition
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true, conflicts_with = "workload")]
    generate: Option<String>,
    /// Replace the plan's delays by those that this stored run had
    #[arg(long, value_name = "RUN")]
    calibrate: Option<RunName>,
}

pub enum Load {
    File(Workload),
    Drawn(Box<RandomWorkload>),
}

impl Load {
    pub fn workload(&self, seed: u64) -> Result<Cow<'_, Workload>> {
        match self {
            Self::File(workload) => Ok(Cow::Borrowed(workload)),
            Self::Drawn(random) => Ok(Cow::Owned(random.recipe.workload(seed, |_| {})?)),
        }
    }
}

impl Inputs {
    pub fn plan(&self) -> Result<Draft> {
        let draft = self.plan.as_deref().map_or_else(|| Draft::default_for(QueueKind::Embedded), Draft::read)?;
        draft.changed(&self.calibrate.as_ref().map(calibrate).transpose()?.unwrap_or_default())
    }

    pub fn load(&self) -> Result<Load> {
        Ok(match &self.workload {
            Some(path) => Load::File(read_workload(path)?),
            None => Load::Drawn(Box::new(self.random()?)),
        })
    }

    /// With its text, which takes several times the memory.
    pub fn workload_file(&self, seed: u64) -> Result<WorkloadFile> {
        self.workload.as_deref().map_or_else(|| self.random()?.draw(seed), WorkloadFile::read)
    }

    fn random(&self) -> Result<RandomWorkload> {
        RandomWorkload::parse(self.generate.as_deref().unwrap_or_default())
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.plan.iter().chain(&self.workload).map(PathBuf::as_path)
    }

    /// The command of that name for these inputs, as a shell takes it.
    pub fn command_line(&self, name: &str, assignments: &[Assignment], seed: u64) -> String {
        let generate = self.generate.as_ref().map(|flags| flags.lines().map(str::trim).collect::<Vec<_>>().join(" "));
        let load = [("-f", text_of(self.workload.as_deref())), ("--generate", generate), self.calibration()];
        self.command(name, &load, assignments, seed)
    }

    /// Those that simulate and run the plan under another workload.
    pub fn replay_commands(&self, workload: &Path, assignments: &[Assignment], seed: u64) -> [String; 2] {
        let load = [("-f", text_of(Some(workload))), self.calibration()];
        [self.command("simulate", &load, assignments, seed), self.command("run", &load[..1], assignments, seed)]
    }

    fn calibration(&self) -> Flag {
        ("--calibrate", self.calibrate.as_ref().map(RunName::to_string))
    }

    fn command(&self, name: &str, load: &[Flag], assignments: &[Assignment], seed: u64) -> String {
        let settings = assignments.iter().map(|assignment| ("--set", Some(assignment.to_string())));
        let flags = ([("-p", text_of(self.plan.as_deref()))].into_iter().chain(load.iter().cloned()).chain(settings))
            .filter_map(|(flag, value)| Some(format!(" {flag} {}", remote::quote(&value?).ok()?)));
        format!("epumgmt {name}{} --seed {seed}", flags.collect::<String>())
    }
}

/// With its value, if it is given.
type Flag = (&'static str, Option<String>);

fn text_of(path: Option<&Path>) -> Option<String> {
    path.map(|path| path.display().to_string())
}

fn calibrate(run: &RunName) -> Result<Vec<Assignment>> {
    let Results { info, history, .. } = Results::load(&Home::locate()?.open(run)?, None)?;
    let Calibration { measured, unmeasured } = Calibration::of(&history, info.slots);
    if measured.is_empty() {
        return Err(Exit::Input.because(format!("run `{run}` shows no delays: it has no workers' or jobs' times")));
    }
    let speed =
        if info.speed == Speed::REAL { String::new() } else { format!(", for a run at its speed of {}", info.speed) };
    let mut table = Table::new(&format!("Delays from run `{run}`{speed}"), &[]);
    for (assignment, samples) in &measured {
        table.push([assignment.key.clone(), assignment.value_text(), counted(*samples as u64, "sample")]);
    }
    unmeasured.into_iter().for_each(|key| table.push([key, "as in the plan", "no samples"]));
    output::note(format_args!("{table}\n"));
    Ok(measured.into_iter().map(|(assignment, _)| assignment).collect())
}
