//! Finds a run's processes when those that kept them have been killed. visits.sh does the same on other machines.
//!
//! They inherit a variable and an open file. A program may drop either, but seldom both.

use std::ffi::CString;
use std::fs;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::fs::{Mode, OFlags, open};
use rustix::io::Errno;
use rustix::process::test_kill_process;
use tokio::process::Command;

use super::tree;
use super::tree::Process;

const VARIABLE: &str = "EPUMGMT_MARK";
const DEATH_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Mark {
    /// The start of the variable's value, which is the run's id and what part of the run it is, each with a slash.
    value: String,
    /// Without it, the file is that of any service of the run, even if it has been deleted.
    file: Option<PathBuf>,
}

impl Mark {
    /// Of the controller on this machine, and so of all that it starts.
    pub fn of_controller(run_id: &str, file: PathBuf) -> Self {
        Self { value: format!("{run_id}/./"), file: Some(file) }
    }

    /// Of all that a run whose folder is gone has on this machine.
    pub fn of_run(run_id: &str) -> Self {
        Self { value: format!("{run_id}/"), file: None }
    }

    #[allow(unsafe_code, reason = "the file is opened in the child alone, or this process would bear the mark too")]
    pub fn put_on(&self, command: &mut Command) -> Result<()> {
        command.env(VARIABLE, &self.value);
        let Some(file) = &self.file else { return Ok(()) };
        let path = CString::new(file.as_os_str().as_bytes())?;
        let hold = move || {
            _ = open(&*path, OFlags::WRONLY | OFlags::CREATE, Mode::RUSR | Mode::WUSR)?.into_raw_fd();
            Ok(())
        };
        // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(hold) };
        Ok(())
    }

    /// Without this process.
    pub fn bearers(&self) -> Vec<Process> {
        let (entry, file) =
            (format!("{VARIABLE}={}", self.value), self.file.as_ref().and_then(|file| file.canonicalize().ok()));
        let of_service = format!("/{}mark", self.value);
        let has_variable = |process: Process| {
            let environment = fs::read(process.file("environ")).unwrap_or_default();
            environment.split(|&byte| byte == 0).any(|variable| variable.starts_with(entry.as_bytes()))
        };
        // A link's mode tells how the file was opened. A program that only reads the run's folder is not ours.
        let is_mark = |link: fs::DirEntry| {
            let is_ours = |target: PathBuf| match &self.file {
                Some(_) => Some(target) == file,
                None => target.to_string_lossy().trim_end_matches(" (deleted)").ends_with(&of_service),
            };
            fs::read_link(link.path()).is_ok_and(is_ours) && link.metadata().is_ok_and(|link| link.mode() & 0o200 != 0)
        };
        let has_file = |process: Process| fs::read_dir(process.file("fd")).into_iter().flatten().flatten().any(is_mark);
        Process::others().filter(|&process| has_variable(process) || has_file(process)).collect()
    }

    /// Kills the bearers and their descendants, and names those that survive.
    pub async fn sweep(&self) -> Vec<String> {
        let limit = Instant::now() + DEATH_TIMEOUT;
        // Another user's process does not show its mark, and loses the parent by which it was found.
        let memo = self.file.as_ref().map(|file| file.with_file_name("untouchable"));
        let earlier: String = memo.iter().flat_map(fs::read_to_string).collect();
        let mut doomed: Vec<Process> = earlier.lines().filter_map(Process::from_record).collect();
        loop {
            doomed = tree::family([doomed, self.bearers()].concat());
            doomed.retain(|process| process.is_running());
            let untouchable = doomed.iter().filter(|process| test_kill_process(process.pid) == Err(Errno::PERM));
            let records: String = untouchable.map(|process| process.record()).collect();
            if let Some(memo) = memo.as_ref().filter(|_| !records.is_empty()) {
                _ = fs::write(memo, records);
            }
            if doomed.is_empty() || Instant::now() > limit {
                return doomed.iter().map(Process::to_string).collect();
            }
            tree::kill(|| doomed.clone(), None);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}
