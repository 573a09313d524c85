//! What is wrong with the network for now. Each rule has its end, so none outlasts a driver that dies.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::engine::model::{Span, Time, WorkerId};
use crate::store::document;
use crate::sys::clock;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub rules: Vec<Rule>,
}

/// In real time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    /// The replay and the step that made it.
    pub origin: (u32, u32),
    pub trouble: Trouble,
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trouble {
    Cut(Vec<WorkerId>),
    Slow(Vec<WorkerId>, Span),
    BrokerDown,
    /// Only the controller heeds this one.
    MetricsDown,
}

impl Rules {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(document::read(path)?.unwrap_or_default())
    }

    fn in_force(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.until > clock::now())
    }

    fn end_of(&self, is_meant: impl Fn(&Trouble) -> bool) -> Option<Time> {
        self.in_force().filter(|rule| is_meant(&rule.trouble)).map(|rule| rule.until).max()
    }

    pub fn broker_down_until(&self) -> Option<Time> {
        self.end_of(|trouble| *trouble == Trouble::BrokerDown)
    }

    pub fn blind_the_scaler(&self) -> bool {
        self.end_of(|trouble| matches!(trouble, Trouble::BrokerDown | Trouble::MetricsDown)).is_some()
    }

    pub(super) fn cut_until(&self, worker: &WorkerId) -> Option<Time> {
        self.end_of(|trouble| matches!(trouble, Trouble::Cut(workers) if workers.contains(worker)))
    }

    pub(super) fn delay(&self, worker: &WorkerId) -> Span {
        let delay = |rule: &Rule| match &rule.trouble {
            Trouble::Slow(workers, delay) if workers.contains(worker) => Some(*delay),
            _ => None,
        };
        self.in_force().filter_map(delay).max().unwrap_or_default()
    }
}

/// Returns once `end_of` finds no rule in force.
pub(super) async fn wait_out(rules: &mut watch::Receiver<Rules>, end_of: impl Fn(&Rules) -> Option<Time>) {
    loop {
        let Some(end) = end_of(&rules.borrow_and_update()) else { return };
        tokio::select! {
            () = clock::sleep_until(end) => {}
            Ok(()) = rules.changed() => {}
        }
    }
}

pub(super) async fn broker_goes_down(mut rules: watch::Receiver<Rules>) {
    // The sender lives as long as the proxy.
    _ = rules.wait_for(|rules| rules.broker_down_until().is_some()).await;
}
