//! Listens to workers' heartbeats.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use futures_util::StreamExt;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_local};

use super::broadcast::{Audience, Broadcast, listen};
use super::broker::{Broker, Link};
use crate::clock;
use crate::model::{NodeId, Span, Time};
use crate::queue::{WorkerState, message};

#[derive(Default)]
pub struct Heard {
    pub workers: BTreeMap<NodeId, WorkerState>,
    /// A dead worker's last heartbeat may arrive after the news of its death.
    dead: BTreeSet<NodeId>,
    /// How far each worker's clock is ahead, by its heartbeat that travelled fastest.
    pub clocks_ahead: BTreeMap<NodeId, Span>,
    /// When the present connection began. Silence before it is not the workers'.
    pub listening_since: Time,
}

impl Heard {
    pub fn bury(&mut self, node: &NodeId) {
        self.workers.remove(node);
        self.dead.insert(node.clone());
    }

    fn hear(&mut self, broadcast: Broadcast) {
        match broadcast {
            Broadcast::Beat(beat) if !self.dead.contains(&beat.node) => {
                let heard = clock::now();
                let ahead = self.clocks_ahead.entry(beat.node.clone()).or_insert(beat.sent - heard);
                *ahead = (beat.sent - heard).max(*ahead);
                self.workers.insert(beat.node.clone(), WorkerState { beat, heard });
            }
            Broadcast::Left { node } => self.bury(&node),
            _ => {}
        }
    }
}

pub struct Roster {
    broker: Broker,
    pub heard: Rc<RefCell<Heard>>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

impl Roster {
    pub fn new(broker: &Broker) -> Self {
        Self { broker: broker.clone(), heard: Rc::default(), listener: Mutex::default() }
    }

    pub async fn ensure_listening(&self) -> Result<()> {
        let mut listener = self.listener.lock().await;
        if listener.as_ref().is_some_and(|task| !task.is_finished()) {
            return Ok(());
        }
        let (link, heard, broker) = (Link::new(&self.broker), self.heard.clone(), self.broker.clone());
        let mut broadcasts = listen(&link.channel().await?, &broker, Audience::Watchers).await?;
        heard.borrow_mut().listening_since = clock::now();
        *listener = Some(spawn_local(async move {
            while let Some(Ok(delivery)) = broadcasts.next().await {
                message::decode(&delivery.data).into_iter().for_each(|broadcast| heard.borrow_mut().hear(broadcast));
            }
            drop(link);
        }));
        // Workers beat of their own accord too, so a roll call that fails only costs a little time.
        spawn_local(async move {
            let link = Link::new(&broker);
            Broadcast::RollCall {}.send(&link.channel().await?, &broker).await
        });
        Ok(())
    }
}
