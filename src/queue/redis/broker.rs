//! The queue of jobs on Redis.

use std::cell::Cell;

use anyhow::Result;
use async_trait::async_trait;
use redis::{cmd, pipe};

use super::link::Link;
use super::{Place, bindings, celery, list, stream, worker};
use crate::engine::model::wording::printable;
use crate::engine::model::{JobKey, Span, Time, WorkerId};
use crate::plan::brokers::RedisKind;
use crate::queue::broker::{Batch, Broker, Depth, Taken};
use crate::queue::message::{JobMessage, MessageFormat};
use crate::queue::sender::{Admission, Sender};
use crate::sys::clock;
use crate::sys::exit::Exit;
use crate::sys::identity::host_name;

const JOBS_AT_ONCE: usize = 1000;
/// Counting Celery's unacknowledged messages reads those of every queue, so it is not done more often.
const RECOUNT: Span = Span::millis(250);

#[derive(Clone, Copy)]
pub struct Consumers {
    /// Whoever writes their messages.
    pub are_celery: bool,
    /// Whether teardown ends them.
    pub are_the_runs: bool,
}

pub struct RedisBroker {
    place: Place,
    link: Link,
    sender: Sender,
    consumers: Consumers,
    owner: String,
    expires: Time,
    unacknowledged: Cell<(Time, u64)>,
}

impl RedisBroker {
    /// From `expires` on, another run may take the queue over.
    pub fn new(place: Place, sender: Sender, consumers: Consumers, owner: String, expires: Time) -> Self {
        let link = Link::new(&place.url);
        Self { place, link, sender, consumers, owner, expires, unacknowledged: Cell::default() }
    }

    fn has_own_workers(&self) -> bool {
        matches!(self.sender.format, MessageFormat::Epumgmt)
    }

    fn lists(&self) -> Vec<String> {
        if self.consumers.are_celery { celery::lists(&self.place.name) } else { vec![self.place.name.clone()] }
    }

    fn is_ours(&self, holder: &str) -> bool {
        holder.starts_with(&format!("{} ", self.sender.run()))
    }

    /// One run at a time on a queue.
    async fn claim(&self) -> Result<()> {
        let (key, name) = (self.place.own_key("claim"), self.sender.recorder.folder.name());
        let signature = format!("{} run `{name}` of {} on {}", self.sender.run(), self.owner, host_name());
        let left = (self.expires - clock::now()).duration().as_millis().max(1) as u64;
        let mut take = pipe();
        take.atomic().cmd("SET").arg(&key).arg(signature).arg("NX").arg("PX").arg(left).ignore().get(&key);
        let (holder,): (String,) = self.link.ask_all(&take).await?;
        if self.is_ours(&holder) {
            return Ok(());
        }
        Err(Exit::Environment.because(format!(
            "{} is in use by {}; end that run with killrun, or choose another queue.name. If the run's folder is gone, \
             delete the key `{key}`",
            self.place.in_words(),
            printable(holder.split_once(' ').map_or("another run", |(_, words)| words))
        )))
    }

    async fn messages(&self) -> Result<u64> {
        if self.place.kind == RedisKind::Stream {
            return stream::messages(&self.link, &self.place).await;
        }
        let in_hand = match self.consumers.are_celery {
            true => celery::count_unacknowledged(&self.link, &celery::routed_to(&self.place.name)).await?,
            false => 0,
        };
        Ok(in_hand + list::length(&self.link, &self.lists()).await?)
    }

    async fn taken_from_list(&self) -> Result<Taken> {
        if self.has_own_workers() {
            return Ok(Taken::Jobs(
                list::length(&self.link, &worker::taken_lists(&self.link, &self.place).await?).await?,
            ));
        }
        if self.consumers.are_celery && clock::now() - self.unacknowledged.get().0 > RECOUNT {
            let count = celery::count_unacknowledged(&self.link, &JobKey::prefix(self.sender.run())).await?;
            self.unacknowledged.set((clock::now(), count));
        }
        Ok(Taken::Unacknowledged(self.unacknowledged.get().1))
    }
}

