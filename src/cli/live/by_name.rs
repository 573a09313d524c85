//! `killrun -p`, for a run whose folder cannot say what it has.

use std::path::Path;

use anyhow::Result;

use super::list::stray_table;
use crate::cli::output;
use crate::engine::model::RunName;
use crate::engine::model::wording::{counted, printable};
use crate::live::by_name::{Findings, Meant, Search, unterminated};
use crate::plan::queue::QueueKind;
use crate::plan::{Plan, PlanFile};
use crate::store::Home;
use crate::sys::exit::Exit;

pub async fn end(home: &Home, name: &RunName, run_id: Option<String>, plan: &Path, is_confirmed: bool) -> Result<()> {
    let file = PlanFile::read(plan)?;
    file.check_live()?;
    let (search, unseen) = (Search::new(home, name, run_id, &file.plan)?, unseen_queue(&file.plan));
    let Findings { meant, passed_over, unasked } = search.find(home).await?;
    for (id, owner) in passed_over {
        let whose = owner.map(|owner| format!(": it is {}'s", printable(&owner))).unwrap_or_default();
        output::note(format_args!("Leaving run id {} alone{whose}. --run-id picks it.", printable(&id)));
    }
    let (id, found) = match meant {
        Meant::Run { id, strays } => (id, strays),
        Meant::Unsure { runs, strays } => {
            return Err(Exit::Usage.because(format!("{}\n{}", doubt(name, runs), stray_table(&strays))));
        }
        Meant::Nobody if unasked.is_empty() => {
            return output::line(format_args!("Run `{name}` has no machine or process there to end.{unseen}"));
        }
        Meant::Nobody => {
            return Err(Exit::Environment.because(format!("teardown is not proven: {}", unasked.join("; "))));
        }
    };
    if !is_confirmed {
        output::line(stray_table(&found))?;
        return Err(Exit::Usage.because("add --yes to end these"));
    }
    let (left, id) = (search.end(&id).await, printable(&id));
    let again = format!("run `epumgmt killrun -n {name} -p PLAN --run-id {id} --yes` again");
    let left = left.map_err(|error| Exit::of(&error).because(format!("teardown is not proven: {error:#}; {again}")))?;
    if !left.is_empty() {
        return Err(Exit::Execution.because(format!("these are left; {again}:\n  {}", left.join("\n  "))));
    }
    let ended = counted(found.len() as u64, "resource");
    output::line(format_args!("Run `{name}` ({id}): {ended} ended, and no machine or process is left.{unseen}"))?;
    require_no_terminate(&file.plan)
}

fn doubt(name: &RunName, runs: usize) -> String {
    match runs {
        1 => format!(
            "this home has lost no such run `{name}`, so it may be a living run of someone with the same login; \
             nothing was ended. If it is yours, name it with --run-id"
        ),
        _ => format!("several runs are named `{name}`, and some may be others' living runs; choose one with --run-id"),
    }
}

/// Only the run's folder knows which queues it made.
fn unseen_queue(plan: &Plan) -> String {
    match plan.queue.kind() {
        QueueKind::Embedded => String::new(),
        kind => format!(" Its {kind} queue was not looked at, and may still hold its jobs."),
    }
}

/// What a `terminate` would undo, nobody here can see.
fn require_no_terminate(plan: &Plan) -> Result<()> {
    let names: Vec<String> = unterminated(plan).map(|name| format!("service `{name}`")).collect();
    if names.is_empty() {
        return Ok(());
    }
    let cause = "without the run's folder no `terminate` command can be run; do by hand what it does for";
    Err(Exit::Execution.because(format!("{cause} {}", names.join(", "))))
}
