//! A queue that only the user's own client can reach: a program of theirs reads a line for each job, and enqueues it.

use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, Command};
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_local};

use super::broker::{Batch, Broker, Depth, Taken};
use super::message::JobMessage;
use super::sender::Sender;
use super::work_source::Directions;
use crate::engine::model::WorkerId;
use crate::engine::model::event::Event;
use crate::sys::detached::mark::Mark;
use crate::sys::exit::Exit;
use crate::sys::shell;

const LINES_AT_ONCE: usize = 1000;
/// For the program to end once its input has.
const PARTING: Duration = Duration::from_secs(5);
const LOG: &str = "queue-command.log";

struct Program {
    input: ChildStdin,
    /// Says how it ended.
    end: JoinHandle<String>,
}

pub struct CommandBroker {
    command: String,
    working_dir: PathBuf,
    directions: Directions,
    /// By which teardown finds the program, and all that it started.
    mark: Mark,
    sender: Sender,
    program: Mutex<Option<Program>>,
}

impl CommandBroker {
    pub fn new(command: String, working_dir: PathBuf, directions: Directions, mark: Mark, sender: Sender) -> Self {
        Self { command, working_dir, directions, mark, sender, program: Mutex::default() }
    }

    fn start(&self) -> Result<Program> {
        let recorder = self.sender.recorder.clone();
        let path = recorder.folder.dir("logs")?.join(LOG);
        let log = File::options().create(true).append(true).open(&path)?;
        let mut shell = Command::from(shell::command(&self.command));
        shell.current_dir(&self.working_dir).envs(self.directions.environment());
        // In a group of its own, a Ctrl-C reaches only us.
        shell.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).process_group(0);
        self.mark.put_on(&mut shell)?;
        let mut child = shell.spawn().context("cannot start queue.command")?;
        let input = child.stdin.take().context("queue.command has no input")?;
        let end = spawn_local(async move {
            let status = child.wait().await.map_or_else(|error| error.to_string(), |status| status.to_string());
            let words = shell::last_words(&std::fs::read(&path).unwrap_or_default());
            let cause = format!("queue.command has ended ({status}), but must read jobs until its input ends{words}");
            if !recorder.folder.has_ended() {
                // A disk that is full shows in the next record.
                _ = recorder.record(Event::Misfit(cause.clone()));
            }
            cause
        });
        Ok(Program { input, end })
    }
}

#[async_trait(?Send)]
impl Broker for CommandBroker {
    /// Now, so that the first jobs do not wait for the program to load.
    async fn prepare(&self) -> Result<()> {
        let mut program = self.program.lock().await;
        if program.is_none() {
            *program = Some(self.start()?);
        }
        Ok(())
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        let send = async |jobs: &[JobMessage]| {
            let mut lines = Vec::new();
            for job in jobs {
                // A message may be written over several lines.
                lines.extend(
                    self.sender.format.write(job)?.into_iter().map(|byte| if byte == b'\n' { b' ' } else { byte }),
                );
                lines.push(b'\n');
            }
            self.prepare().await?;
            let mut slot = self.program.lock().await;
            let program = slot.as_mut().context("queue.command is not running")?;
            let Err(error) = program.input.write_all(&lines).await else { return Ok(()) };
            let ended = tokio::time::timeout(PARTING, &mut program.end).await.ok().and_then(Result::ok);
            *slot = None;
            Err(Exit::Environment
                .because(ended.unwrap_or_else(|| format!("queue.command takes no more input: {error}"))))
        };
        self.sender.send(batch, LINES_AT_ONCE, send).await
    }

    async fn depth(&self) -> Result<Depth> {
        Ok(Depth { waiting: 0, taken: Taken::Unseen, is_current: true })
    }

    async fn worker_gone(&self, _worker: &WorkerId) -> Result<()> {
        Ok(())
    }

    async fn remove(&self) -> Result<Vec<String>> {
        if let Some(Program { input, end }) = self.program.lock().await.take() {
            drop(input);
            _ = tokio::time::timeout(PARTING, end).await;
        }
        Ok(Vec::new())
    }
}
