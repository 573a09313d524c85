//! The flags of `schedule` that describe a shared cluster.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::cluster_file::ClusterFile;
use crate::engine::sched::sharing::guarantees::Strategy;
use crate::engine::sched::sharing::{Hold, Setup};

#[derive(Args)]
pub struct ClusterFlags {
    /// A YAML file of nodes, and of users' weights and guarantees [default: every task takes a whole node]
    #[arg(long, value_name = "FILE", conflicts_with = "nodes")]
    pub cluster: Option<PathBuf>,
    /// Who goes next under pools [default: the cluster file's, or classic]
    #[arg(long, ignore_case = true)]
    pub strategy: Option<Strategy>,
    /// When drf keeps free nodes for a job that does not fit yet [default: the cluster file's, or within-share]
    #[arg(long, value_name = "WHEN", ignore_case = true)]
    pub hold: Option<Hold>,
}

impl ClusterFlags {
    pub fn read(&self) -> Result<Option<ClusterFile>> {
        self.cluster.as_deref().map(ClusterFile::read).transpose()
    }

    pub fn applied_to(&self, setup: Setup) -> Setup {
        Setup { strategy: self.strategy.unwrap_or(setup.strategy), hold: self.hold.unwrap_or(setup.hold), ..setup }
    }
}
