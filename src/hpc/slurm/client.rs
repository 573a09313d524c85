//! Runs Slurm's commands, here or on a head node.

use std::collections::BTreeMap;
use std::io::{BufRead, Seek};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use jiff::tz::TimeZone;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::sacct::Reader;
use super::sdiag::Diagnostics;
use super::sinfo::Node;
use super::squeue::QueuedJob;
use super::{JobRef, sdiag, sinfo, squeue, values};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::remote::{Invocation, Output, Shell};

/// Fields that every release since 16.05 has. The name comes last, since it may hold anything.
const SACCT_FORMAT: &str = "--format=JobID,User,Account,Partition,State,ExitCode,Submit,Start,End,Elapsed,Timelimit,\
                            NNodes,NodeList,AllocCPUS,NTasks,TotalCPU,ReqMem,MaxRSS,AllocTRES,JobName";
/// A day of a large cluster's accounting takes minutes.
const SACCT_PATIENCE: u32 = 10;
/// The status with which `timeout` reports that it ended its command.
const TIMED_OUT: i32 = 124;
/// Where the commands go, if not to the cluster of `slurm.conf`. It is obeyed only when it is given to the client.
const CLUSTERS: &str = "SLURM_CLUSTERS";
/// What a login profile may set, and would change which jobs a command lists or cancels, how it prints them, or which
/// cluster it asks. The other `SBATCH_` variables are defaults for jobs, such as their account, and are meant.
#[rustfmt::skip]
const CLEARED: &[&str] = &[
    CLUSTERS,
    "SACCT_FEDERATION", "SACCT_FORMAT", "SACCT_LOCAL",
    "SBATCH_ARRAY_INX", "SBATCH_CLUSTERS", "SBATCH_DEBUG", "SBATCH_JOB_NAME", "SBATCH_WAIT",
    "SCANCEL_ACCOUNT", "SCANCEL_BATCH", "SCANCEL_CRON", "SCANCEL_CTLD", "SCANCEL_FULL", "SCANCEL_HURRY",
    "SCANCEL_INTERACTIVE", "SCANCEL_NAME", "SCANCEL_PARTITION", "SCANCEL_QOS", "SCANCEL_STATE", "SCANCEL_USER",
    "SCANCEL_VERBOSE", "SCANCEL_WCKEY",
    "SCONTROL_ALL", "SCONTROL_FEDERATION", "SCONTROL_FUTURE", "SCONTROL_LOCAL", "SCONTROL_SIB", "SCONTROL_SIBLING",
    "SINFO_ALL", "SINFO_FEDERATION", "SINFO_FORMAT", "SINFO_FUTURE", "SINFO_LOCAL", "SINFO_PARTITION", "SINFO_SORT",
    "SLURM_BITSTR_LEN", "SLURM_DEBUG_FLAGS", "SLURM_JSON", "SLURM_TIME_FORMAT", "SLURM_YAML",
    "SQUEUE_ACCOUNT", "SQUEUE_ALL", "SQUEUE_ARRAY", "SQUEUE_ARRAY_UNIQUE", "SQUEUE_FEDERATION", "SQUEUE_FORMAT",
    "SQUEUE_FORMAT2", "SQUEUE_LICENSES", "SQUEUE_LOCAL", "SQUEUE_NAMES", "SQUEUE_PARTITION", "SQUEUE_PRIORITY",
    "SQUEUE_QOS", "SQUEUE_SIB", "SQUEUE_SIBLING", "SQUEUE_SORT", "SQUEUE_STATES", "SQUEUE_USERS",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Submitted {
    pub id: JobRef,
    /// What sbatch said on stderr although it accepted the job.
    pub warnings: String,
}

impl Submitted {
    /// Reads `123`, `123;cluster` or `Submitted batch job 123`, among whatever a site's wrapper prints.
    pub fn parse(stdout: &str, stderr: &str) -> Option<Self> {
        let id = stdout.lines().rev().find_map(|line| {
            let line = line.trim();
            let sentence = line.strip_prefix("Submitted batch job ").and_then(|rest| rest.split(' ').next());
            JobRef::parse(sentence.or(line.split(';').next())?)
        })?;
        Some(Self { id, warnings: stderr.trim().to_owned() })
    }
}

/// Clones share their turns: among them, no two queries by the same program run at once.
#[derive(Clone, Debug)]
pub struct Slurm {
    shell: Shell,
    env: Vec<(String, String)>,
    timeout: Duration,
    turns: Arc<Mutex<BTreeMap<String, Arc<Mutex<()>>>>>,
}

/// Of `scontrol --oneliner show reservation`.
pub fn reserved_cpus(text: &str) -> u64 {
    let cpus = |line: &str| {
        let field = |name: &str| values::field(line, name);
        let count = field("TRES").and_then(|list| values::resource(list, "cpu")).or(field("CoreCnt"));
        values::count(count.filter(|_| field("State") != Some("INACTIVE"))?)
    };
    text.lines().filter_map(cpus).map(u64::from).sum()
}

impl Slurm {
    pub fn new(shell: Shell) -> Self {
        Self { shell, env: Vec::new(), timeout: Duration::from_secs(60), turns: Arc::default() }
    }

    /// Sets a variable, such as `SLURM_CONF` or `PATH`, for every command.
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        if CLEARED.contains(&name) && name != CLUSTERS {
            tracing::warn!("{name} is not passed on to Slurm's commands, as it would change what they report or do");
        } else {
            self.env.push((name.to_owned(), value.to_owned()));
        }
        self
    }

    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// With the longer time limit that sacct gets.
    pub fn for_accounting(&self) -> Self {
        self.clone().with_timeout(self.timeout * SACCT_PATIENCE)
    }

    /// Gives any program or script this client's environment and time limit.
    pub fn prepare(&self, invocation: Invocation) -> Invocation {
        self.env.iter().fold(invocation.without(CLEARED).timeout(self.timeout), |invocation, (name, value)| {
            invocation.env(name, value)
        })
    }

    /// As `Shell::run`, after `prepare`.
    pub async fn run(&self, invocation: Invocation) -> Result<Output> {
        self.shell.run(&self.prepare(invocation)).await
    }

    async fn turn(&self, program: &str) -> OwnedMutexGuard<()> {
        let turn = self.turns.lock().await.entry(program.to_owned()).or_default().clone();
        turn.lock_owned().await
    }

    /// Ending `ssh` leaves its remote command running, so over SSH the head node enforces the limit.
    fn question(&self, program: &str, args: &[&str], limit: Duration) -> (Invocation, Duration) {
        // Unlike the others, sacct does not read the variable.
        let clusters = self.env.iter().rfind(|(name, _)| name == CLUSTERS && program == "sacct");
        let clusters = clusters.map(|(_, clusters)| format!("--clusters={clusters}"));
        let (invocation, limit) = match self.shell {
            Shell::Local => (Invocation::new(program), limit),
            Shell::Ssh(_) => (
                Invocation::new("timeout").args(["-k", "5", &limit.as_secs_f64().to_string(), program]),
                limit + Duration::from_secs(20),
            ),
        };
        let invocation = self.prepare(invocation.args(clusters).args(args.iter().copied())).timeout(limit);
        (
            invocation.env("SLURM_TIME_FORMAT", "%s").env("SLURM_BITSTR_LEN", "0").env("LC_ALL", "C").env("TZ", "UTC"),
            limit,
        )
    }

    fn check(&self, program: &str, code: Option<i32>, stderr: &str) -> Result<()> {
        let cause = match code {
            Some(0) => return Ok(()),
            Some(TIMED_OUT) => "gave no answer in time".to_owned(),
            Some(code) => format!("exited with {code}: {}", stderr.trim().replace('\n', "; ")),
            None => "was ended by a signal".to_owned(),
        };
        Err(Exit::Environment.because(format!("`{program}` on {} {cause}", self.shell)))
    }

    /// What a command that only reads prints, with times in epoch seconds. Times in `args` are UTC.
    pub async fn query(&self, program: &str, args: &[&str]) -> Result<String> {
        let _turn = self.turn(program).await;
        let (invocation, _) = self.question(program, args, self.timeout);
        let output = self.shell.run(&invocation).await.or_exit(Exit::Environment)?;
        self.check(program, output.code, &output.stderr)?;
        Ok(output.text().into_owned())
    }

    /// After a `TimedOut` error, or Slurm's own "Socket timed out", the job may exist all the same.
    pub async fn sbatch(&self, args: &[&str], script: &str) -> Result<Submitted> {
        let invocation = Invocation::new("sbatch").arg("--parsable").args(args.iter().copied()).stdin(script);
        let output = self.run(invocation).await?;
        self.check("sbatch", output.code, &output.stderr)?;
        Submitted::parse(&output.text(), &output.stderr)
            .ok_or_else(|| anyhow!("sbatch printed no job id: {}", output.text().trim()))
    }

    pub async fn scancel(&self, args: &[&str]) -> Result<()> {
        let output = self.run(Invocation::new("scancel").args(args.iter().copied())).await?;
        self.check("scancel", output.code, &output.stderr)
    }

    pub async fn scontrol(&self, args: &[&str]) -> Result<String> {
        self.query("scontrol", args).await
    }

    /// Jobs in hidden partitions are included. `filters` are further options, such as `--name=x`.
    pub async fn squeue(&self, filters: &[&str]) -> Result<Vec<QueuedJob>> {
        let text = self.query("squeue", &[&["--all", squeue::FORMAT], filters].concat()).await?;
        Ok(squeue::parse(&text, &TimeZone::UTC).context("cannot read what squeue printed")?.rows)
    }

    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let text = self.query("sinfo", &["--all", "--Node", sinfo::FORMAT]).await?;
        let listed = sinfo::parse(&text).context("cannot read what sinfo printed")?;
        match (listed.rows.is_empty(), listed.bad_lines.first()) {
            (true, Some(line)) => Err(anyhow!("cannot read line {line} of what sinfo printed")),
            (true, None) => Err(anyhow!("sinfo listed no nodes")),
            (false, _) => Ok(listed.rows),
        }
    }

    pub async fn sdiag(&self) -> Result<Diagnostics> {
        sdiag::parse(&self.query("sdiag", &[]).await?, &TimeZone::UTC).context("cannot read what sdiag printed")
    }

    /// The CPUs in reservations that are in force now.
    pub async fn reserved_cpus(&self) -> Result<u64> {
        Ok(reserved_cpus(&self.scontrol(&["--oneliner", "show", "reservation"]).await?))
    }

    /// A job's script, if accounting stores scripts (`AccountingStoreFlags=job_script`).
    pub async fn stored_script(&self, job: &JobRef) -> Result<Option<String>> {
        let text = self.query("sacct", &["--batch-script", &format!("--jobs={job}")]).await?;
        let script = text.split_once("-\n").map_or("", |(_, script)| script);
        Ok(script.starts_with("#!").then(|| script.to_owned()))
    }

    /// Every attempt that `filters` select, such as `--jobs=7`. A later `--format` adds columns.
    ///
    /// The output waits in a temporary file, so its length costs no memory.
    pub async fn sacct(&self, filters: &[&str]) -> Result<Reader<Box<dyn BufRead + Send>>> {
        let _turn = self.turn("sacct").await;
        let args = [&["--parsable2", "--delimiter=\u{1f}", "--duplicates", SACCT_FORMAT], filters].concat();
        let (invocation, limit) = self.question("sacct", &args, self.timeout * SACCT_PATIENCE);
        let mut child = self.shell.spawn(&invocation)?;
        let (mut stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).context("sacct has no pipes")?;
        let mut spool = tokio::fs::File::from_std(tempfile::tempfile().context("cannot make a temporary file")?);
        let mut complaint = Vec::new();
        let finished = async {
            tokio::try_join!(tokio::io::copy(&mut stdout, &mut spool), stderr.read_to_end(&mut complaint), child.wait())
        };
        let code = match tokio::time::timeout(limit, finished).await {
            Ok(finished) => finished.context("cannot keep what sacct printed")?.2.code(),
            Err(_) => Some(TIMED_OUT),
        };
        self.check("sacct", code, &String::from_utf8_lossy(&complaint))?;
        spool.flush().await?;
        let mut spool = spool.into_std().await;
        spool.rewind()?;
        let input: Box<dyn BufRead + Send> = Box::new(crate::sys::textfile::decode(spool));
        Reader::new(input, "sacct's output", TimeZone::UTC).or_exit(Exit::Environment)
    }
}

#[cfg(test)]
mod tests {
    use super::Submitted;

    #[test]
    fn the_job_id_is_found_in_each_answer_of_sbatch() {
        for answer in ["123\n", "123;cluster\n", "Submitted batch job 123 on cluster a\n", "Welcome\n123\nBye\n"] {
            let submitted = Submitted::parse(answer, "sbatch: warning: 2 nodes asked for\n").unwrap();
            assert_eq!(submitted.id.as_str(), "123");
            assert_eq!(submitted.warnings, "sbatch: warning: 2 nodes asked for");
        }
        assert_eq!(Submitted::parse("", ""), None);
    }
}
