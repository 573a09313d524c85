//! How a run reaches other machines, and starts its workers there.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures_util::StreamExt;

use super::WorkerSignal;
use crate::engine::model::format::Format;
use crate::engine::model::{Span, Time, WorkerId};
use crate::live::run::LiveRun;
use crate::live::worker::{SETTINGS_FILE, Settings};
use crate::plan::machines::SshPlan;
use crate::store::document;
use crate::sys::exit::Exit;
use crate::sys::remote::{Agent, Binary, Invocation, Script, Shell, Ssh, Started, Word};

const DEFAULT_DIR: &str = ".epumgmt";
/// Machines that are spoken to at once.
const PARALLEL: usize = 64;

/// The results come in any order.
pub async fn in_parallel<T>(work: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
    futures_util::stream::iter(work).buffer_unordered(PARALLEL).collect().await
}

/// Fit for a file's or a worker's name.
pub fn plain_name(destination: &str) -> String {
    let name = destination.trim_start_matches("ssh://");
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c), "-").trim_matches(['-', '.']).to_owned()
}

/// Where a path in a plan's `ssh` section points.
fn locate(path: &Path, working_dir: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().zip(dirs::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => working_dir.join(path),
    }
}

/// An agent of no run yet. Paths in `ssh` start at `working_dir`. Machines may share a home folder, so each has a
/// folder of its own in it, called `key`.
pub fn visitor(ssh: &SshPlan, working_dir: &Path, destination: &str, key: &str) -> Agent {
    let path = |path: &PathBuf| locate(path, working_dir).display().to_string();
    let flags = [
        ("-F", ssh.config.as_ref().map(path)),
        ("-i", ssh.identity_file.as_ref().map(path)),
        ("-l", ssh.user.clone().filter(|_| !destination.contains('@'))),
        ("-p", ssh.port.map(|port| port.to_string())),
    ];
    let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
    let options = flags.chain(ssh.options.iter().map(|(name, value)| format!("-o{name}={}", value.0))).collect();
    Agent {
        shell: Shell::Ssh(Ssh { destination: destination.to_owned(), options, control_dir: None }),
        base: format!("{}/{key}", ssh.dir.as_deref().map_or(DEFAULT_DIR, |dir| dir.trim_start_matches("~/"))),
        run_id: String::new(),
        about: String::new(),
        sudo: ssh.sudo,
    }
}

/// A socket's path must be short, which that of the run's folder need not be.
pub fn control_dir(run: &LiveRun, of_copy: bool) -> PathBuf {
    let copy = if of_copy { "c" } else { "" };
    PathBuf::from(format!("/tmp/epumgmt-{}{copy}", run.folder.manifest.id))
}

fn is_private(dir: &Path) -> bool {
    let me = rustix::process::getuid().as_raw();
    fs::symlink_metadata(dir).is_ok_and(|dir| dir.is_dir() && dir.uid() == me && dir.mode() & 0o077 == 0)
}

/// Ends the connections that the run's commands shared.
pub async fn hang_up(run: &LiveRun) {
    let dir = control_dir(run, run.launch_env.is_copy);
    if is_private(&dir) {
        let exit = async |socket: fs::DirEntry| {
            let words = ["-F", "none", "-O", "exit", "-S", &socket.path().to_string_lossy(), "any"].map(String::from);
            _ = Shell::Local.run(&Invocation::new("ssh").args(words)).await;
        };
        in_parallel(fs::read_dir(&dir).into_iter().flatten().flatten().map(exit)).await;
        _ = fs::remove_dir_all(dir);
    }
}

impl LiveRun {
    pub fn agent(&self, shell: Shell, base: String) -> Agent {
        let about = format!("{} {}", self.folder.name(), self.launch_env.owner);
        Agent { shell, base, run_id: self.folder.manifest.id.clone(), about, sudo: false }
    }

    /// How this process reaches the workers.
    pub fn pool_ssh(&self) -> SshPlan {
        let own = self.plan.controller.ssh.clone().filter(|_| self.launch_env.is_copy);
        own.unwrap_or_else(|| self.plan.pool.access().0)
    }

    /// Refuses files that `ssh` could not use, which would otherwise show only once instances are being paid for.
    pub(super) fn check_ssh_files(&self, ssh: &SshPlan) -> Result<()> {
        for (key, path) in [("config", &ssh.config), ("identity_file", &ssh.identity_file)] {
            let Some(path) = path.as_ref().map(|path| locate(path, &self.launch_env.working_dir)) else { continue };
            let refuse = |cause: String| Exit::Usage.because(format!("ssh.{key} is {}: {cause}", path.display()));
            let file = fs::File::open(&path).and_then(|file| file.metadata()).map_err(|why| refuse(why.to_string()))?;
            // A public key stands for a private one in the agent.
            let is_secret = key == "identity_file" && path.extension().is_none_or(|extension| extension != "pub");
            if is_secret && file.uid() == rustix::process::getuid().as_raw() && file.mode() & 0o077 != 0 {
                return Err(refuse("ssh ignores a key that others may read; `chmod 600` it".to_owned()));
            }
        }
        Ok(())
    }

