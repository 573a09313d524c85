//! Slurm and Torque as queues. The batch system runs the jobs, and polls of it become the run's events.

mod agent;
mod broker;
mod cancel;
mod cluster;
mod collector;
mod evidence;
mod keeper;
mod kind;
pub mod labels;
mod logged_jobs;
mod node_owners;
mod poll;
mod script;
mod slurm;
mod submit;
mod submit_log;
mod system;
mod torque;
mod torque_logs;

use std::rc::Rc;

pub use self::agent::NodeAgent;
use self::broker::HpcBroker;
use self::cluster::Cluster;
pub use self::cluster::{NodeSupply, Settings};
use self::evidence::HpcEvidence;
pub use self::keeper::keep_node;
pub use self::kind::Kind;
use self::poll::Poller;
pub use self::torque_logs::{LogCopy, fetch_torque_logs};
use crate::store::Recorder;

/// The two share their polls, so that the batch system is asked once for both.
pub fn open(settings: Settings, recorder: Rc<Recorder>) -> (HpcBroker, HpcEvidence) {
    let (cluster, poller) = (Rc::new(Cluster::new(settings, recorder)), Rc::<Poller>::default());
    (HpcBroker::new(cluster.clone(), poller.clone()), HpcEvidence::new(cluster, poller))
}
