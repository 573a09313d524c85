//! Processes and their descendants, as `/proc` shows them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fmt, fs};

use rustc_hash::FxHashSet;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, kill_process, pidfd_open, pidfd_send_signal};

use crate::engine::model::wording::printable;

/// A tree that cannot be stopped might grow for ever.
const MOST_PASSES: usize = 20;

/// One process, and not a later one with its id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Process {
    pub pid: Pid,
    /// In clock ticks since the boot.
    born: u64,
}

fn folder(pid: Pid) -> PathBuf {
    format!("/proc/{}", pid.as_raw_pid()).into()
}

fn parse_pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&pid| pid > 0)?)
}

struct Status {
    process: Process,
    parent: Option<Pid>,
    /// Nothing is left but for its parent to wait for it.
    has_ended: bool,
}

/// The `/proc` of another process namespace gives ids that mean other processes here.
pub fn can_see_processes() -> bool {
    static IS_OURS: LazyLock<bool> = LazyLock::new(|| {
        fs::read_link("/proc/self").is_ok_and(|own| own.to_str().and_then(parse_pid) == Some(getpid()))
    });
    *IS_OURS
}

fn look_up(pid: Pid) -> Option<Status> {
    let stat = fs::read(folder(pid).join("stat")).ok().filter(|_| can_see_processes())?;
    // The program's name comes before, and may hold anything.
    let mut fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
    let (state, parent, threads) = (fields.next()?, parse_pid(fields.next()?), fields.nth(15)?);
    let has_ended = ["Z", "X"].contains(&state) && ["0", "1"].contains(&threads);
    Some(Status { process: Process { pid, born: fields.nth(1)?.parse().ok()? }, parent, has_ended })
}

fn all_ids() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| parse_pid(entry.file_name().to_str()?))
}

/// Those that have ended and are not yet waited for count too.
pub fn children(parent: Pid) -> Vec<Process> {
    let ids: Vec<Pid> = if Path::new("/proc/thread-self/children").exists() {
        let threads = fs::read_dir(folder(parent).join("task")).into_iter().flatten().flatten();
        let lists: String = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))).collect();
        lists.split_whitespace().filter_map(parse_pid).collect()
    } else {
        all_ids().collect()
    };
    ids.into_iter()
        .filter_map(look_up)
        .filter(|child| child.parent == Some(parent))
        .map(|child| child.process)
        .collect()
}

impl Process {
    pub fn with_id(pid: Pid) -> Option<Self> {
        look_up(pid).map(|status| status.process)
    }

    /// All but this one.
    pub fn others() -> impl Iterator<Item = Self> {
        all_ids().filter(|&pid| pid != getpid()).filter_map(Self::with_id)
    }

    /// A line for `from_record`.
    pub fn record(self) -> String {
        format!("{} {}\n", self.pid.as_raw_pid(), self.born)
    }

    pub fn from_record(line: &str) -> Option<Self> {
        let (pid, born) = line.split_once(' ')?;
        Some(Self { pid: parse_pid(pid)?, born: born.parse().ok()? })
    }

    pub fn file(self, name: &str) -> PathBuf {
        folder(self.pid).join(name)
    }

    pub fn parent(self) -> Option<Self> {
        Self::with_id(look_up(self.pid)?.parent?)
    }

    fn exists(self) -> bool {
        Self::with_id(self.pid) == Some(self)
    }

    pub fn is_running(self) -> bool {
        look_up(self.pid).is_some_and(|status| status.process == self && !status.has_ended)
    }

    pub fn children(self) -> Vec<Self> {
        Some(children(self.pid)).filter(|_| self.exists()).unwrap_or_default()
    }

    /// Does nothing to one that is gone, or that this user may not signal.
    pub fn signal(self, signal: Signal) {
        // The handle is taken before the check, so the id cannot change hands after it. Linux has them since 5.3.
        _ = match pidfd_open(self.pid, PidfdFlags::empty()) {
            Ok(handle) if self.exists() => pidfd_send_signal(handle, signal),
            Err(error) if error != Errno::SRCH && self.exists() => kill_process(self.pid, signal),
            _ => Ok(()),
        };
    }
}

impl fmt::Display for Process {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Not its arguments, which may hold secrets.
        let name = fs::read_to_string(self.file("comm")).unwrap_or_default();
        write!(out, "process {} ({})", self.pid.as_raw_pid(), printable(name.trim()))
    }
}

/// Visits each process before its children are listed, and returns them in that order. This process is passed over.
fn walk(roots: Vec<Process>, mut visit: impl FnMut(Process)) -> Vec<Process> {
    let (mut pending, mut seen, mut family) = (roots, FxHashSet::default(), Vec::new());
    while let Some(process) = pending.pop() {
        if process.pid != getpid() && seen.insert(process) {
            visit(process);
            family.push(process);
            pending.extend(process.children());
        }
    }
    family
}

/// The roots with their descendants, parents first.
pub fn family(roots: Vec<Process>) -> Vec<Process> {
    walk(roots, drop)
}

/// Stops the roots and their descendants, but for `spared` itself. Returns those that it stopped.
pub fn freeze(roots: impl Fn() -> Vec<Process>, spared: Option<Pid>) -> Vec<Process> {
    let (mut seen, mut frozen) = (FxHashSet::default(), Vec::new());
    // A process may fork, or lose its parent, while the tree is being read.
    for _ in 0..MOST_PASSES {
        let before = frozen.len();
        walk(roots(), |process| {
            if Some(process.pid) != spared && seen.insert(process) {
                process.signal(Signal::STOP);
                frozen.push(process);
            }
        });
        if frozen.len() == before {
            break;
        }
    }
    frozen
}

/// Children first, so that no parent finds one stopped.
pub fn thaw(roots: Vec<Process>, spared: Option<Pid>) {
    family(roots).into_iter().rev().filter(|one| Some(one.pid) != spared).for_each(|one| one.signal(Signal::CONT));
}

/// All are stopped first, so that none acts on another's death.
pub fn kill(roots: impl Fn() -> Vec<Process>, spared: Option<Pid>) {
    freeze(roots, spared).into_iter().for_each(|process| process.signal(Signal::KILL));
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_later_process_with_the_same_id_is_not_signalled() {
        let mut child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        let process = Process::with_id(Pid::from_child(&child)).unwrap();
        assert!(children(getpid()).contains(&process));
        kill(|| vec![Process { born: process.born - 1, ..process }], None);
        process.signal(Signal::TERM);
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
    }
}
