//! `keep-worker`, `keep-job` and `node-keeper`: the parents that hold on to all that a worker, a job's command or a
//! batch node's daemon starts.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::engine::model::{Span, WorkerId};
use crate::live::worker::{Identity, Settings, keep_job, keep_worker};
use crate::queue::hpc::keep_node;
use crate::store::document;
use crate::sys::detached::own_command;

#[derive(Args)]
pub struct KeepWorker {
    settings: PathBuf,
    dir: PathBuf,
    node: String,
    #[arg(long, default_value = "0")]
    boot: Span,
}

impl KeepWorker {
    pub async fn run(self) -> Result<()> {
        let settings: Settings =
            document::read(&self.settings)?.with_context(|| format!("{} is missing", self.settings.display()))?;
        let mut worker = own_command()?.into_std();
        worker.arg("worker").arg("--settings").arg(&self.settings).arg("--dir").arg(&self.dir);
        worker.args(["--node", &self.node, "--boot", &self.boot.to_string()]);
        let identity = Identity { worker: WorkerId::new(&*self.node), name: self.node, dir: None, boot: self.boot };
        keep_worker(worker, &settings, &identity, &self.dir).await
    }
}

#[derive(Args)]
pub struct KeepJob {
    #[arg(requires = "file")]
    folder: Option<PathBuf>,
    file: Option<PathBuf>,
}

impl KeepJob {
    pub async fn run(self) -> Result<()> {
        keep_job(self.folder.as_deref().zip(self.file.as_deref())).await
    }
}

#[derive(Args)]
pub struct KeepNode {
    /// The worker's process group
    group: i32,
    daemon: String,
    node: String,
}

impl KeepNode {
    pub fn run(self) -> Result<()> {
        keep_node(self.group, &self.daemon, &self.node)
    }
}
