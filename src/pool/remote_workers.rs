//! Starts the run's workers on other machines, and fetches their logs.

use std::rc::Rc;

use anyhow::Result;

use super::access::Access;
use crate::engine::model::{Span, Time, WorkerId};
use crate::plan::machines::SshPlan;
use crate::sys::remote::{Agent, Script, Started, Word};

/// What workers are told. Pools only carry it.
#[derive(Clone)]
pub struct WorkerSettings {
    /// In the run's folder, here and on every machine.
    pub file: &'static str,
    /// The file's text for a machine whose clock is this far ahead.
    pub text: Rc<dyn Fn(Span) -> Result<String>>,
}

#[derive(Clone)]
pub(super) struct RemoteWorkers {
    pub access: Access,
    pub ssh: SshPlan,
    pub settings: WorkerSettings,
}

pub(super) struct NewWorker<'a> {
    pub id: &'a WorkerId,
    pub started: Time,
    /// How far its machine's clock is ahead.
    pub ahead: Span,
    /// Of its machine, or 0 for a machine that is not shared.
    pub seats: u32,
}

impl RemoteWorkers {
    /// Adds writing the workers' settings to `script`, for a machine whose clock is `ahead`. Returns it with the
    /// worker's command, which only lacks the worker's name.
    pub fn command(&self, script: Script, ahead: Span) -> Result<(Script, Vec<Word>)> {
        let script = script.call("put", [self.settings.file, &(self.settings.text)(ahead)?])?;
        let (file, dir) = (Word::Inside(self.settings.file.to_owned()), Word::Inside(".".to_owned()));
        Ok((script, vec![self.access.binary()?.word(), "keep-worker".into(), file, dir]))
    }

    /// The binary must be installed. Does nothing if this worker was started before.
    pub async fn start(&self, agent: &Agent, worker: &NewWorker<'_>) -> Result<Started> {
        // Before it starts, as a machine that has been killed cannot be asked.
        self.access.recorder.folder.add_clock_offsets([(worker.id.to_string(), worker.ahead)])?;
        let (script, mut command) = self.command(Script::default(), worker.ahead)?;
        command.push(worker.id.into());
        agent.start(&script.line("kept=yes").start(worker.id.as_str(), worker.started, worker.seats, command)?).await
    }

    pub async fn fetch_logs(&self, agent: &Agent) -> Result<()> {
        agent.fetch(".", &["events", "logs", "output"], self.access.recorder.folder.path()).await
    }
}
