//! Runs Torque's commands, here or on a head node.

pub mod listing;
pub mod logs;

use std::time::Duration;

use anyhow::{Context, Result};

pub use self::listing::{Job, Node};
pub use self::logs::{DEFAULT_HOME, Log};
use super::TorqueId;
use crate::sys::remote::{Invocation, Output, Shell};

/// With either, `qstat` leaves jobs out.
const CLEARED: &[&str] = &["PBS_QSTAT_EXECONLY", "PBS_QSTAT_NO_COMPLETE"];
/// The low byte of `PBSE_UNKQUE`. `qstat` exits with it, and may print nothing.
const UNKNOWN_QUEUE: i32 = 172;

pub struct Torque {
    pub shell: Shell,
    pub env: Vec<(String, String)>,
    pub timeout: Duration,
}

/// Finds `123.host` or `4[].host` among whatever a site's submit filter prints.
pub fn submitted_id(stdout: &str) -> Option<TorqueId> {
    stdout.lines().rev().find_map(|line| TorqueId::parse(line.trim()).filter(|id| id.index().is_none()))
}

impl Torque {
    async fn run(&self, invocation: Invocation, timeout: Duration) -> Result<Output> {
        let invocation =
            self.env.iter().fold(invocation.without(CLEARED), |invocation, (name, value)| invocation.env(name, value));
        self.shell.run(&invocation.timeout(timeout)).await
    }

    /// What the program prints, if it succeeds.
    pub async fn command(&self, program: &str, args: &[&str]) -> Result<String> {
        let invocation = Invocation::new(program).args(args.iter().copied());
        Ok(self.run(invocation, self.timeout).await?.success()?.text().into_owned())
    }

    /// The job's id, and what qsub said on stderr. After a failure the job may exist all the same.
    pub async fn qsub(&self, args: &[&str], script: &str) -> Result<(TorqueId, String)> {
        let invocation = Invocation::new("qsub").args(args.iter().copied()).stdin(script);
        let output = self.run(invocation, self.timeout).await?.success()?;
        let id = submitted_id(&output.text());
        Ok((
            id.with_context(|| format!("qsub printed no job id: {}", output.text().trim()))?,
            output.stderr.trim().into(),
        ))
    }

    /// The jobs and array members whose names start with `prefix`.
    pub async fn jobs(&self, prefix: &str) -> Result<Vec<Job>> {
        listing::jobs(&self.command("qstat", &["-t", "-x"]).await?, prefix).context("cannot read what qstat printed")
    }

    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let output = self.run(Invocation::new("pbsnodes").args(["-a", "-x"]), self.timeout).await?;
        // The first is from a server that has never had a node, and the second from one whose last was deleted.
        if ["Server has no node list", "No nodes found"].iter().any(|text| output.stderr.contains(text)) {
            return Ok(Vec::new());
        }
        listing::nodes(&output.success()?.text()).context("cannot read what pbsnodes printed")
    }

    /// Whether the server says that it has no such queue.
    pub async fn lacks_queue(&self, name: &str) -> Result<bool> {
        Ok(self.run(Invocation::new("qstat").args(["-Q", name]), self.timeout).await?.code == Some(UNKNOWN_QUEUE))
    }

    /// The server that the environment names instead of the machine's default, or else `default`.
    pub async fn chosen_server(&self) -> Result<String> {
        let question = Invocation::script(r#"printf '\n%s\n' "${PBS_DEFAULT:-${PBS_SERVER:-default}}""#);
        let answer = self.run(question, self.timeout).await?.success()?;
        Ok(answer.text().lines().last().unwrap_or_default().to_owned())
    }

    /// The server's `max_job_array_size`, if it has one.
    pub async fn array_limit(&self) -> Result<Option<u32>> {
        let settings = self.command("qmgr", &["-c", "print server"]).await?;
        Ok(settings.lines().find_map(|line| line.strip_prefix("set server max_job_array_size = ")?.trim().parse().ok()))
    }
}

#[cfg(test)]
mod tests {
    use super::submitted_id;

    #[test]
    fn the_job_id_is_found_in_each_answer_of_qsub() {
        for answer in ["123.a.b.edu\n", "123.a\r\n", "123\n", "Charged to physics\n123.a\n2026-12-25\n"] {
            assert_eq!(submitted_id(answer).unwrap().to_string(), "123", "{answer}");
        }
        assert_eq!(submitted_id("4[].host\n").unwrap().to_string(), "4[]");
        assert_eq!(submitted_id("no jobs today\n"), None);
    }
}
