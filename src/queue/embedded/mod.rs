//! A queue that needs no server, for workers on this machine.

mod database;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rustix::fs::{CWD, Mode, mkfifoat};
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use self::database::{Database, bell};
use super::broker::{Batch, Broker, Depth};
use super::consumer::{Arrival, Consumer};
use crate::engine::model::{Span, WorkerId};
use crate::evidence::{Ends, Evidence, Heartbeat, Proves, Roll};

/// Both the broker and the evidence, as one file holds the jobs and the heartbeats.
#[derive(Clone)]
pub struct EmbeddedQueue {
    dir: PathBuf,
    lease: Span,
    /// The lock is fair, which keeps batches in order.
    database: Arc<Mutex<Option<Database>>>,
}

impl EmbeddedQueue {
    pub fn new(dir: PathBuf, lease: Span) -> Self {
        Self { dir, lease, database: Arc::default() }
    }

    /// On another thread, so that a long submit delays no other step.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (mut opened, dir) = (self.database.clone().lock_owned().await, self.dir.clone());
        spawn_blocking(move || match &mut *opened {
            Some(database) => work(database),
            none => work(none.insert(Database::open(&dir)?)),
        })
        .await?
    }
}

#[async_trait(?Send)]
impl Broker for EmbeddedQueue {
    async fn prepare(&self) -> Result<()> {
        Database::create(&self.dir).context("cannot make the embedded queue")
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        let (step, first, count) = (batch.step, batch.first.clone(), batch.count);
        self.with(move |database| database.submit(step, &first, count)).await
    }

    async fn depth(&self) -> Result<Depth> {
        self.with(|database| database.depth()).await
    }

    async fn worker_gone(&self, worker: &WorkerId) -> Result<()> {
        let worker = worker.clone();
        self.with(move |database| database.release(&worker)).await
    }

    async fn hold_still(&self) -> Result<Box<dyn Any>> {
        let dir = self.dir.clone();
        Ok(Box::new(spawn_blocking(move || Database::open(&dir)?.locked()).await??))
    }

    async fn remove(&self) -> Result<Vec<String>> {
        match std::fs::remove_dir_all(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            other => other.map(|()| Vec::new()).context("cannot remove the embedded queue"),
        }
    }
}

#[async_trait(?Send)]
impl Evidence for EmbeddedQueue {
    fn proves(&self) -> Result<Proves> {
        Ok(Proves { ends: Ends::All, death_after: Some(self.lease) })
    }

    async fn roll(&self, _consumers: u32) -> Result<Roll> {
        self.with(|database| database.roll()).await
    }

    /// The workers write their logs in the run's folder themselves.
    async fn collect(&self, _thorough: bool) -> Result<()> {
        Ok(())
    }
}

pub struct EmbeddedConsumer {
    database: RefCell<Database>,
    worker: WorkerId,
    lease: Span,
    /// Zero while draining.
    slots: Cell<u32>,
    last_ticket: Cell<u64>,
    bell: pipe::Receiver,
    /// Held so that the bell never reads as closed.
    _ringer: pipe::Sender,
}

impl EmbeddedConsumer {
    pub fn open(dir: &Path, lease: Span, worker: &WorkerId, slots: u32) -> Result<Self> {
        let (database, path) = (RefCell::new(Database::open(dir)?), bell(dir, worker.as_str()));
        mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR).with_context(|| format!("cannot make {}", path.display()))?;
        let bell = pipe::OpenOptions::new().open_receiver(&path)?;
        let _ringer = pipe::OpenOptions::new().open_sender(&path)?;
        let (worker, slots) = (worker.clone(), Cell::new(slots));
        Ok(Self { database, worker, lease, slots, last_ticket: Cell::new(0), bell, _ringer })
    }
}

#[async_trait(?Send)]
impl Consumer for EmbeddedConsumer {
    async fn next(&self) -> Result<Arrival> {
        loop {
            let delivery = self.database.borrow().next_delivery(&self.worker, self.last_ticket.get())?;
            if let Some((ticket, message)) = delivery {
                self.last_ticket.set(ticket);
                return Ok(Arrival::Job { ticket, message });
            }
            self.bell.readable().await?;
            _ = self.bell.try_read(&mut [0; 256]);
        }
    }

    async fn finish(&self, ticket: u64) -> Result<()> {
        self.database.borrow_mut().finish(&self.worker, ticket)
    }

    /// The queue knows each worker's load without being told.
    async fn beat(&self, beat: &Heartbeat, routine: bool) -> Result<()> {
        if routine {
            self.database.borrow_mut().beat(beat, self.slots.get(), self.lease)?;
        }
        Ok(())
    }

    /// Takes effect with the heartbeat that follows.
    async fn stop_taking(&self) -> Result<()> {
        self.slots.set(0);
        Ok(())
    }

    async fn leave(&self) -> Result<()> {
        self.database.borrow_mut().release(&self.worker)
    }
}
