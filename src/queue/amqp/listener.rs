//! Listens to workers' heartbeats.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_local};

use super::broadcast::{Audience, Broadcast, listen};
use super::endpoint::Link;
use crate::evidence::Heartbeats;
use crate::queue::message;
use crate::store::Recorder;
use crate::sys::clock;

/// After this much silence the roll is called again, which also finds out whether the broker blocks publishers.
const SILENCE: Duration = Duration::from_secs(3);

pub struct Listener {
    /// For calling the roll.
    outlet: Arc<Link>,
    pub heard: Rc<RefCell<Heartbeats>>,
    recorder: Rc<Recorder>,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Listener {
    pub fn new(outlet: Arc<Link>, heard: Heartbeats, recorder: Rc<Recorder>) -> Self {
        Self { outlet, heard: Rc::new(RefCell::new(heard)), recorder, task: Mutex::default() }
    }

    pub async fn ensure_listening(&self) -> Result<()> {
        let mut listener = self.task.lock().await;
        if listener.as_ref().is_some_and(|task| !task.is_finished()) {
            return Ok(());
        }
        let (heard, outlet, broker) = (self.heard.clone(), self.outlet.clone(), &self.outlet.broker);
        let link = Link::new(broker);
        let mut broadcasts = broker.promptly(listen(&link.channel().await?, broker, Audience::Watchers)).await?;
        heard.borrow_mut().connected(clock::now());
        let mut untold = Some(self.recorder.clone());
        *listener = Some(spawn_local(async move {
            let mut call = spawn_local(call_the_roll(outlet.clone()));
            loop {
                match tokio::time::timeout(SILENCE, broadcasts.next()).await {
                    Ok(Some(Ok(delivery))) => match message::decode(&delivery.data, "a worker's heartbeat") {
                        Ok(Some(Broadcast::Beat(beat))) => heard.borrow_mut().hear(beat, clock::now()),
                        Ok(Some(Broadcast::Left { worker })) => heard.borrow_mut().bury(&worker),
                        Ok(_) => {}
                        // A disk that is full shows in the next record.
                        Err(later) => _ = untold.take().map(|recorder| recorder.notice(&later.to_string())),
                    },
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
