//! `node-keeper`, which a worker starts to run its batch node's daemon.

use anyhow::Result;
use clap::Args;

#[derive(Args)]
pub struct Options {
    /// The worker's process group
    group: i32,
    daemon: String,
    node: String,
}

impl Options {
    pub fn run(self) -> Result<()> {
        crate::queue::hpc::keep_node(self.group, &self.daemon, &self.node)
    }
}