    /// A machine whose host key the user's own configuration must vouch for.
    pub fn reach_host(&self, ssh: &SshPlan, destination: &str, key: &str) -> Agent {
        let Agent { mut shell, base, sudo, .. } = visitor(ssh, &self.launch_env.working_dir, destination, key);
        if let Shell::Ssh(ssh) = &mut shell {
            let dir = control_dir(self, self.launch_env.is_copy);
            if !self.has_ended() {
                _ = DirBuilder::new().mode(0o700).create(&dir);
            }
            ssh.control_dir = Some(dir).filter(|dir| is_private(dir));
        }
        Agent { sudo, ..self.agent(shell, base) }
    }

    /// A new instance. Its first host key is kept for the run and must not change. Addresses are reused, so both
    /// the key and the shared connection go by the instance's id.
    pub fn reach_instance(&self, ssh: &SshPlan, address: &str, id: &str, key: &str) -> Agent {
        let mut agent = self.reach_host(ssh, address, key);
        if let Shell::Ssh(ssh) = &mut agent.shell {
            let known_hosts = self.folder.file("known_hosts").display().to_string().replace('%', "%%");
            ssh.options.extend([
                format!("-oUserKnownHostsFile=\"{known_hosts}\""),
                format!("-oHostKeyAlias={id}"),
                "-oStrictHostKeyChecking=accept-new".to_owned(),
                "-oCheckHostIP=no".to_owned(),
            ]);
            ssh.options.extend(ssh.control_dir.iter().map(|dir| format!("-oControlPath={}/{id}", dir.display())));
        }
        agent
    }

    pub fn binary(&self) -> Result<Binary> {
        let plan = self.plan.pool.access().1;
        Ok(match (plan.url.zip(plan.sha256), plan.installed, plan.copy) {
            (Some((url, sha256)), ..) => Binary::Downloaded { url, sha256 },
            (_, Some(path), _) => Binary::Installed(path),
            (.., Some(path)) if !self.launch_env.is_copy => Binary::Copied(self.resolve(&path)),
            _ => Binary::Copied(std::env::current_exe().context("cannot find the epumgmt binary")?),
        })
    }

    /// How far the machine's clock is ahead. One that cannot be read is taken to be right, with a notice.
    pub async fn measure_clock(&self, agent: &Agent) -> Result<Span> {
        match agent.shell.clock_offset().await {
            Ok(ahead) => Ok(ahead),
            Err(error) => self.recorder.notice(&format!("{error:#}; its times are not corrected")).map(|()| Span::ZERO),
        }
    }

    /// Adds writing the workers' settings to `script`, for a machine whose clock is `ahead`. Returns it with the
    /// worker's command, which only lacks the worker's name.
    pub(super) fn worker_command(&self, script: Script, ahead: Span) -> Result<(Script, Vec<Word>)> {
        let mut settings: Settings =
            document::read(&self.folder.file(SETTINGS_FILE))?.context("the workers' settings are missing")?;
        settings.expires = settings.expires + ahead;
        let script =
            script.call("put", [SETTINGS_FILE, &serde_json::to_string(&Format::RunDocument.stamp(settings))?])?;
        let (file, dir) = (Word::Inside(SETTINGS_FILE.to_owned()), Word::Inside(".".to_owned()));
        let command = vec![self.binary()?.word(), "keep-worker".into(), file, dir];
        Ok((script, command))
    }

    /// The binary must be installed. Does nothing if this worker was started before.
    pub(super) async fn start_worker(&self, agent: &Agent, worker: &NewWorker<'_>) -> Result<Started> {
        // Before it starts, as a machine that has been killed cannot be asked.
        self.folder.add_clock_offsets([(worker.id.to_string(), worker.ahead)])?;
        let (script, mut command) = self.worker_command(Script::default(), worker.ahead)?;
        command.push(worker.id.into());
        agent.start(&script.line("kept=yes").start(worker.id.as_str(), worker.started, worker.seats, command)?).await
    }

    pub(super) async fn fetch_worker_logs(&self, agent: &Agent) -> Result<()> {
        agent.fetch(".", &["events", "logs", "output"], self.folder.path()).await
    }
}

pub(super) struct NewWorker<'a> {
    pub id: &'a WorkerId,
    pub started: Time,
    /// How far its machine's clock is ahead.
    pub ahead: Span,
    /// Of its machine, or 0 for a machine that is not shared.
    pub seats: u32,
}

impl WorkerSignal {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Drain => "TERM",
            Self::Pause => "STOP",
            Self::Wake => "CONT",
        }
    }
}
