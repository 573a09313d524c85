//! What the keepers of workers and of jobs share: one child, with all its descendants and their output.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, getpid, set_child_subreaper, waitid, waitpid};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use tokio::net::unix::pipe::Receiver;
use tokio::signal::unix::{self, SignalKind, signal};

use super::output::CappedLog;
use crate::sys::detached::tree;
use crate::sys::detached::tree::Process;

const CHUNK: usize = 64 << 10;
/// Empties the largest pipe that a program may ask for, and a terminal, which is read 4 KiB at a time.
const MOST_CHUNKS: usize = 32;

pub struct Brood {
    /// It is not waited for while this process lives, so its id cannot pass to another.
    pub first: Pid,
    changes: unix::Signal,
    /// Until every writer has closed it.
    pipe: Option<Receiver>,
    log: Option<CappedLog>,
    reader: Option<Reader>,
}

/// Is shown the output as it comes.
pub type Reader = Box<dyn FnMut(&[u8])>;

/// Its two ends. Most programs print each line at once to a terminal, and keep them back from a pipe.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = openpt(flags)?;
    unlockpt(&ours)?;
    let theirs = ioctl_tiocgptpeer(&ours, flags)?;
    let mut modes = tcgetattr(&theirs)?;
    modes.make_raw();
    tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    Ok((ours, theirs))
}

fn own_children() -> Vec<Process> {
    tree::children(getpid())
}

impl Brood {
    /// Without a log, the output goes where this process's does.
    pub fn start(mut command: Command, log: Option<CappedLog>, reader: Option<Reader>) -> io::Result<Self> {
        if !tree::can_see_processes() {
            return Err(io::Error::other("/proc is not mounted for this process namespace"));
        }
        set_child_subreaper(Some(getpid()))?;
        // Whoever sends these to all of a service's processes means the worker and its jobs, which get their own.
        for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
            drop(signal(kind)?);
        }
        let (changes, mut pipe) = (signal(SignalKind::child())?, None);
        if log.is_some() {
            let (ours, theirs) = match reader {
                Some(_) => terminal()?,
                None => io::pipe().map(|(ours, theirs)| (ours.into(), theirs.into()))?,
            };
            command.stdout(theirs.try_clone()?).stderr(theirs);
            rustix::io::ioctl_fionbio(&ours, true)?;
            pipe = Some(Receiver::from_owned_fd_unchecked(ours)?);
        }
        Ok(Self { first: Pid::from_child(&command.spawn()?), changes, pipe, log, reader })
    }

    /// The first child's, as a shell would give it, once it has ended.
    pub fn exit_code(&self) -> io::Result<Option<i32>> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(self.first), options)?;
        Ok(status.and_then(|status| status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))))
    }

    /// Copies output until a child has stopped, woken or ended.
    pub async fn next_change(&mut self) {
        loop {
            let has_output = async {
                match &self.pipe {
                    Some(pipe) => _ = pipe.readable().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                _ = self.changes.recv() => break,
                () = has_output => {}
            }
            self.copy_output(Receiver::try_read);
            // A pipe that is never empty must not keep signals from being heard.
            tokio::task::yield_now().await;
        }
        self.reap_adopted();
    }

    fn copy_output(&mut self, read: impl Fn(&Receiver, &mut [u8]) -> io::Result<usize>) {
        let (Some(pipe), Some(log), mut buffer) = (&self.pipe, &mut self.log, [0; CHUNK]) else { return };
        for _ in 0..MOST_CHUNKS {
            match read(pipe, &mut buffer) {
                Ok(length @ 1..) => {
                    log.write(&buffer[..length]);
                    self.reader.iter_mut().for_each(|reader| reader(&buffer[..length]));
                }
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => return,
                // A terminal ends with an error.
                Ok(_) | Err(_) => return self.pipe = None,
            }
        }
    }

    /// Stores all that has been printed so far, and says whether any was left out.
    pub fn flush_output(&mut self) -> bool {
        // Past the runtime, which may not have heard of the last bytes yet.
        self.copy_output(|pipe, buffer| Ok(rustix::io::read(pipe, buffer)?));
        self.log.as_mut().is_some_and(CappedLog::finish)
    }

    fn reap_adopted(&self) {
        let adopted = own_children().into_iter().filter(|child| child.pid != self.first);
        adopted.for_each(|child| _ = waitpid(Some(child.pid), WaitOptions::NOHANG));
    }

    /// A process hands its children on before it counts as ended, so none is missed.
    pub fn is_gone(&self) -> bool {
        !matches!(self.exit_code(), Ok(None)) && own_children().iter().all(|child| child.pid == self.first)
    }

    /// These three leave the first child itself alone.
    pub fn freeze(&self) {
        tree::freeze(own_children, Some(self.first));
    }

    pub fn thaw(&self) {
        tree::thaw(own_children(), Some(self.first));
    }

    pub fn kill_descendants(&self) {
        tree::kill(own_children, Some(self.first));
    }

    /// Returns only once all are gone. One that cannot be killed keeps this process alive, and so in sight.
    pub async fn end(mut self) {
        let mut pause = Duration::from_millis(5);
        while !self.is_gone() {
            tree::kill(own_children, None);
            _ = tokio::time::timeout(pause, self.next_change()).await;
            self.reap_adopted();
            pause = (pause * 2).min(Duration::from_secs(1));
        }
        self.flush_output();
        // The first process of a container may never do it.
        _ = waitpid(Some(self.first), WaitOptions::NOHANG);
    }
}
