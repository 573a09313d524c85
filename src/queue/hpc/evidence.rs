//! Polls of a batch system, and its history, as evidence.

use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::Mutex;

use super::cluster::Cluster;
use super::collector::Collector;
use super::node_owners;
use super::poll::Poller;
use crate::evidence::{Ends, Evidence, Proves, Roll};

pub struct HpcEvidence {
    cluster: Rc<Cluster>,
    poller: Rc<Poller>,
    collector: Mutex<Collector>,
}

impl HpcEvidence {
    pub(super) fn new(cluster: Rc<Cluster>, poller: Rc<Poller>) -> Self {
        Self { collector: Mutex::new(Collector::new(&cluster)), cluster, poller }
    }
}

#[async_trait(?Send)]
impl Evidence for HpcEvidence {
    /// A node has no process of ours, and so no heartbeat that could fall silent.
    fn proves(&self) -> Result<Proves> {
        let ends = match self.cluster.known_site()? {
            Some(site) if site.has_history => Ends::All,
            _ => Ends::WhileListed { system: self.cluster.name() },
        };
        Ok(Proves { ends, death_after: None })
    }

    async fn roll(&self, _consumers: u32) -> Result<Roll> {
        let cluster = &self.cluster;
        if !cluster.is_elastic() {
            self.collect(false).await?;
        }
        let poll = self.poller.poll(cluster).await?;
        let mut collector = self.collector.lock().await;
        let workers = if cluster.is_elastic() {
            node_owners::own_workers(cluster, &poll)
        } else {
            collector.catch_up(cluster)?;
            node_owners::site_workers(cluster, &collector.logged, &poll)
        };
        let running = workers.iter().map(|worker| u64::from(worker.beat.busy)).sum();
        let complete = !collector.is_searching && collector.done > Some(cluster.last_submit.get());
        Ok(Roll { workers, running, complete, is_early: false })
    }

    async fn collect(&self, thorough: bool) -> Result<()> {
        if thorough {
            if self.cluster.known_site()?.is_none() {
                return Ok(());
            }
            self.poller.invalidate();
        }
        let poll = self.poller.poll(&self.cluster).await?;
        let mut collector = self.collector.lock().await;
        if collector.done == Some(poll.asked) && !thorough {
            return Ok(());
        }
        collector.collect(&self.cluster, &poll, thorough).await
    }
}
