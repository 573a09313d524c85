//! How a run reaches other machines: those of its workers, its services and its batch system.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use futures_util::StreamExt;

use crate::engine::model::Span;
use crate::plan::machines::{BinaryPlan, SshPlan};
use crate::store::Recorder;
use crate::sys::exit::Exit;
use crate::sys::remote::{Agent, Binary, Invocation, Shell, Ssh};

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

fn is_private(dir: &Path) -> bool {
    let me = rustix::process::getuid().as_raw();
    fs::symlink_metadata(dir).is_ok_and(|dir| dir.is_dir() && dir.uid() == me && dir.mode() & 0o077 == 0)
}

#[derive(Clone)]
pub struct Access {
    pub recorder: Rc<Recorder>,
    /// The plan's relative paths start here.
    pub working_dir: PathBuf,
    /// Who launched the run.
    pub owner: String,
    /// Whether this process is on a service's machine, with a copy of the run's folder.
    pub is_copy: bool,
    pub binary: BinaryPlan,
}

impl Access {
    /// A socket's path must be short, which that of the run's folder need not be.
    pub fn control_dir(&self, of_copy: bool) -> PathBuf {
        let copy = if of_copy { "c" } else { "" };
        PathBuf::from(format!("/tmp/epumgmt-{}{copy}", self.recorder.folder.manifest.id))
    }

    /// Ends the connections that the run's commands shared.
    pub async fn hang_up(&self) {
        let dir = self.control_dir(self.is_copy);
        if is_private(&dir) {
            let exit = async |socket: fs::DirEntry| {
                let words =
                    ["-F", "none", "-O", "exit", "-S", &socket.path().to_string_lossy(), "any"].map(String::from);
                _ = Shell::Local.run(&Invocation::new("ssh").args(words)).await;
            };
            in_parallel(fs::read_dir(&dir).into_iter().flatten().flatten().map(exit)).await;
            _ = fs::remove_dir_all(dir);
        }
    }

    pub fn agent(&self, shell: Shell, base: String) -> Agent {
        let about = format!("{} {}", self.recorder.folder.launch_name(), self.owner);
        Agent { shell, base, run_id: self.recorder.folder.manifest.id.clone(), about, sudo: false }
    }

    /// Refuses files that `ssh` could not use, which would otherwise show only once instances are being paid for.
    pub fn check_ssh_files(&self, ssh: &SshPlan) -> Result<()> {
        for (key, path) in [("config", &ssh.config), ("identity_file", &ssh.identity_file)] {
            let Some(path) = path.as_ref().map(|path| locate(path, &self.working_dir)) else { continue };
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
        let Agent { mut shell, base, sudo, .. } = visitor(ssh, &self.working_dir, destination, key);
        if let Shell::Ssh(ssh) = &mut shell {
            let dir = self.control_dir(self.is_copy);
            if !self.recorder.folder.has_ended() {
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
            let known_hosts = self.recorder.folder.file("known_hosts").display().to_string().replace('%', "%%");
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
        let plan = self.binary.clone();
        Ok(match (plan.url.zip(plan.sha256), plan.installed, plan.copy) {
            (Some((url, sha256)), ..) => Binary::Downloaded { url, sha256 },
            (_, Some(path), _) => Binary::Installed(path),
            (.., Some(path)) if !self.is_copy => Binary::Copied(self.working_dir.join(path)),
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
}
