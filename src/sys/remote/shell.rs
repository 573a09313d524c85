//! One way to run a program, here or over SSH, in which every argument stays text.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::process::Pid;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use crate::sys::detached::tree;
use crate::sys::detached::tree::Process;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::identity;

/// The status with which `ssh` reports a failure of its own.
const SSH_FAILED: i32 = 255;

/// One word for a POSIX shell.
pub fn quote(word: &str) -> Result<Cow<'_, str>> {
    shlex::try_quote(word).map_err(|_| anyhow!("a command cannot hold a NUL character"))
}

/// A program and its arguments.
#[derive(Clone, Debug)]
pub struct Invocation {
    words: Vec<String>,
    env: Vec<(String, String)>,
    unset: &'static [&'static str],
    stdin: Vec<u8>,
    timeout: Duration,
    ends_whole: bool,
}

impl Invocation {
    pub fn new(program: &str) -> Self {
        Self {
            words: vec![program.to_owned()],
            env: Vec::new(),
            unset: &[],
            stdin: Vec::new(),
            timeout: Duration::from_secs(60),
            ends_whole: false,
        }
    }

    /// A script for `sh`. Pass values to it with `arg` (as `$1`, …) or `env`, never by pasting them in.
    pub fn script(text: &str) -> Self {
        Self::new("sh").args(["-c", text, "sh"])
    }

    pub fn arg(self, word: impl Into<String>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.words.extend(words.into_iter().map(Into::into));
        self
    }

