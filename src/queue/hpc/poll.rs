//! Asks the batch system about all jobs and nodes at once, and no more often than the plan allows.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use tokio::sync::Mutex;

use super::cluster::Cluster;
use super::system::{Node, Sighting};
use crate::engine::model::{Span, Time};
use crate::sys::clock;
use crate::sys::exit::Exit;

/// For this many periods, the last answer stands in for a poll that failed.
const GRACE: f64 = 5.0;

pub struct Poll {
    pub asked: Time,
    pub jobs: Vec<Sighting>,
    pub nodes: Vec<Node>,
}

#[derive(Default)]
struct Latest {
    /// When the last try began and ended.
    tried: Option<(Time, Time)>,
    answer: Option<Rc<Poll>>,
    failure: Option<String>,
}

#[derive(Default)]
pub struct Poller {
    latest: Mutex<Latest>,
    /// Polls from before this are out of date.
    changed: Cell<Time>,
}

impl Poller {
    pub fn invalidate(&self) {
        self.changed.set(clock::now());
    }

    pub async fn poll(&self, cluster: &Cluster) -> Result<Rc<Poll>> {
        let (mut latest, period) = (self.latest.lock().await, cluster.poll_period());
        let is_current = |(began, ended): (Time, Time)| {
            began > self.changed.get() && (Span::ZERO..period).contains(&(clock::now() - ended))
        };
        if !latest.tried.is_some_and(is_current) {
            let asked = clock::now();
            match ask(cluster, asked, latest.answer.as_deref()).await {
                Ok(poll) => (latest.answer, latest.failure) = (Some(Rc::new(poll)), None),
                Err(error) => {
                    let failure = format!("cannot ask {}: {error:#}", cluster.name());
                    if latest.failure.is_none() {
                        cluster.recorder.notice(&failure)?;
                    }
                    latest.failure = Some(failure);
                }
            }
            latest.tried = Some((asked, clock::now()));
        }
        let stands_in =
            |poll: &Rc<Poll>| poll.asked > self.changed.get() && clock::now() - poll.asked < period.times(GRACE);
        let answer = latest.answer.clone().filter(|poll| latest.failure.is_none() || stands_in(poll));
        answer.ok_or_else(|| Exit::Environment.because(latest.failure.as_deref().unwrap_or_default()))
    }
}

async fn ask(cluster: &Cluster, asked: Time, before: Option<&Poll>) -> Result<Poll> {
    // In this order, the node of every running job is listed.
    let jobs = cluster.jobs().await?;
    let nodes = match cluster.system.nodes().await {
        // A site may keep its nodes from its users.
        Err(error) if !cluster.is_elastic() => {
            tracing::debug!("{error:#}");
            before.map(|poll| poll.nodes.clone()).unwrap_or_default()
        }
        nodes => nodes?,
    };
    Ok(Poll { asked, jobs, nodes })
}
