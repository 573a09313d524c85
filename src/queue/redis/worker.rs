//! epumgmt's own worker on Redis, and how its jobs come back when it dies or its lease runs out.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;

use anyhow::Result;
use async_trait::async_trait;
use redis::{cmd, pipe};

use super::link::Link;
use super::stream::Entry;
use super::{OWN_GROUP, Place};
use crate::engine::model::WorkerId;
use crate::plan::brokers::RedisKind;
use crate::queue::pull::{Pulled, Source};

/// From a worker's list to the head of the queue: the message given, or else all.
const BACK_TO_LIST: &str = "
    if ARGV[1] then
        if redis.call('LREM', KEYS[2], 1, ARGV[1]) > 0 then redis.call('RPUSH', KEYS[1], ARGV[1]) end
    else
        while redis.call('LMOVE', KEYS[2], KEYS[1], 'LEFT', 'RIGHT') do end
    end";
/// A group hands an entry out once, so a copy is added: of the pending entries within a range of ids.
const BACK_TO_STREAM: &str = "
    for _, pending in ipairs(redis.call('XPENDING', KEYS[1], ARGV[1], ARGV[3], ARGV[4], 100000, ARGV[2])) do
        for _, entry in ipairs(redis.call('XRANGE', KEYS[1], pending[1], pending[1])) do
            redis.call('XADD', KEYS[1], '*', unpack(entry[2]))
        end
        redis.call('XACK', KEYS[1], ARGV[1], pending[1])
    end";

fn group(place: &Place) -> &str {
    place.group.as_deref().unwrap_or(OWN_GROUP)
}

/// Without a `receipt`, all that the worker has.
async fn put_back(link: &Link, place: &Place, worker: &str, receipt: Option<&[u8]>) -> Result<()> {
    let mut script = cmd("EVAL");
    match place.kind {
        RedisKind::List => script.arg(BACK_TO_LIST).arg(2).arg(&place.name).arg(place.taken_key(worker)).arg(receipt),
        RedisKind::Stream => {
            let range = [receipt.unwrap_or(b"-"), receipt.unwrap_or(b"+")];
            script.arg(BACK_TO_STREAM).arg(1).arg(&place.name).arg(group(place)).arg(worker).arg(&range[..])
        }
    };
    link.ask(&script).await
}

async fn names(link: &Link, place: &Place) -> Result<Vec<String>> {
    link.ask(cmd("SMEMBERS").arg(place.workers_key())).await
}

pub(super) async fn taken_lists(link: &Link, place: &Place) -> Result<Vec<String>> {
    Ok(names(link, place).await?.iter().map(|worker| place.taken_key(worker)).collect())
}

/// The worker stays on the list until its lease ends, as a request of its may still be waiting for a job.
pub(super) async fn take_back(link: &Link, place: &Place, worker: &str) -> Result<()> {
    put_back(link, place, worker, None).await
}

pub(super) async fn take_back_from_the_silent(link: &Link, place: &Place) -> Result<()> {
    let (workers, mut questions) = (names(link, place).await?, pipe());
    workers.iter().for_each(|worker| _ = questions.exists(place.alive_key(worker)));
    let lives: Vec<bool> = if workers.is_empty() { Vec::new() } else { link.ask_all(&questions).await? };
    for (worker, _) in workers.iter().zip(lives).filter(|(_, lives)| !lives) {
        take_back(link, place, worker).await?;
        link.ask::<()>(cmd("SREM").arg(place.workers_key()).arg(worker)).await?;
    }
    Ok(())
}

pub(super) async fn dismiss_all(link: &Link, place: &Place) -> Result<()> {
    for worker in names(link, place).await? {
        take_back(link, place, &worker).await?;
        link.ask::<()>(cmd("DEL").arg(place.alive_key(&worker))).await?;
    }
    link.ask(cmd("DEL").arg(place.workers_key())).await
}

pub struct RedisSource {
    place: Place,
    worker: String,
    link: Link,
    /// A request that waits holds up all others on its connection.
    waiting_link: Link,
    /// The receipts of the jobs that have arrived and are not finished.
    in_hand: RefCell<Vec<Vec<u8>>>,
    /// Whether the last request for a job brought one.
    is_supplied: Cell<bool>,
}

impl RedisSource {
    pub fn new(place: Place, worker: &WorkerId, via: Option<SocketAddr>) -> Self {
        let (link, waiting_link) = (Link::through(&place.url, via), Link::through(&place.url, via));
        let (in_hand, is_supplied) = (RefCell::default(), Cell::new(true));
        Self { link, waiting_link, worker: worker.to_string(), place, in_hand, is_supplied }
    }