    /// Over SSH this shows in the process list; send secrets through `stdin`.
    pub fn env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.to_owned(), value.into()));
        self
    }

    /// Takes these variables out of the environment that the program inherits.
    pub fn without(self, names: &'static [&'static str]) -> Self {
        Self { unset: names, ..self }
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// If it times out or is given up, its descendants on this machine are killed with it.
    pub fn ends_whole(self, ends_whole: bool) -> Self {
        Self { ends_whole, ..self }
    }

    fn remote_line(&self) -> Result<String> {
        let assignments = self.env.iter().map(|(name, value)| format!("{name}={value}"));
        let removals = self.unset.iter().flat_map(|name| ["-u", name]);
        let words: Vec<String> = ["env"]
            .into_iter()
            .chain(removals)
            .map(String::from)
            .chain(assignments)
            .chain(self.words.clone())
            .collect();
        let line = words.iter().map(|word| quote(word)).collect::<Result<Vec<_>>>()?.join(" ");
        // The login shell reads it first. To csh or fish these are special even in quotes, so they travel in octal.
        const AWKWARD: [char; 4] = ['\n', '!', '\\', '"'];
        if !line.contains(AWKWARD) {
            return Ok(line);
        }
        let spell = |c: char| if c == '\'' || AWKWARD.contains(&c) { format!("\\0{:03o}", c as u32) } else { c.into() };
        Ok(format!(r#"exec sh -c 'eval "exec $(printf %b "$1")"' sh '{}'"#, String::from_iter(line.chars().map(spell))))
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    /// Absent if a signal ended the program.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
    what: String,
}

impl Output {
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    /// An error that quotes the program's complaint, unless it exited with 0.
    pub fn success(self) -> Result<Self> {
        match self.code {
            Some(0) => Ok(self),
            Some(code) => Err(anyhow!("{} exited with {code}: {}", self.what, self.stderr.trim())),
            None => Err(anyhow!("{} was ended by a signal", self.what)),
        }
    }
}

/// The program may or may not have had its effect.
#[derive(Debug, thiserror::Error)]
#[error("{what} gave no answer in {} s", .after.as_secs_f64())]
pub struct TimedOut {
    what: String,
    after: Duration,
}

/// Does nothing once the process has been waited for.
struct KilledOnDrop(Option<Process>);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        tree::kill(|| self.0.into_iter().collect(), None);
    }
}

/// A host as the user's own `ssh` would reach it.
#[derive(Clone, Debug, Default)]
pub struct Ssh {
    /// `host`, `user@host`, an alias from the user's configuration, or an `ssh://` URL.
    pub destination: String,
    /// Further arguments for `ssh`, which take precedence over ours.
    pub options: Vec<String>,
    /// A private folder with a short path. With it, commands share one connection.
    pub control_dir: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub enum Shell {
    Local,
    Ssh(Ssh),
}

impl Shell {
    fn command(&self, invocation: &Invocation) -> Result<Command> {
        let Self::Ssh(ssh) = self else {
            let mut command = Command::new(&invocation.words[0]);
            invocation.unset.iter().for_each(|name| _ = command.env_remove(name));
            command.args(&invocation.words[1..]).envs(invocation.env.iter().cloned());
            return Ok(command);
        };
        let mut command = Command::new("ssh");
        command.args(&ssh.options).args(["-T", "-oBatchMode=yes", "-oConnectTimeout=10", "-oServerAliveInterval=10"]);
        if let Some(dir) = &ssh.control_dir {
            let dir = dir.to_string_lossy().replace('%', "%%");
            command.args(["-oControlMaster=auto", "-oControlPersist=30", &format!("-oControlPath=\"{dir}/%C\"")]);
        }
        command.arg("--").arg(&ssh.destination).arg(invocation.remote_line()?);
        Ok(command)
    }

    /// Starts the program with all three streams piped, for output that is too long to hold. Dropping it kills it.
    pub fn spawn(&self, invocation: &Invocation) -> Result<Child> {
        let mut command = self.command(invocation)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let program = command.as_std().get_program().to_string_lossy().into_owned();
        command.spawn().with_context(|| format!("cannot run `{program}`")).or_exit(Exit::Environment)
    }

    /// Fails if the program could not be run or reached, or with `TimedOut`. Its own failure is in the `Output`.
    pub async fn run(&self, invocation: &Invocation) -> Result<Output> {
        let what = format!("`{}` on {self}", invocation.words[0]);
        let mut child = self.spawn(invocation)?;
        let stdin = child.stdin.take();
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // A program that stops reading says why in its status.
                _ = stdin.write_all(&invocation.stdin).await;
            }
        };
        let root =
            child.id().filter(|_| invocation.ends_whole).and_then(|id| Process::with_id(Pid::from_raw(id as i32)?));
        let finished = std::pin::pin!(tokio::time::timeout(invocation.timeout, async {
            tokio::join!(feed, child.wait_with_output()).1
        }));
        // Dropped before the child is, while its descendants can still be found.
        let _descendants = KilledOnDrop(root);
        let output = finished.await.map_err(|_| TimedOut { what: what.clone(), after: invocation.timeout })??;
        let (code, stderr) = (output.status.code(), String::from_utf8_lossy(&output.stderr).into_owned());
        if matches!(self, Self::Ssh(_)) && code == Some(SSH_FAILED) {
            let is_unknown = stderr.contains("Host key verification failed") && !stderr.contains("has changed");
            let advice = if is_unknown { " Log in once with `ssh`, to accept its key." } else { "" };
            return Err(Exit::Environment.because(format!("cannot reach {self} over SSH: {}{advice}", stderr.trim())));
        }
        Ok(Output { code, stdout: output.stdout, stderr, what })
    }

    /// The name that other machines may know it by, which an alias in the user's configuration is not.
    pub async fn host_name(&self) -> Result<String> {
        let Self::Ssh(ssh) = self else { return Ok(identity::host_name()) };
        let question = Invocation::new("ssh").args(&ssh.options).args(["-G", "--", &ssh.destination]);
        let settings = Self::Local.run(&question).await?.success()?;
        let name = settings.text().lines().find_map(|line| line.strip_prefix("hostname ").map(str::to_owned));
        name.with_context(|| format!("ssh knows no host name for {self}"))
    }
}

impl fmt::Display for Shell {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => out.write_str("this machine"),
            Self::Ssh(ssh) => out.write_str(&ssh.destination),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_login_shell_passes_words_on_unchanged() {
        let words = ["two\nlines\n", "it's \"$HOME\" `x`", "!! a!b", "\\n \\\\ \\0101 %s", "", "café ~ * {a,b}"];
        for shell in ["sh", "bash", "tcsh", "fish", "zsh"] {
            for word in words {
                let line = Invocation::new("printf").args(["[%s]", word]).remote_line().unwrap();
                match std::process::Command::new(shell).args(["-c", &line]).output() {
                    Ok(output) => assert_eq!(String::from_utf8_lossy(&output.stdout), format!("[{word}]"), "{shell}"),
                    Err(error) => assert_ne!(shell, "sh", "{error}"),
                }
            }
        }
    }
}
