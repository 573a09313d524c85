//! Processes that outlive the command that started them, and that any later command can find and signal safely.
//!
//! Each has a file that holds its start time and process id. The file is locked, and is the process's standard input,
//! so the lock lasts exactly as long as the process or any child that it left. A process id is signalled only while
//! the lock is held, and never if the process that has the id by now reads from another file.

pub mod mark;
pub mod room;
pub mod tree;

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, getpid, getppid, kill_process, kill_process_group, set_parent_process_death_signal, setpgid, setsid,
};
use tokio::process::Command;

use self::tree::Process;
use super::clock;
use crate::engine::model::Time;

const DEATH_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Detached {
    lock: PathBuf,
}

impl Detached {
    pub fn at(lock: PathBuf) -> Self {
        Self { lock }
    }

    /// Runs `command` in a session of its own, with its output added to `log`. Returns the start time.
    pub fn start(&self, command: Command, log: &Path) -> Result<Time> {
        self.spawn(command, log, true)
    }

    /// Likewise for a keeper, whose child is the one to be signalled; see `lead_group_as_holder`.
    pub fn start_keeper(&self, command: Command, log: &Path) -> Result<Time> {
        self.spawn(command, log, false)
    }

    fn spawn(&self, mut command: Command, log: &Path, is_target: bool) -> Result<Time> {
        let started = clock::now();
        let mut spawn = || -> io::Result<()> {
            // Locked before it has its name, so that nobody takes the process for dead.
            let mut lock = tempfile::Builder::new().prefix(".").tempfile_in(self.lock.parent().unwrap_or(log))?;
            lock.as_file().lock()?;
            writeln!(lock, "{}", started.0)?;
            let lock = lock.persist(&self.lock)?;
            let log = File::options().create(true).append(true).open(log)?;
            command.stdin(lock.try_clone()?).stdout(log.try_clone()?).stderr(log);
            // A process group alone would not do: the kernel hangs up a stopped group when its parent dies.
            become_leader(command.as_std_mut(), || setsid().map(drop), is_target.then_some(lock));
            command.spawn().map(drop)
        };
        spawn().with_context(|| format!("cannot start the process of {}", self.lock.display()))?;
        Ok(started)
    }

    /// The lock file's lines, while the process lives.
    fn record(&self) -> Result<Option<Vec<i64>>> {
        let read = || -> io::Result<Option<Vec<i64>>> {
            let file = match File::open(&self.lock) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                other => other?,
            };
            match file.try_lock_shared() {
                Ok(()) => Ok(None),
                Err(TryLockError::WouldBlock) => {
                    Ok(Some(io::read_to_string(file)?.lines().flat_map(str::parse).collect()))
                }
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        read().with_context(|| format!("cannot read {}", self.lock.display()))
    }

    /// `None` once the process is gone.
    pub fn started(&self) -> Result<Option<Time>> {
        Ok(self.record()?.map(|lines| Time(lines.first().copied().unwrap_or_default())))
    }

    pub fn is_alive(&self) -> Result<bool> {
        Ok(self.record()?.is_some())
    }

    /// SIGTERM and SIGUSR2 are requests, and go to the process alone. Other signals go to its process group.
    pub async fn signal(&self, signal: Signal) -> Result<()> {
        let limit = Instant::now() + DEATH_TIMEOUT;
        while self.record()?.is_some_and(|lines| lines.len() < 2) {
            if Instant::now() > limit {
                bail!("the process of {} has not started", self.lock.display());
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        self.send(signal)
    }

    fn send(&self, signal: Signal) -> Result<()> {
        let pid =
            self.record()?.and_then(|lines| Pid::from_raw((*lines.get(1)?).try_into().ok().filter(|&pid| pid > 1)?));
        let pid = pid.filter(|&pid| !self.has_passed_on(pid));
        let send = if [Signal::TERM, Signal::USR2].contains(&signal) { kill_process } else { kill_process_group };
        match pid.map(|pid| send(pid, signal)) {
            None | Some(Ok(()) | Err(Errno::SRCH)) => Ok(()),
            Some(Err(error)) => {
                Err(error).with_context(|| format!("cannot signal the process of {}", self.lock.display()))
            }
        }
    }

    /// A child that left the process group keeps the lock held, but not the id taken.
    fn has_passed_on(&self, pid: Pid) -> bool {
        let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
        let input = identity(format!("/proc/{}/fd/0", pid.as_raw_nonzero()).as_ref());
        input.zip(identity(&self.lock)).is_some_and(|(input, lock)| input != lock)
    }

    /// Those that hold the lock, and their descendants.
    fn survivors(&self) -> Vec<String> {
        let lock = self.lock.canonicalize().ok();
        let holders = Process::others().filter(|one| lock.is_some() && one.file("fd/0").read_link().ok() == lock);
        let family = tree::family(holders.collect()).into_iter().filter(|process| process.is_running());
        let named: Vec<String> = family.map(|process| process.to_string()).collect();
        if named.is_empty() { vec![format!("what holds {} open", self.lock.display())] } else { named }
    }

    /// Sends SIGKILL before it first yields, and returns once nothing of the process is left.
    pub async fn kill(&self) -> Result<()> {
        let limit = Instant::now() + DEATH_TIMEOUT;
        while self.is_alive()? {
            if Instant::now() > limit {
                bail!("SIGKILL did not end {}", self.survivors().join(", "));
            }
            self.send(Signal::KILL)?;
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    }
}

/// For a keeper's child. It gets a process group of its own, and its id goes into the keeper's lock file.
pub fn lead_group_as_holder(command: &mut std::process::Command) -> io::Result<()> {
    become_leader(command, || setpgid(None, None), Some(File::options().append(true).open("/proc/self/fd/0")?));
    Ok(())
}

#[allow(unsafe_code, reason = "the standard library has no stable way to start a session")]
fn become_leader(command: &mut std::process::Command, lead: fn() -> Result<(), Errno>, lock: Option<File>) {
    let prepare = move || {
        lead()?;
        let mut line = io::Cursor::new([0; 16]);
        writeln!(line, "{}", getpid().as_raw_nonzero())?;
        lock.iter().try_for_each(|mut lock| lock.write_all(&line.get_ref()[..line.position() as usize]))
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// This program again, for a worker or controller.
pub fn own_command() -> Result<Command> {
    Ok(Command::new(std::env::current_exe().context("cannot find the epumgmt binary")?))
}

/// This very build again, even if its file has been replaced or deleted since it started.
pub fn same_program() -> std::process::Command {
    let mut command = std::process::Command::new("/proc/self/exe");
    command.arg0(std::env::args_os().next().unwrap_or_default());
    command
}

/// The process gets `signal` when the thread that starts it ends.
#[allow(unsafe_code, reason = "the standard library cannot ask for a signal at the parent's death")]
pub fn end_with_parent(command: &mut std::process::Command, signal: Signal) {
    let parent = getpid();
    let prepare = move || {
        set_parent_process_death_signal(Some(signal))?;
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
    };
    // SAFETY: the closure makes only system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}
