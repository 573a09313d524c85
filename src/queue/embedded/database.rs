//! The embedded queue's SQLite file. There is no server: whichever process changes it also hands waiting jobs to free
//! workers, and rings their bells.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, OpenFlags, TransactionBehavior, params};
use rustix::fs::OFlags;

use crate::engine::model::format::Format;
use crate::engine::model::{JobId, Span, Time, WorkerId};
use crate::evidence::{Heartbeat, Roll, WorkerState};
use crate::queue::broker::{Depth, Taken};
use crate::queue::message::JobMessage;
use crate::sys::clock;

/// A job's `ticket` is set with its `worker`, and is new for each delivery.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS jobs (position INTEGER PRIMARY KEY, batch INTEGER NOT NULL, job INTEGER NOT NULL,
                                     node TEXT, ticket INTEGER);
    CREATE INDEX IF NOT EXISTS delivered ON jobs (node, ticket) WHERE node IS NOT NULL;
    CREATE TABLE IF NOT EXISTS batches (id INTEGER PRIMARY KEY, replay INTEGER NOT NULL, step INTEGER NOT NULL,
                                        first TEXT NOT NULL, UNIQUE (replay, step));
    CREATE TABLE IF NOT EXISTS workers (node TEXT PRIMARY KEY, slots INTEGER NOT NULL, held INTEGER NOT NULL DEFAULT 0,
                                        last_ticket INTEGER NOT NULL DEFAULT 0, heard INTEGER NOT NULL, beat TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS totals (id INTEGER PRIMARY KEY, waiting INTEGER NOT NULL, tickets INTEGER NOT NULL);
    INSERT OR IGNORE INTO totals VALUES (1, 0, 0);";

/// The lock is held for microseconds, so SQLite's own ever longer sleeps would only add to jobs' waits.
fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if tries < 20 { 200 } else { 2000 }));
    tries < 60_000
}

pub fn bell(dir: &Path, worker: &str) -> PathBuf {
    dir.join(format!("{worker}.bell"))
}

pub struct Database {
    connection: Connection,
    dir: PathBuf,
}

impl Database {
    pub fn create(dir: &Path) -> Result<()> {
        std::fs::create_dir_all(dir)?;
        let connection = Connection::open(dir.join("queue.db"))?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "user_version", Format::EmbeddedQueue.newest())?;
        Ok(connection.execute_batch(SCHEMA)?)
    }

    pub fn open(dir: &Path) -> Result<Self> {
        let connection = Connection::open_with_flags(dir.join("queue.db"), OpenFlags::SQLITE_OPEN_READ_WRITE)
            .context("cannot open the embedded queue")?;
        connection.busy_handler(Some(wait_for_lock))?;
        let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        Format::EmbeddedQueue.check(format, dir.join("queue.db").display())?;
        // It must survive the death of any process, but a power cut ends the workers too.
        connection.pragma_update(None, "synchronous", "OFF")?;
        Ok(Self { connection, dir: dir.to_owned() })
    }

    /// Holds the write lock until it is dropped.
    pub fn locked(self) -> Result<Self> {
        self.connection.execute_batch("BEGIN IMMEDIATE")?;
        Ok(self)
    }

    fn change(&mut self, apply: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let change = || -> Result<Vec<String>> {
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            apply(&transaction)?;
            let served = dispatch(&transaction)?;
            transaction.commit()?;
            Ok(served)
        };
        for worker in change().context("cannot update the embedded queue")? {
            let bell =
                File::options().write(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(bell(&self.dir, &worker));
            // A worker that misses this finds the job at its next heartbeat.
            _ = bell.and_then(|mut bell| bell.write_all(b"!"));
        }
        Ok(())
    }

    /// Does nothing if this step of this replay was accepted before.
    pub fn submit(&mut self, step: u32, first: &JobMessage, count: u32) -> Result<()> {
        self.change(|db| {
            let mut add_batch =
                db.prepare_cached("INSERT OR IGNORE INTO batches (replay, step, first) VALUES (?, ?, ?)")?;
            if add_batch.execute(params![first.replay, step, serde_json::to_string(first)?])? == 0 {
                return Ok(());
            }
            let (batch, mut add_job) =
                (db.last_insert_rowid(), db.prepare_cached("INSERT INTO jobs (batch, job) VALUES (?, ?)")?);
            for job in (first.job.0..).take(count as usize) {
                add_job.execute(params![batch, job])?;
            }
            add_waiting(db, count.into())
        })
    }

    /// Renews this worker's lease, and ends the leases that have run out.
    pub fn beat(&mut self, beat: &Heartbeat, slots: u32, lease: Span) -> Result<()> {
        self.change(|db| {
            let now = clock::now();
            db.prepare_cached(
                "INSERT INTO workers (node, slots, heard, beat) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (node) DO UPDATE SET slots = ?2, heard = ?3, beat = ?4",
            )?
            .execute(params![beat.worker.as_str(), slots, now.0, serde_json::to_string(beat)?])?;
            let mut silent = db.prepare_cached("SELECT node FROM workers WHERE heard < ?")?;
            let silent: Vec<String> =
                silent.query_map([(now - lease).0], |row| row.get(0))?.collect::<Result<_, _>>()?;
            silent.iter().try_for_each(|worker| release(db, worker))
        })
    }

    pub fn release(&mut self, worker: &WorkerId) -> Result<()> {
        self.change(|db| release(db, worker.as_str()))
    }

    /// A ticket whose lease ran out finishes nothing: the job runs again, as it would with any broker.
    pub fn finish(&mut self, worker: &WorkerId, ticket: u64) -> Result<()> {
        self.change(|db| {
            let mut remove = db.prepare_cached("DELETE FROM jobs WHERE node = ? AND ticket = ?")?;
            let removed = remove.execute(params![worker.as_str(), ticket])?;
            db.prepare_cached("UPDATE workers SET held = held - ? WHERE node = ?")?
                .execute(params![removed, worker.as_str()])?;
            Ok(())
        })
    }

    pub fn next_delivery(&self, worker: &WorkerId, after_ticket: u64) -> Result<Option<(u64, JobMessage)>> {
        let mut query = self.connection.prepare_cached(
            "SELECT ticket, job, first FROM jobs JOIN batches ON batches.id = batch
             WHERE node = ? AND ticket > ? ORDER BY ticket LIMIT 1",
        )?;
        let mut rows = query.query(params![worker.as_str(), after_ticket])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let first: JobMessage = serde_json::from_str(row.get_ref(2)?.as_str()?)?;
        Ok(Some((row.get(0)?, JobMessage { job: JobId(row.get(1)?), ..first })))
    }

    pub fn depth(&self) -> Result<Depth> {
        let mut query =
            self.connection.prepare_cached("SELECT waiting, (SELECT IFNULL(SUM(held), 0) FROM workers) FROM totals")?;
        let (waiting, held): (u64, u64) = query.query_row([], |row| row.try_into())?;
        Ok(Depth { waiting, taken: Taken::Jobs(held), is_current: true })
    }

    pub fn roll(&self) -> Result<Roll> {
        let mut roll = Roll { complete: true, ..Roll::default() };
        let mut query = self.connection.prepare_cached("SELECT held, heard, beat FROM workers")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            let beat = Heartbeat { busy: row.get(0)?, ..serde_json::from_str(row.get_ref(2)?.as_str()?)? };
            roll.running += u64::from(beat.busy);
            roll.workers.push(WorkerState { beat, heard: Time(row.get(1)?) });
        }
        Ok(roll)
    }
}

