//! Our workers' events and heartbeats, as they come through an AMQP broker.

use std::cell::Cell;
use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::Mutex;

use super::collector::Collector;
use super::endpoint::Link;
use super::listener::Listener;
use super::tenant::Tenant;
use super::topology;
use crate::engine::model::{Span, WorkerId};
use crate::evidence::{Ends, Evidence, Heartbeats, Listening, Proves, Roll};
use crate::sys::clock;

pub struct AmqpEvidence {
    run: Rc<Tenant>,
    silence: Span,
    listener: Listener,
    collector: Mutex<Collector>,
    alarm_is_noted: Cell<bool>,
}

impl AmqpEvidence {
    pub fn new(run: Rc<Tenant>, listening: Listening) -> Self {
        Self {
            silence: listening.silence,
            listener: Listener::new(run.publisher.link.clone(), Heartbeats::new(listening), run.recorder.clone()),
            collector: Mutex::new(Collector::new(&run, listening.goes_by_name)),
            alarm_is_noted: Cell::new(false),
            run,
        }
    }

    fn note_alarm(&self) -> Result<()> {
        let is_blocked = self.run.publisher.link.is_blocked();
        if !self.alarm_is_noted.replace(is_blocked) && is_blocked {
            self.run.recorder.notice(
                "the broker is short of memory or disk and blocks publishers; jobs, events and heartbeats wait until \
                 its alarm clears",
            )?;
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Evidence for AmqpEvidence {
    fn proves(&self) -> Result<Proves> {
        Ok(Proves { ends: Ends::All, death_after: Some(self.silence) })
    }

    async fn prepare(&self) -> Result<()> {
        self.listener.ensure_listening().await
    }

    async fn roll(&self, consumers: u32) -> Result<Roll> {
        self.listener.ensure_listening().await?;
        let (now, mut heard) = (clock::now(), self.listener.heard.borrow_mut());
        if self.run.publisher.link.is_blocked() {
            heard.blocked(now);
        }
        Ok(heard.roll(consumers, now))
    }

    async fn collect(&self, thorough: bool) -> Result<()> {
        let mut collector = self.collector.lock().await;
        // The events in the queue may be another run's.
        let is_sure = collector.is_subscribed() && clock::now() < self.run.settings.expires && !self.run.has_ended();
        if !is_sure && !topology::is_tenant(&self.run, &*self.run.desk.lock().await).await? {
            collector.close().await;
            return Ok(());
        }
        self.note_alarm()?;
        self.listener.heard.borrow_mut().store_clock_offsets(&self.run.recorder.folder)?;
        collector.collect(&self.run, thorough).await
    }

    async fn prove_collected(&self) -> Result<()> {
        let endpoint = &self.run.settings.endpoint;
        Link::prove_empty(endpoint, &endpoint.events_queue()).await
    }

    fn forget(&self, worker: &WorkerId) {
        self.listener.heard.borrow_mut().bury(worker);
    }

    async fn close(&self) {
        self.collector.lock().await.close().await;
    }
}
