//! The hidden folder in which a run is made. It goes when its maker fails or is interrupted, or else with the next command.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use crate::sys::exit::Exit;

const PREFIX: &str = ".new-";

/// The folder that an interrupt must remove.
static UNFINISHED: Mutex<Option<PathBuf>> = Mutex::new(None);

fn unfinished() -> MutexGuard<'static, Option<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every maker holds it shared, so whoever gets it alone knows that none is at work.
fn lock_file(runs: &Path) -> io::Result<File> {
    File::create(runs.with_file_name("staging.lock"))
}

pub struct Staging {
    folder: TempDir,
    _lock: File,
}

impl Staging {
    pub fn new(runs: &Path) -> io::Result<Self> {
        let lock = lock_file(runs)?;
        lock.lock_shared()?;
        let mut unfinished = unfinished();
        let folder = TempDir::with_prefix_in(PREFIX, runs)?;
        *unfinished = Some(folder.path().to_owned());
        Ok(Self { folder, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn publish(self, path: &Path) -> io::Result<()> {
        let _no_interrupt = unfinished();
        fs::rename(self.path(), path)
    }
}

/// For a command that would otherwise die of Ctrl-C or SIGTERM at once. It still does, but takes the folder along.
pub fn remove_on_interrupt() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let watch = move || {
        runtime.block_on(async {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
        });
        let unfinished = unfinished();
        unfinished.iter().for_each(|folder| _ = fs::remove_dir_all(folder));
        std::process::exit(Exit::Interrupted as i32)
    };
    std::thread::Builder::new().spawn(watch).map(drop)
}

/// Removes what makers that were killed have left.
pub fn sweep(runs: &Path) {
    let entries = fs::read_dir(runs).into_iter().flatten().flatten();
    let left: Vec<_> = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)).collect();
    if !left.is_empty()
        && let Ok(lock) = lock_file(runs)
        && lock.try_lock().is_ok()
    {
        left.iter().for_each(|entry| _ = fs::remove_dir_all(entry.path()));
    }
}
