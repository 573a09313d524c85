//! Slurm and Torque as queues.

mod keeper;

use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

pub use self::keeper::keep_node;
use super::{Intake, Queue};
use crate::live_run::LiveRun;
use crate::model::NodeId;

pub fn open(_run: &Rc<LiveRun>) -> Result<Rc<dyn Queue>> {
    bail!("this build has no batch queues")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeAgent {}

impl NodeAgent {
    pub async fn join(&self, _node: &NodeId, _slots: u32, _dir: Option<&Path>) -> Result<Box<dyn Intake>> {
        bail!("this build has no batch queues")
    }
}
