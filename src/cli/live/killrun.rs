//! `killrun`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::Interrupts;
use crate::cli::output;
use crate::exit::Exit;
use crate::live::Rig;
use crate::live::teardown::{Teardown, is_proven_down, tear_down};
use crate::live_run::{LiveRun, owner};
use crate::model::RunName;
use crate::plan::PlanFile;
use crate::pool::strays::{self, Place, Stray};
use crate::secret::mask_url_passwords;
use crate::spelling::{counted, printable};
use crate::store::{Home, RunFolder};

/// Tear a run down, and prove that nothing is left; its results are kept
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt killrun -n testrun\n  epumgmt killrun -n testrun -p plans/ec2.yaml --yes")]
pub struct Options {
    /// The run
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// Do not fetch logs first
    #[arg(long)]
    no_fetch: bool,
    /// For a run whose folder is gone: look for it by name where this plan's machines are
    #[arg(short, long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// End what -p finds; without this it is only listed
    #[arg(long, requires = "plan")]
    yes: bool,
    /// Which of the runs with that name, whoever owns it
    #[arg(long, value_name = "ID", requires = "plan")]
    run_id: Option<String>,
}

impl Options {
    pub async fn run(mut self) -> Result<()> {
        let (home, mut interrupts) = (Home::locate()?, Interrupts::watch()?);
        if let Some(plan) = &self.plan {
            let is_usable =
                |folder: &RunFolder| !is_proven_down(folder) && LiveRun::open(folder.clone(), "killrun").is_ok();
            let stored = home.find(&self.name).ok().flatten();
            // While a folder has the name, the name means that run, and not that of a colleague with our login name.
            self.run_id = self.run_id.take().or(stored.as_ref().map(|folder| folder.manifest.id.clone()));
            if stored.filter(is_usable).is_none_or(|folder| self.run_id.as_ref() != Some(&folder.manifest.id)) {
                return interrupts.allow(self.end_by_name(plan)).await;
            }
        }
        let lost = "if its folder is gone, add `-p PLAN --yes` to find its machines by name";
        let folder = home.open(&self.name).map_err(|error| Exit::of(&error).because(format!("{error:#}; {lost}")))?;
        let rig = Rig::open(folder, "killrun").await?;
        let teardown = require_nothing_left(&self.name, interrupts.allow(tear_down(&rig, !self.no_fetch)).await)?;
        output::line(match teardown.survivors {
            Some(_) => format!(
                "Run `{}` is down: {} ended, and nothing is left.",
                self.name,
                counted(teardown.workers_ended as u64, "worker")
            ),
            None => format!("Run `{}` is down. Its pool is someone else's, and was left alone.", self.name),
        })
    }

    async fn end_by_name(&self, path: &Path) -> Result<()> {
        let (name, file) = (&self.name, PlanFile::read(path)?);
        file.check_live()?;
        let places = Place::all_of(&file.plan, &std::env::current_dir()?);
        if places.is_empty() {
            let cause = format!("a {} pool cannot be found by name; only hosts and ec2 can", file.plan.pool.name());
            return Err(Exit::Usage.because(cause));
        }
        let (found, unasked) = strays::find(&places).await;
        let Some((run_id, found)) = self.choose(found)? else {
            if !unasked.is_empty() {
                return Err(Exit::Environment.because(format!("teardown is not proven: {}", unasked.join("; "))));
            }
            return output::line(format_args!("Nothing of a run `{name}` is there to end."));
        };
        if !self.yes {
            output::line(super::list::stray_table(&found))?;
            return Err(Exit::Usage.because("add --yes to end these"));
        }
        let cleared = strays::clear(&places, &run_id).await;
        let mut teardown = cleared.map(|left| Teardown { survivors: Some(left), ..Teardown::default() });
        if let Ok(teardown) = &mut teardown {
            let is_on_instance = |name| file.plan.landlord(name).is_some_and(|(_, service)| service.ec2.is_some());
            for (name, service) in file.plan.services.iter().flatten() {
                if service.terminate.is_some() && !is_on_instance(name) {
                    teardown.warnings.push(format!("without the run's folder, service `{name}` was not terminated"));
                }
            }
        }
        require_nothing_left(name, teardown)?;
        let ended = counted(found.len() as u64, "resource");
        output::line(format_args!("Run `{name}` ({run_id}) is down: {ended} ended, and nothing is left."))
    }

    /// The one run among `found` that is meant, by its id, with what it has.
    fn choose(&self, found: Vec<Stray>) -> Result<Option<(String, Vec<Stray>)>> {
        let (mut runs, me) = (BTreeMap::<String, Vec<Stray>>::new(), owner());
        for stray in found.into_iter().filter(|stray| stray.run == self.name.as_str()) {
            runs.entry(stray.run_id.clone()).or_default().push(stray);
        }
        if let Some(id) = &self.run_id {
            let chosen = runs.remove_entry(id);
            for other in runs.keys() {
                output::note(format_args!("Leaving run id {} alone. --run-id picks it.", printable(other)));
            }
            return Ok(chosen);
        }
        runs.retain(|id, strays| {
            let other = strays.iter().find_map(|stray| stray.owner.as_ref().filter(|&owner| *owner != me));
            if let Some(other) = other.map(|other| printable(other)) {
                output::note(format_args!(
                    "Leaving run id {} alone: it is {other}'s. --run-id picks it.",
                    printable(id)
                ));
            }
            other.is_none()
        });
        if runs.len() > 1 {
            let all: Vec<Stray> = runs.into_values().flatten().collect();
            let cause = format!("several runs are named `{}`; choose one with --run-id", self.name);
            return Err(Exit::Usage.because(format!("{cause}\n{}", super::list::stray_table(&all))));
        }
        Ok(runs.pop_first())
    }
}

/// Prints the teardown's warnings, and fails unless it proved that nothing is left.
pub fn require_nothing_left(name: &RunName, teardown: Result<Teardown>) -> Result<Teardown> {
    let again = format!("run `epumgmt killrun -n {name}` again");
    let teardown =
        teardown.map_err(|error| Exit::of(&error).because(format!("teardown is not proven: {error:#}; {again}")))?;
    teardown.warnings.iter().for_each(|warning| output::note(mask_url_passwords(&format!("warning: {warning}"))));
    match teardown.survivors.as_deref() {
        Some(survivors @ [_, ..]) => {
            Err(Exit::Execution.because(format!("these survived; {again}:\n  {}", survivors.join("\n  "))))
        }
        _ => Ok(teardown),
    }
}
