//! Runs the plan's `faults`. A file stands for each undo that is owed, so that any later command can do it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::run::LiveRun;
use crate::engine::model::Time;
use crate::engine::model::sorting::SharedSort;
use crate::store::document;
use crate::sys::clock;

const OWED_DIR: &str = "undo";

#[derive(Serialize, Deserialize)]
struct Owed {
    fault: String,
    since: Time,
}

fn marker(run: &LiveRun, (replay, step): (u32, u32)) -> PathBuf {
    run.folder.file(OWED_DIR).join(format!("{replay}-{step}.json"))
}

/// Refuses what can be seen to be wrong with a command, while nothing is broken yet.
pub async fn check(run: &LiveRun) -> Result<()> {
    for (name, fault) in &run.plan.faults {
        for (key, command) in [("command", Some(&fault.command)), ("undo", fault.undo.as_ref())] {
            if let Some(command) = command {
                run.commands().check(&format!("faults.{name}.{key}"), command).await?;
            }
        }
    }
    Ok(())
}

/// `origin` is the replay and the step.
pub async fn inject(run: &LiveRun, origin: (u32, u32), name: &str) -> Result<()> {
    let fault = run.plan.faults.get(name).with_context(|| format!("the plan has no fault `{name}`"))?;
    // First, as a command that fails or is cut short may have done half its work.
    if fault.undo.is_some() {
        run.folder.dir(OWED_DIR)?;
        document::write(&marker(run, origin), &Owed { fault: name.to_owned(), since: clock::now() })?;
    }
    run.commands().run(&format!("faults.{name}.command"), &fault.command, &[]).await.map(drop)
}

/// Does nothing unless it is owed.
pub async fn undo(run: &LiveRun, origin: (u32, u32)) -> Result<()> {
    settle(run, &marker(run, origin)).await
}

async fn settle(run: &LiveRun, marker: &Path) -> Result<()> {
    let Some(Owed { fault: name, .. }) = document::read(marker)? else { return Ok(()) };
    if let Some(command) = run.plan.faults.get(&name).and_then(|fault| fault.undo.as_ref()) {
        run.commands().run(&format!("faults.{name}.undo"), command, &[]).await?;
    }
    _ = fs::remove_file(marker);
    Ok(())
}

/// The latest first. One that fails stays owed, and keeps no other from being tried.
pub async fn undo_all(run: &LiveRun) -> Result<()> {
    let markers = fs::read_dir(run.folder.file(OWED_DIR)).into_iter().flatten().flatten().map(|entry| entry.path());
    let dated = |path: PathBuf| Some((document::read::<Owed>(&path).ok()??.since, path));
    let (mut owed, mut outcome) = (Vec::from_iter(markers.filter_map(dated)), Ok(()));
    owed.shared_sort();
    for (_, marker) in owed.iter().rev() {
        outcome = settle(run, marker).await.and(outcome);
    }
    outcome
}
