//! The monitor's SQLite file. Each value goes into every tier at once, so there is no compaction to interrupt.

use std::fs::{self, File, TryLockError};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::measures::Values;
use crate::engine::model::format::Format;
use crate::engine::model::{Span, Time};
use crate::sys::exit::{Exit, OrExit};

const DAY: i64 = 86_400;
const FORMAT: u32 = Format::MonitorHistory.newest();
/// "EPUM": tells a history from any other SQLite file.
const APPLICATION_ID: u32 = 0x4550_554D;

/// Times are microseconds since the Unix epoch. `user_version` holds the format.
const SCHEMA: &str = "
    CREATE TABLE series (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE points (
        step_s INTEGER NOT NULL, series INTEGER NOT NULL, at INTEGER NOT NULL, holds INTEGER NOT NULL,
        samples INTEGER NOT NULL, total REAL NOT NULL, peak REAL NOT NULL,
        PRIMARY KEY (step_s, series, at)
    ) WITHOUT ROWID;
    CREATE TABLE marks (id INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, text TEXT NOT NULL);
    CREATE TABLE latest (name TEXT PRIMARY KEY, json TEXT NOT NULL);";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tier {
    /// Zero for single samples.
    step_s: i64,
    kept: Span,
}

const TIERS: [Tier; 3] = [
    Tier { step_s: 0, kept: Span::secs(8 * DAY) },
    Tier { step_s: 1800, kept: Span::secs(100 * DAY) },
    Tier { step_s: 6 * 3600, kept: Span::secs(5 * 366 * DAY) },
];

impl Tier {
    pub fn step(self) -> Span {
        Span::secs(self.step_s)
    }
}

/// A sample, or all the samples of one step of a tier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub at: Time,
    /// When the next point is due.
    pub holds: Span,
    pub samples: u64,
    pub mean: f64,
    pub peak: f64,
}

#[derive(Clone, Debug)]
pub struct Mark {
    pub id: i64,
    pub at: Time,
    pub text: String,
}

pub struct History {
    db: Connection,
    path: PathBuf,
    /// Held for as long as this process records.
    claim: Option<File>,
}

