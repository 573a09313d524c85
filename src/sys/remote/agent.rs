//! A run's folder and processes on one machine. The machine needs only `sh`, `awk`, `flock` and `setsid`.

use std::time::Duration;

use anyhow::{Result, bail};

use super::{Invocation, Output, Shell, quote};
use crate::engine::model::Time;

const FUNCTIONS: &str = include_str!("agent.sh");
const VISIT_FUNCTIONS: &str = include_str!("visits.sh");
const UNFIT: i32 = 78;
const TIMEOUT: Duration = Duration::from_secs(60);

/// The machine can never run the binary, so another try is pointless.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Started {
    Running,
    /// It was started before, and has ended since.
    Ended,
    /// Every seat is leased.
    Full,
}

/// Calls of the functions in agent.sh and visits.sh. They travel on standard input, so their words may be secrets.
#[derive(Clone, Debug, Default)]
pub struct Script(String);

/// A word of a call.
#[derive(Clone, Debug)]
pub enum Word {
    Text(String),
    /// A path in the run's folder on the machine.
    Inside(String),
}

impl<T: ToString> From<&T> for Word {
    fn from(text: &T) -> Self {
        Self::Text(text.to_string())
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Script {
    pub fn call(mut self, function: &str, words: impl IntoIterator<Item = impl Into<Word>>) -> Result<Self> {
        self.0 += function;
        for word in words {
            self.0 += &match word.into() {
                Word::Text(text) => format!(" {}", quote(&text)?),
                Word::Inside(path) => format!(" \"$dir\"/{}", quote(&path)?),
            };
        }
        Ok(self.line(" || exit"))
    }

    /// Shell text of our own.
    pub fn line(mut self, text: &'static str) -> Self {
        self.0 += text;
        self.0.push('\n');
        self
    }

    /// `time` is what `Agent::living` will report. With `seats`, the process leases one of that many.
    pub fn start(self, name: &str, time: Time, seats: u32, command: Vec<Word>) -> Result<Self> {
        self.call("start", [name.into(), Word::from(&time.0), Word::from(&seats)].into_iter().chain(command))
    }
}

/// What a run has left on a machine.
#[derive(Clone, Debug)]
pub struct Tenant {
    pub run_id: String,
    pub name: String,
    pub owner: String,
    pub processes: u64,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub shell: Shell,
    /// Holds a folder for each run. A relative path starts at the machine's home folder.
    pub base: String,
    pub run_id: String,
    /// The run's name, a space, and its owner.
    pub about: String,
    pub sudo: bool,
}

impl Agent {
    pub(super) fn sh(&self) -> Invocation {
        if self.sudo { Invocation::new("sudo").args(["-n", "sh"]) } else { Invocation::new("sh") }
    }

    /// For a script that only installs and starts.
    pub fn boot_program(&self, script: &Script) -> Result<String> {
        self.program(&[FUNCTIONS], script)
    }

    /// All that `sh` needs to carry the script out.
    fn program(&self, files: &[&str], script: &Script) -> Result<String> {
        let lines = files.iter().flat_map(|file| file.lines());
        let functions: Vec<&str> = lines.filter(|line| !line.trim_start().starts_with('#')).collect();
        let (base, run, about) = (quote(&self.base)?, quote(&self.run_id)?, quote(&self.about)?);
        // In braces, so that nothing runs unless all has arrived, and no command can read the rest.
        Ok(format!("{{\nbase={base} run={run} about={about}\n{}\n{}}} </dev/null\n", functions.join("\n"), script.0))
    }

    pub async fn run(&self, script: &Script) -> Result<Output> {
        self.run_within(script, TIMEOUT).await
    }

    pub async fn run_within(&self, script: &Script, timeout: Duration) -> Result<Output> {
        // What the login shell's own files print comes before the mark.
        const MARK: &[u8] = b"epumgmt-begins\n";
        let program = format!("echo epumgmt-begins\n{}", self.program(&[FUNCTIONS, VISIT_FUNCTIONS], script)?);
        let mut output = self.shell.run(&self.sh().stdin(program).timeout(timeout)).await?;
        let complaint = format!("{}: {}", self.shell, output.stderr.trim());
        match (output.code, memchr::memmem::find(&output.stdout, MARK)) {
            (Some(0), Some(start)) => _ = output.stdout.drain(..start + MARK.len()),
            (Some(UNFIT), _) => return Err(Unfit(complaint).into()),
            (Some(0), None) => bail!("{} did not run `sh`: {}", self.shell, output.text().trim()),
            _ => bail!(complaint),
        }
        Ok(output)
    }

    /// For a script whose last call is `start`.
    pub async fn start(&self, script: &Script) -> Result<Started> {
        match self.run(script).await?.text().lines().last() {
            Some("running") => Ok(Started::Running),
            Some("ended") => Ok(Started::Ended),
            Some("full") => Ok(Started::Full),
            other => bail!("{} gave the unexpected answer {other:?}", self.shell),
        }
    }

    /// The names and start times of the run's processes.
    pub async fn living(&self) -> Result<Vec<(String, Time)>> {
        let process = |line: &str| {
            let (name, time) = line.split_once(' ')?;
            Some((name.to_owned(), Time(time.parse().ok()?)))
        };
        Ok(self.run(&Script::default().line("living")).await?.text().lines().filter_map(process).collect())
    }

    pub async fn is_alive(&self, name: &str) -> Result<bool> {
        Ok(self.living().await?.iter().any(|(living, _)| living == name))
    }

    /// `signal` is a name such as `TERM`.
    pub async fn signal(&self, name: &str, signal: &str) -> Result<()> {
        self.run(&Script::default().call("send", [name, signal])?).await.map(drop)
    }

    /// Returns once nothing of them is left.
    pub async fn kill(&self, names: &[&str]) -> Result<()> {
        self.run(&Script::default().call("end", names.iter().copied())?).await.map(drop)
    }

    /// Kills the run's processes and removes its folder.
    pub async fn release(&self) -> Result<()> {
        self.run(&Script::default().line("release")).await.map(drop)
    }

    /// Every run that has a folder on the machine.
    pub async fn tenants(&self) -> Result<Vec<Tenant>> {
        let tenant = |line: &str| {
            let [run_id, processes, name, owner] = line.splitn(4, ' ').collect::<Vec<_>>().try_into().ok()?;
            let processes = processes.parse().ok()?;
            Some(Tenant { run_id: run_id.to_owned(), name: name.to_owned(), owner: owner.to_owned(), processes })
        };
        Ok(self.run(&Script::default().line("runs")).await?.text().lines().filter_map(tenant).collect())
    }
}
