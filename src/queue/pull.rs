//! epumgmt's own worker on a queue that is asked for each job, and holds it for as long as the worker renews it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::task::{JoinHandle, JoinSet, spawn_local};

use super::consumer::{Arrival, Consumer};
use super::message::JobMessage;
use super::retry::persist;
use crate::engine::model::{Span, Time};
use crate::evidence::Heartbeat;
use crate::sys::clock;

/// A message that has been taken.
#[derive(Clone)]
pub struct Pulled {
    /// What the queue knows this delivery by.
    pub receipt: Vec<u8>,
    pub body: Vec<u8>,
}

#[async_trait(?Send)]
pub trait Source {
    /// Waits about a second for a message.
    async fn take(&self) -> Result<Option<Pulled>>;

    async fn finish(&self, message: &Pulled) -> Result<()>;

    /// The worker lives, and holds these.
    async fn renew(&self, held: &[Pulled]) -> Result<()>;

    async fn give_back(&self, held: &[Pulled]) -> Result<()>;
}

struct Shared {
    source: Box<dyn Source>,
    /// By ticket.
    held: RefCell<BTreeMap<u64, Pulled>>,
    /// Closed once no more jobs are wanted.
    free_slots: Semaphore,
    renewed: Cell<Time>,
}

pub struct PullConsumer {
    shared: Rc<Shared>,
    arrivals: Mutex<mpsc::UnboundedReceiver<Arrival>>,
    /// Keeps `arrivals` open.
    _outlet: mpsc::UnboundedSender<Arrival>,
    taker: Cell<Option<JoinHandle<()>>>,
    lease: Span,
    /// Requests go on beside the worker, which a queue that hangs must not keep from its jobs.
    finishes: RefCell<JoinSet<()>>,
    renewal: RefCell<Option<JoinHandle<()>>>,
}

impl PullConsumer {
    pub async fn open(source: impl Source + 'static, run: String, slots: u32, lease: Span) -> Result<Self> {
        source.renew(&[]).await?;
        let free_slots = Semaphore::new(slots as usize);
        let shared = Rc::new(Shared {
            source: Box::new(source),
            held: RefCell::default(),
            free_slots,
            renewed: Cell::new(clock::now()),
        });
        let (outlet, arrivals) = mpsc::unbounded_channel();
        let taker = Cell::new(Some(spawn_local(take_jobs(shared.clone(), run, outlet.clone()))));
        Ok(Self {
            shared,
            arrivals: Mutex::new(arrivals),
            _outlet: outlet,
            taker,
            lease,
            finishes: RefCell::default(),
            renewal: RefCell::default(),
        })
    }

    fn held(&self) -> Vec<Pulled> {
        self.shared.held.borrow().values().cloned().collect()
    }
}

async fn take_jobs(shared: Rc<Shared>, run: String, outlet: mpsc::UnboundedSender<Arrival>) {
    let tell = |text: String| _ = outlet.send(Arrival::Notice(text));
    for ticket in 0.. {
        let Ok(slot) = shared.free_slots.acquire().await else { return };
        let take = || async { if shared.free_slots.is_closed() { Ok(None) } else { shared.source.take().await } };
        let Some(pulled) = persist(take, |error| tell(format!("a worker cannot reach its queue: {error:#}"))).await
        else {
            continue;
        };
        if shared.free_slots.is_closed() && shared.source.give_back(std::slice::from_ref(&pulled)).await.is_ok() {
            return;
        }
        let job = JobMessage::read(&pulled.body).ok().flatten().filter(|job| job.run == run);
        shared.held.borrow_mut().insert(ticket, pulled);
        match job {
            Some(message) => {
                slot.forget();
                _ = outlet.send(Arrival::Job { ticket, message });
            }
            None => tell("the queue held a message that is not this run's; it is put back when its worker ends".into()),
        }
    }
}

#[async_trait(?Send)]
impl Consumer for PullConsumer {
    async fn next(&self) -> Result<Arrival> {
        self.arrivals.lock().await.recv().await.context("the queue's reader has ended")
    }

    async fn finish(&self, ticket: u64) -> Result<()> {
        let Some(message) = self.shared.held.borrow_mut().remove(&ticket) else { return Ok(()) };
        let (shared, mut finishes) = (self.shared.clone(), self.finishes.borrow_mut());
        while finishes.try_join_next().is_some() {}
        finishes.spawn_local(async move {
            persist(|| shared.source.finish(&message), |error| tracing::warn!("{error:#}")).await;
            shared.free_slots.add_permits(1);
        });
        Ok(())
    }

    async fn beat(&self, _beat: &Heartbeat, _routine: bool) -> Result<()> {
        let (shared, mut renewal) = (self.shared.clone(), self.renewal.borrow_mut());
        if clock::now() - shared.renewed.get() > self.lease.times(0.1)
            && renewal.as_ref().is_none_or(JoinHandle::is_finished)
        {
            let held = self.held();
            *renewal = Some(spawn_local(async move {
                if shared.source.renew(&held).await.is_ok() {
                    shared.renewed.set(clock::now());
                }
            }));
        }
        Ok(())
    }

    async fn stop_taking(&self) -> Result<()> {
        self.shared.free_slots.close();
        Ok(())
    }

    async fn leave(&self) -> Result<()> {
        self.shared.free_slots.close();
        self.finishes.take().join_all().await;
        if let Some(renewal) = self.renewal.take() {
            renewal.await?;
        }
        if let Some(taker) = self.taker.take() {
            taker.await?;
        }
        self.shared.source.give_back(&self.held()).await
    }
}
