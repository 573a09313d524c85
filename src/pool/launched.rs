//! The runs that were launched from this home and are not known to be down. The record outlives a run's folder.
//!
//! Names and logins are shared by strangers, so only this tells a run that was lost from someone else's living one.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::store::{Home, RunFolder, document};

/// Has a file for each run, named by its id, that holds its name.
fn folder(home: &Home) -> PathBuf {
    home.path().join("launched")
}

/// Before anything is started that would outlive the run's folder.
pub fn remember(run: &RunFolder) -> Result<()> {
    let folder = folder(&Home::locate()?);
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
    document::write_bytes(&folder.join(&run.manifest.id), run.launch_name().as_str().as_bytes())
}

pub fn forget(run_id: &str) {
    // The id may come from another machine, or from the command line.
    if let (Ok(home), true) = (Home::locate(), run_id.chars().all(|c| c.is_ascii_alphanumeric())) {
        _ = fs::remove_file(folder(&home).join(run_id));
    }
}

/// The names of those whose folders are gone, by their ids.
pub fn lost(home: &Home) -> Result<BTreeMap<String, String>> {
    let read = |file: fs::DirEntry| Some((file.file_name().into_string().ok()?, fs::read_to_string(file.path()).ok()?));
    let mut runs: BTreeMap<_, _> =
        fs::read_dir(folder(home)).into_iter().flatten().flatten().filter_map(read).collect();
    home.list()?.iter().for_each(|stored| _ = runs.remove(&stored.manifest.id));
    Ok(runs)
}