#[async_trait(?Send)]
impl Broker for RedisBroker {
    async fn prepare(&self) -> Result<()> {
        let found: String = self.link.ask(cmd("TYPE").arg(&self.place.name)).await?;
        if self.sender.admission()?.is_some_and(|admission| admission.is_complete) {
            return self.claim().await;
        }
        let wanted: &str = self.place.kind.into();
        if found != "none" && found != wanted {
            let queue = self.place.in_words();
            return Err(Exit::Environment.because(format!("{queue} is a {found}, but queue.kind is {wanted}")));
        }
        let mut admission = Admission { makes_queue: found == "none", ..Admission::default() };
        if self.consumers.are_celery {
            admission.makes_queue &= !bindings::has_queue(&self.link, &self.place.name).await?;
            admission.brings_celery = !bindings::has_workers(&self.link).await?;
        }
        self.sender.admit(admission)?;
        self.claim().await?;
        self.sender.refuse_messages(&self.place.in_words(), self.messages().await?)?;
        self.sender.admit(Admission { is_complete: true, ..admission })?;
        stream::make_group(&self.link, &self.place).await
    }

    async fn submit(&self, batch: &Batch) -> Result<()> {
        let (Place { name, kind, field, .. }, format) = (&self.place, &self.sender.format);
        let send = async |jobs: &[JobMessage]| {
            let mut commands = pipe();
            if *kind == RedisKind::List {
                let texts: Result<Vec<Vec<u8>>> = jobs.iter().map(|job| format.write_whole(job, name)).collect();
                commands.lpush(name, texts?).ignore();
            } else {
                for job in jobs {
                    commands.cmd("XADD").arg(name).arg("*").arg(field).arg(format.write(job)?);
                    commands.arg(stream::MARK).arg(job.key()).ignore();
                }
            }
            self.link.ask_all(&commands).await
        };
        self.sender.send(batch, JOBS_AT_ONCE, send).await
    }

    async fn depth(&self) -> Result<Depth> {
        if self.has_own_workers() {
            worker::take_back_from_the_silent(&self.link, &self.place).await?;
        }
        let (waiting, taken) = match self.place.kind {
            RedisKind::List => (list::length(&self.link, &self.lists()).await?, self.taken_from_list().await?),
            RedisKind::Stream => match stream::backlog(&self.link, &self.place).await? {
                Some((waiting, pending)) => (waiting, Taken::Unacknowledged(pending)),
                None => (0, Taken::Unseen),
            },
        };
        Ok(Depth { waiting, taken, is_current: true })
    }

    async fn ping(&self) -> Result<()> {
        self.link.ask(&cmd("PING")).await
    }

    async fn worker_gone(&self, worker: &WorkerId) -> Result<()> {
        if !self.has_own_workers() || self.sender.recorder.folder.has_ended() {
            return Ok(());
        }
        worker::take_back(&self.link, &self.place, worker.as_str()).await
    }

    async fn remove(&self) -> Result<Vec<String>> {
        let Some(admission) = self.sender.admission()? else { return Ok(Vec::new()) };
        let (link, place, claim) = (&self.link, &self.place, self.place.own_key("claim"));
        let holder: Option<String> = link.ask(cmd("GET").arg(&claim)).await?;
        // A run that took the queue over found it empty, and the workers' keys are now its own.
        if holder.is_some_and(|holder| !self.is_ours(&holder)) {
            return Ok(Vec::new());
        }
        if admission.is_complete {
            if self.has_own_workers() {
                worker::dismiss_all(link, place).await?;
            }
            if place.kind == RedisKind::Stream {
                stream::clear(link, place, &JobKey::prefix(self.sender.run()), admission.makes_queue).await?;
            } else {
                let is_ours = self.sender.recognizer()?;
                // First, as a living worker may move them from there to the lists.
                if self.consumers.are_celery {
                    celery::forget_unacknowledged(link, &JobKey::prefix(self.sender.run())).await?;
                }
                for name in self.lists() {
                    list::clear(link, &name, &is_ours).await?;
                }
                if self.consumers.are_celery && self.consumers.are_the_runs {
                    let queue = (admission.makes_queue && !self.sender.is_shared).then_some(place.name.as_str());
                    bindings::forget(link, self.sender.run(), queue, admission.brings_celery).await?;
                }
            }
        }
        link.ask::<()>(cmd("DEL").arg(&claim)).await.map(|()| Vec::new())
    }
}
