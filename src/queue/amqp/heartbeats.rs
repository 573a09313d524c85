//! Listens to workers' heartbeats.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_local};

use super::broadcast::{Audience, Broadcast, listen};
use super::broker::Link;
use crate::engine::model::{Span, Time, WorkerId};
use crate::queue::{WorkerState, message};
use crate::sys::clock;

/// After this much silence the roll is called again, which also finds out whether the broker blocks publishers.
const SILENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Heard {
    pub workers: BTreeMap<WorkerId, WorkerState>,
    /// A dead worker's last heartbeat may arrive after the news of its death.
    dead: BTreeSet<WorkerId>,
    /// How far each worker's clock is ahead, by its heartbeat that travelled fastest.
    pub clocks_ahead: BTreeMap<WorkerId, Span>,
    /// When the present connection began. Silence before it is not the workers'.
    pub listening_since: Time,
}

impl Heard {
    pub fn bury(&mut self, worker: &WorkerId) {
        self.workers.remove(worker);
        self.dead.insert(worker.clone());
    }

    fn hear(&mut self, broadcast: Option<Broadcast>) {
        match broadcast {
            Some(Broadcast::Beat(beat)) if !self.dead.contains(&beat.worker) => {
                let heard = clock::now();
                let ahead = self.clocks_ahead.entry(beat.worker.clone()).or_insert(beat.sent - heard);
                *ahead = (beat.sent - heard).max(*ahead);
                self.workers.insert(beat.worker.clone(), WorkerState { beat, heard });
            }
            Some(Broadcast::Left { worker }) => self.bury(&worker),
            _ => {}
        }
    }
}

pub struct Heartbeats {
    /// For calling the roll.
    outlet: Arc<Link>,
    pub heard: Rc<RefCell<Heard>>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

impl Heartbeats {
    pub fn new(outlet: Arc<Link>) -> Self {
        Self { outlet, heard: Rc::default(), listener: Mutex::default() }
    }

    pub async fn ensure_listening(&self) -> Result<()> {
        let mut listener = self.listener.lock().await;
        if listener.as_ref().is_some_and(|task| !task.is_finished()) {
            return Ok(());
        }
        let (heard, outlet, broker) = (self.heard.clone(), self.outlet.clone(), &self.outlet.broker);
        let link = Link::new(broker);
        let mut broadcasts = broker.promptly(listen(&link.channel().await?, broker, Audience::Watchers)).await?;
        heard.borrow_mut().listening_since = clock::now();
        *listener = Some(spawn_local(async move {
            let mut call = spawn_local(call_the_roll(outlet.clone()));
            loop {
                match tokio::time::timeout(SILENCE, broadcasts.next()).await {
                    Ok(Some(Ok(delivery))) => heard.borrow_mut().hear(message::decode(&delivery.data)),
                    Ok(_) => return drop(link),
                    Err(_) if call.is_finished() => call = spawn_local(call_the_roll(outlet.clone())),
                    Err(_) => {}
                }
            }
        }));
        Ok(())
    }
}

/// Workers beat of their own accord too, so a call that fails only costs a little time.
async fn call_the_roll(outlet: Arc<Link>) -> Result<()> {
    Broadcast::RollCall {}.send(&outlet.channel().await?, &outlet.broker).await
}
