//! `killrun -p`, for a run whose folder cannot say what it has.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use super::list::stray_table;
use crate::cli::output;
use crate::engine::model::RunName;
use crate::engine::model::wording::{counted, printable};
use crate::plan::queue::QueueKind;
use crate::plan::{Plan, PlanFile};
use crate::pool::strays::{Place, Stray};
use crate::pool::{launched, strays};
use crate::store::Home;
use crate::sys::detached::mark::Mark;
use crate::sys::exit::Exit;
use crate::sys::identity::owner;

pub struct Search<'a> {
    pub name: &'a RunName,
    /// Where the user, or a stored run of that name, says which is meant.
    pub run_id: Option<&'a str>,
    pub is_confirmed: bool,
}

impl Search<'_> {
    pub async fn end(&self, home: &Home, path: &Path) -> Result<()> {
        let (name, file) = (self.name, PlanFile::read(path)?);
        file.check_live()?;
        let places = Place::all_of(&file.plan, &std::env::current_dir()?);
        if places.is_empty() && file.plan.services.is_empty() {
            let cause = format!("a {} pool cannot be found by name; only hosts and ec2 can", file.plan.pool.name());
            return Err(Exit::Usage.because(cause));
        }
        let (lost, (mut found, unasked)) = (launched::lost(home)?, strays::find(&places).await);
        found.extend(strays::on_this_machine(&lost));
        let Some((run_id, found)) = self.choose(found, &lost)? else {
            if !unasked.is_empty() {
                return Err(Exit::Environment.because(format!("teardown is not proven: {}", unasked.join("; "))));
            }
            let unseen = unseen_queue(&file.plan);
            return output::line(format_args!("Run `{name}` has no machine or process there to end.{unseen}"));
        };
        if !self.is_confirmed {
            output::line(stray_table(&found))?;
            return Err(Exit::Usage.because("add --yes to end these"));
        }
        let again = format!("run `epumgmt killrun -n {name} -p PLAN --run-id {} --yes` again", printable(&run_id));
        let cleared = strays::clear(&places, &run_id).await;
        let mut left =
            cleared.map_err(|error| Exit::of(&error).because(format!("teardown is not proven: {error:#}; {again}")))?;
        left.extend(Mark::of_run(&run_id).sweep().await.iter().map(|process| format!("{process} on this machine")));
        if !left.is_empty() {
            return Err(Exit::Execution.because(format!("these are left; {again}:\n  {}", left.join("\n  "))));
        }
        launched::forget(&run_id);
        let (ended, unseen) = (counted(found.len() as u64, "resource"), unseen_queue(&file.plan));
        let run_id = printable(&run_id);
        output::line(format_args!(
            "Run `{name}` ({run_id}): {ended} ended, and no machine or process is left.{unseen}"
        ))?;
        require_no_terminate(&file.plan)
    }

    /// The one run among `found` that is meant, by its id, with what it has.
    fn choose(&self, found: Vec<Stray>, lost: &BTreeMap<String, String>) -> Result<Option<(String, Vec<Stray>)>> {
        let (mut runs, me) = (BTreeMap::<String, Vec<Stray>>::new(), owner());
        for stray in found.into_iter().filter(|stray| stray.run == self.name.as_str()) {
            runs.entry(stray.run_id.clone()).or_default().push(stray);
        }
        let ours: Vec<String> = runs.keys().filter(|&id| lost.contains_key(id)).cloned().collect();
        let meant = self.run_id.or(ours.first().filter(|_| ours.len() == 1).map(String::as_str));
        let chosen = meant.and_then(|id| runs.remove_entry(id));
        runs.retain(|id, strays| {
            let other = strays.iter().find_map(|stray| stray.owner.as_ref().filter(|&owner| *owner != me));
            let is_passed_over = meant.is_some() || (other.is_some() && !lost.contains_key(id));
            if is_passed_over {
                let whose = other.map(|other| format!(": it is {}'s", printable(other))).unwrap_or_default();
                output::note(format_args!("Leaving run id {} alone{whose}. --run-id picks it.", printable(id)));
            }
            !is_passed_over
        });
        let cause = match runs.len() {
            0 => return Ok(chosen),
            1 => format!(
                "this home has lost no such run `{}`, so it may be a living run of someone with the same login; \
                 nothing was ended. If it is yours, name it with --run-id",
                self.name
            ),
            _ => format!(
                "several runs are named `{}`, and some may be others' living runs; choose one with --run-id",
                self.name
            ),
        };
        let all: Vec<Stray> = runs.into_values().flatten().collect();
        Err(Exit::Usage.because(format!("{cause}\n{}", stray_table(&all))))
    }
}

/// Only the run's folder knows which queues it made.
fn unseen_queue(plan: &Plan) -> String {
    match plan.queue.kind() {
        QueueKind::Embedded => String::new(),
        kind => format!(" Its {} queue was not looked at, and may still hold its jobs.", kind.name()),
    }
}

/// An instance takes its services with it. What another's `terminate` would undo, nobody here can see.
fn require_no_terminate(plan: &Plan) -> Result<()> {
    let is_on_instance = |name| plan.landlord(name).is_some_and(|(_, service)| service.ec2.is_some());
    let undone = plan.services.iter().flatten().filter(|(name, it)| it.terminate.is_some() && !is_on_instance(name));
    let names: Vec<String> = undone.map(|(name, _)| format!("service `{name}`")).collect();
    if names.is_empty() {
        return Ok(());
    }
    let cause = "without the run's folder no `terminate` command can be run; do by hand what it does for";
    Err(Exit::Execution.because(format!("{cause} {}", names.join(", "))))
}