impl History {
    /// For reading and for marks, beside a monitor that may be recording.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            let hint = "run `epumgmt monitor` first, or name one with --history";
            return Err(Exit::Input.because(format!("there is no history at {}; {hint}", path.display())));
        }
        Self::connect(path, None)
    }

    /// For recording, which one process does at a time. Makes the file if need be.
    pub fn claim(path: &Path) -> Result<Self> {
        let lock_path = path.with_added_extension("lock");
        let lock = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(&lock_path));
        let lock = lock.with_context(|| format!("cannot write {}", lock_path.display()))?;
        match lock.try_lock() {
            Ok(()) => Self::connect(path, Some(lock)),
            Err(TryLockError::WouldBlock) => {
                Err(Exit::Environment.because(format!("another monitor is recording to {}", path.display())))
            }
            Err(TryLockError::Error(error)) => Err(error).context(format!("cannot lock {}", lock_path.display())),
        }
    }

    /// Begins a new file if the one that it claimed is gone, since nobody could read what it wrote there.
    pub fn renew_if_gone(&mut self) -> Result<bool> {
        if self.claim.is_some() && self.path.exists() {
            return Ok(false);
        }
        (self.db, self.claim) = (Connection::open_in_memory()?, None);
        *self = Self::claim(&self.path)?;
        Ok(true)
    }

    fn connect(path: &Path, claim: Option<File>) -> Result<Self> {
        let connect = || {
            let db = Connection::open(path)?;
            db.busy_timeout(Duration::from_secs(30))?;
            let number = |query: &str| db.query_row(query, [], |row| row.get::<_, u32>(0));
            if claim.is_some() && number("SELECT count(*) FROM sqlite_schema")? == 0 {
                db.execute_batch(&format!(
                    "PRAGMA journal_mode = WAL; BEGIN; {SCHEMA}
                     PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT;"
                ))?;
            }
            match (number("PRAGMA application_id")?, number("PRAGMA user_version")?) {
                (APPLICATION_ID, ..=FORMAT) => db.pragma_update(None, "synchronous", "NORMAL")?,
                (APPLICATION_ID, format) => Format::MonitorHistory.check(format, "it")?,
                _ => bail!("it is not a monitor's history"),
            }
            Ok(db)
        };
        let db = connect().with_context(|| format!("cannot open {}", path.display())).or_exit(Exit::Input)?;
        Ok(Self { db, path: path.to_owned(), claim })
    }

    /// Adds one sample's values, and drops what has outlived its tier.
    pub fn record(&self, at: Time, interval: Span, values: &Values) -> Result<()> {
        let record = || {
            let transaction = self.db.unchecked_transaction()?;
            let mut name_series = self.db.prepare_cached("INSERT OR IGNORE INTO series (name) VALUES (?1)")?;
            let mut add = self.db.prepare_cached(
                "INSERT INTO points VALUES (?1, (SELECT id FROM series WHERE name = ?2), ?3, ?4, 1, ?5, ?5)
                 ON CONFLICT DO UPDATE SET samples = samples + 1, total = total + ?5, peak = max(peak, ?5)",
            )?;
            let mut expire = self.db.prepare_cached(
                "DELETE FROM points WHERE step_s = ?1 AND series IN (SELECT id FROM series) AND at < ?2",
            )?;
            for (name, value) in values {
                name_series.execute([name])?;
                for tier in TIERS {
                    let start = at.0 - at.0.checked_rem(tier.step().0).unwrap_or(0);
                    add.execute(params![tier.step_s, name, start, interval.max(tier.step()).0, value])?;
                }
            }
            for tier in TIERS {
                expire.execute([tier.step_s, (at - tier.kept).0])?;
            }
            transaction.commit()
        };
        record().with_context(|| format!("cannot write to {}", self.path.display()))
    }

    pub fn newest(&self) -> Result<Option<Time>> {
        let query = "SELECT max((SELECT max(at) FROM points WHERE step_s = 0 AND series = id)) FROM series";
        Ok(self.db.query_row(query, [], |row| row.get::<_, Option<i64>>(0))?.map(Time))
    }

    /// The oldest of the single samples that are still kept.
    pub fn oldest(&self) -> Result<Option<Time>> {
        let query = "SELECT min((SELECT min(at) FROM points WHERE step_s = 0 AND series = id)) FROM series";
        Ok(self.db.query_row(query, [], |row| row.get::<_, Option<i64>>(0))?.map(Time))
    }

    /// Of each series, the last point that holds no sample from after `until`.
    pub fn last_points(&self, until: Time) -> Result<Vec<(String, Point)>> {
        let tier = self.tier(until, Span::ZERO)?;
        let mut query = self.db.prepare_cached(
            "SELECT name, at, holds, samples, total / samples, peak FROM series CROSS JOIN points
             WHERE step_s = ?1 AND series = id
               AND at = (SELECT max(at) FROM points WHERE step_s = ?1 AND series = id AND at <= ?2)",
        )?;
        let points = query.query_map([tier.step_s, (until - tier.step()).0], |row| {
            let (name, at, holds, samples, mean, peak) = row.try_into()?;
            Ok((name, Point { at: Time(at), holds: Span(holds), samples, mean, peak }))
        })?;
        Ok(points.collect::<Result<_, _>>()?)
    }

    /// The finest tier that reaches back to `from` and has steps of at least `least_step`.
    pub fn tier(&self, from: Time, least_step: Span) -> Result<Tier> {
        let newest = self.newest()?.unwrap_or(from);
        let [finer @ .., coarsest] = TIERS;
        Ok(finer.into_iter().find(|tier| tier.step() >= least_step && newest - tier.kept <= from).unwrap_or(coarsest))
    }

    pub fn points(&self, series: &str, tier: Tier, during: &Range<Time>) -> Result<Vec<Point>> {
        let mut query = self.db.prepare_cached(
            "SELECT at, holds, samples, total / samples, peak FROM points
             WHERE step_s = ?1 AND series = (SELECT id FROM series WHERE name = ?2) AND at >= ?3 AND at < ?4 ORDER BY at",
        )?;
        let points = query.query_map(params![tier.step_s, series, during.start.0, during.end.0], |row| {
            let (at, holds, samples, mean, peak) = row.try_into()?;
            Ok(Point { at: Time(at), holds: Span(holds), samples, mean, peak })
        })?;
        Ok(points.collect::<Result<_, _>>()?)
    }

    /// What follows `prefix` in the names of series, in order.
    pub fn series_under(&self, prefix: &str) -> Result<Vec<String>> {
        let mut query = self.db.prepare_cached("SELECT name FROM series ORDER BY name")?;
        let names: Vec<String> = query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(names.iter().filter_map(|name| Some(name.strip_prefix(prefix)?.to_owned())).collect())
    }

    pub fn remember(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let written = self.db.execute("REPLACE INTO latest VALUES (?1, ?2)", [name, &serde_json::to_string(value)?]);
        written.map(drop).with_context(|| format!("cannot write to {}", self.path.display()))
    }

    pub fn recall<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let json = self.db.query_row("SELECT json FROM latest WHERE name = ?1", [name], |row| row.get::<_, String>(0));
        Ok(json.optional()?.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub fn add_mark(&self, at: Time, text: &str) -> Result<i64> {
        self.db.execute("INSERT INTO marks (at, text) VALUES (?1, ?2)", params![at.0, text])?;
        Ok(self.db.last_insert_rowid())
    }

    /// Whether there was such a mark.
    pub fn remove_mark(&self, id: i64) -> Result<bool> {
        Ok(self.db.execute("DELETE FROM marks WHERE id = ?1", [id])? > 0)
    }

    /// Oldest first.
    pub fn marks(&self) -> Result<Vec<Mark>> {
        let mut query = self.db.prepare_cached("SELECT id, at, text FROM marks ORDER BY at, id")?;
        let marks =
            query.query_map([], |row| Ok(Mark { id: row.get(0)?, at: Time(row.get(1)?), text: row.get(2)? }))?;
        Ok(marks.collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_samples_live_on_as_means_and_peaks_until_their_tier_ends() {
        let folder = tempfile::tempdir().unwrap();
        let history = History::claim(&folder.path().join("history")).unwrap();
        let record = |second: i64, value| {
            history.record(Time::ZERO + Span::secs(second), Span::secs(120), &vec![("x".to_owned(), value)]).unwrap();
        };
        let first_hour = || {
            let tier = history.tier(Time::ZERO, Span::ZERO).unwrap();
            let points = history.points("x", tier, &(Time::ZERO..Time::from_seconds(3600.0))).unwrap();
            points.iter().map(|point| (point.samples, point.mean, point.peak)).collect::<Vec<_>>()
        };
        [(0, 1.0), (120, 3.0), (1800, 8.0)].into_iter().for_each(|(second, value)| record(second, value));
        assert_eq!(first_hour(), [(1, 1.0, 1.0), (1, 3.0, 3.0), (1, 8.0, 8.0)]);
        record(9 * DAY, 0.0);
        assert_eq!(first_hour(), [(2, 2.0, 3.0), (1, 8.0, 8.0)]);
        assert_eq!(history.points("x", TIERS[0], &(Time::ZERO..Time::NEVER)).unwrap().len(), 1);
        record(101 * DAY, 0.0);
        assert_eq!(first_hour(), [(3, 4.0, 8.0)]);
        record(2000 * DAY, 0.0);
        assert_eq!(first_hour(), []);
    }
}
