//! The flags of `schedule` that describe a shared cluster.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::cluster_file::ClusterFile;
use crate::exit::{Exit, OrExit};
use crate::model::cluster::Cluster;
use crate::model::trace::Trace;
use crate::sched::sharing::Setup;
use crate::sched::sharing::pools::Strategy;

#[derive(Args)]
pub struct ClusterFlags {
    /// A YAML file of nodes, and of users' weights and guarantees [default: every task takes a whole node]
    #[arg(long, value_name = "FILE", conflicts_with = "nodes")]
    cluster: Option<PathBuf>,
    /// For `pools`: classic, score or fifo [default: the cluster file's, or classic]
    #[arg(long)]
    strategy: Option<Strategy>,
    /// For `drf`: let others have the free nodes while a user's next job does not fit yet
    #[arg(long)]
    no_hold: bool,
}

impl ClusterFlags {
    fn read(&self, trace: &Trace) -> Result<Option<Setup>> {
        let Some(path) = &self.cluster else { return Ok(None) };
        let file = ClusterFile::read(path)?;
        for user in Setup::users_of(trace) {
            file.admit(user)
                .map_err(|cause| file.error("users", format!("in the trace, {cause}")))
                .or_exit(Exit::Input)?;
        }
        Ok(Some(file.setup))
    }

    /// For `drf` and `pools`. `nodes` counts only without a cluster file.
    pub fn setup(&self, nodes: Option<u32>, trace: &Trace) -> Result<Setup> {
        let setup = match (self.read(trace)?, nodes) {
            (Some(setup), _) => setup,
            (None, Some(nodes @ 1..=Setup::MOST_NODES)) => Setup::of_whole_nodes(nodes),
            (None, Some(nodes)) => {
                let most = Setup::MOST_NODES;
                return Err(Exit::Usage.because(format!("drf and pools take 1 to {most} nodes, not {nodes}")));
            }
            (None, None) => {
                return Err(
                    Exit::Usage.because("the trace does not state the cluster's size; give --cluster or --nodes")
                );
            }
        };
        let hold_offers = setup.hold_offers && !self.no_hold;
        Ok(Setup { strategy: self.strategy.unwrap_or(setup.strategy), hold_offers, ..setup })
    }

    /// For the schedulers that hand out whole nodes: the size, and the entitlements to measure users against.
    pub fn described(&self, trace: &Trace) -> Result<Option<Cluster>> {
        Ok(self.read(trace)?.map(|setup| setup.describe(&Setup::users_of(trace))))
    }
}