/// Jobs waiting, and tickets issued.
fn totals(db: &Connection) -> Result<(u64, u64)> {
    Ok(db.prepare_cached("SELECT waiting, tickets FROM totals")?.query_row([], |row| row.try_into())?)
}

fn add_waiting(db: &Connection, count: u64) -> Result<()> {
    db.prepare_cached("UPDATE totals SET waiting = waiting + ?")?.execute([count])?;
    Ok(())
}

/// The worker's jobs keep their positions, and so are next in line.
fn release(db: &Connection, worker: &str) -> Result<()> {
    db.prepare_cached("DELETE FROM workers WHERE node = ?")?.execute([worker])?;
    add_waiting(
        db,
        db.prepare_cached("UPDATE jobs SET node = NULL, ticket = NULL WHERE node = ?")?.execute([worker])? as u64,
    )
}

/// First come, first served, to free workers in turn. Returns the workers that were given something.
fn dispatch(db: &Connection) -> Result<Vec<String>> {
    let (mut waiting, mut ticket) = totals(db)?;
    let mut served = Vec::new();
    while waiting > 0 {
        let mut take_turn = db.prepare_cached(
            "UPDATE workers SET held = held + 1, last_ticket = ?
             WHERE node = (SELECT node FROM workers WHERE held < slots ORDER BY last_ticket, rowid LIMIT 1) RETURNING node",
        )?;
        let Some(worker) = take_turn.query_map([ticket + 1], |row| row.get::<_, String>(0))?.next().transpose()? else {
            break;
        };
        ticket += 1;
        let mut deliver = db.prepare_cached(
            "UPDATE jobs SET node = ?, ticket = ?
             WHERE position = (SELECT position FROM jobs WHERE node IS NULL ORDER BY position LIMIT 1)",
        )?;
        if deliver.execute(params![worker, ticket])? == 0 {
            // Someone removed jobs behind the queue's back; the driver will find them lost.
            db.execute("UPDATE workers SET held = held - 1 WHERE node = ?", [&worker])?;
            waiting = 1;
        }
        waiting -= 1;
        served.push(worker);
    }
    if !served.is_empty() {
        db.prepare_cached("UPDATE totals SET waiting = ?, tickets = ?")?.execute([waiting, ticket])?;
    }
    Ok(served)
}