    /// `from` is `>` for new entries, and `0` for those that the worker was given before.
    async fn read_group(&self, link: &Link, flags: &[&str], from: &str) -> Result<Vec<Pulled>> {
        let (place, mut read) = (&self.place, cmd("XREADGROUP"));
        read.arg(&["GROUP", group(place), &self.worker]).arg(flags).arg(&["STREAMS", &place.name, from]);
        let streams: Option<Vec<(String, Vec<Entry>)>> = link.ask(&read).await?;
        let pulled = |(id, mut fields): Entry| Pulled {
            receipt: id.into_bytes(),
            body: fields.remove(place.field.as_bytes()).unwrap_or_default(),
        };
        Ok(streams.into_iter().flatten().flat_map(|(_, entries)| entries).map(pulled).collect())
    }

    async fn take_new(&self) -> Result<Option<Pulled>> {
        let Self { place, worker, waiting_link, .. } = self;
        if place.kind == RedisKind::Stream {
            return Ok(self.read_group(waiting_link, &["COUNT", "1", "BLOCK", "1000"], ">").await?.pop());
        }
        let mut take = cmd("BLMOVE");
        take.arg(&place.name).arg(place.taken_key(worker)).arg(&["RIGHT", "LEFT", "1"]);
        Ok(waiting_link.ask::<Option<Vec<u8>>>(&take).await?.map(from_list))
    }

    /// A job that Redis gave to this worker in an answer that never arrived. No other gets it while this one lives.
    async fn take_undelivered(&self) -> Result<Option<Pulled>> {
        // Before asking, as a job may be finished meanwhile.
        let mut arrived = self.in_hand.borrow().clone();
        let given = match self.place.kind {
            RedisKind::Stream => self.read_group(&self.link, &[], "0").await?,
            RedisKind::List => {
                let key = self.place.taken_key(&self.worker);
                let bodies: Vec<Vec<u8>> = self.link.ask(cmd("LRANGE").arg(key).arg(0).arg(-1)).await?;
                bodies.into_iter().map(from_list).collect()
            }
        };
        Ok(given.into_iter().find(|job| !remove_one(&mut arrived, &job.receipt)))
    }
}

fn from_list(body: Vec<u8>) -> Pulled {
    Pulled { receipt: body.clone(), body }
}

/// Returns whether there was one. A job that was sent twice to a list has the same receipt twice.
fn remove_one(receipts: &mut Vec<Vec<u8>>, receipt: &[u8]) -> bool {
    receipts.iter().position(|other| other == receipt).map(|place| receipts.swap_remove(place)).is_some()
}

#[async_trait(?Send)]
impl Source for RedisSource {
    async fn take(&self) -> Result<Option<Pulled>> {
        let was_supplied = self.is_supplied.replace(false);
        // One that wakes from a pause may have been struck off the list.
        self.renew(&[]).await?;
        // Not only after an error, as a request that was held up may reach Redis long after it was given up.
        let mut job = if was_supplied { None } else { self.take_undelivered().await? };
        if job.is_none() {
            job = self.take_new().await?;
        }
        self.is_supplied.set(job.is_some());
        Ok(job.inspect(|job| self.in_hand.borrow_mut().push(job.receipt.clone())))
    }

    async fn finish(&self, Pulled { receipt, .. }: &Pulled) -> Result<()> {
        let Self { place, worker, link, .. } = self;
        match place.kind {
            RedisKind::List => link.ask::<()>(cmd("LREM").arg(place.taken_key(worker)).arg(1).arg(receipt)).await?,
            RedisKind::Stream => link.ask(cmd("XACK").arg(&place.name).arg(group(place)).arg(receipt)).await?,
        }
        remove_one(&mut self.in_hand.borrow_mut(), receipt);
        Ok(())
    }

    async fn renew(&self, _held: &[Pulled]) -> Result<()> {
        let Self { place, worker, link, .. } = self;
        let (mut renewal, lease) = (pipe(), place.lease.duration().as_millis().max(1) as u64);
        renewal.atomic().pset_ex(place.alive_key(worker), 1, lease).ignore().sadd(place.workers_key(), worker).ignore();
        link.ask_all(&renewal).await
    }

    async fn give_back(&self, held: &[Pulled]) -> Result<()> {
        for message in held {
            put_back(&self.link, &self.place, &self.worker, Some(&message.receipt)).await?;
        }
        Ok(())
    }
}
