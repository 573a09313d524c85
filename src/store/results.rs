//! Loads one replay of a stored run, on one clock and in workload time.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::folder::{Replay, RunFolder};
use super::log_reader::LogReader;
use super::seal;
use crate::analysis::{BYTES_PER_JOB, Ledger, LedgerBuilder, Summary};
use crate::exit::Exit;
use crate::memory;
use crate::model::Time;
use crate::model::event::{Event, EventSink, Submission};
use crate::model::run::{RunInfo, Source};

pub struct Results {
    pub info: RunInfo,
    /// Absent for a run that was launched and given no workload.
    pub replay: Option<Replay>,
    pub ledger: Ledger,
}

impl Results {
    /// Reads the replay with this number, or the latest.
    pub fn load(folder: &RunFolder, number: Option<u32>) -> Result<Self> {
        let replays = folder.replays()?;
        let replay = match number {
            None => replays.last().copied(),
            Some(number) => Some(replays.iter().copied().find(|replay| replay.number == number).ok_or_else(|| {
                Exit::Input.because(format!("run `{}` has no replay {number}; it has {}", folder.name(), replays.len()))
            })?),
        };
        let Replay { number, origin } =
            replay.unwrap_or(Replay { number: 1, origin: Time(folder.manifest.created.as_microsecond()) });
        let next_origin = replays.get(number as usize).map_or(Time::NEVER, |next| next.origin);
        let (info, offsets) = (folder.manifest.info.clone(), folder.clock_offsets()?);

        // An outside worker may be older than the run, which does not pay for that time.
        let is_live = info.source == Source::Live;
        let earliest = Time(if is_live { folder.manifest.created.as_microsecond() } else { i64::MIN });

        let mut builder = LedgerBuilder::default();
        // Events of the pool are few, and whether one belongs to this replay can depend on the others.
        let mut pool_events = Vec::new();
        let mut reader = LogReader::new(folder.events_dir());
        let mut room = Ok(());
        reader.read_new(|record| {
            // One line can stand for millions of jobs.
            if let (Ok(()), Event::JobsSubmitted(Submission { count, .. })) = (&room, &record.event) {
                room = memory::require(count.saturating_mul(BYTES_PER_JOB), format_args!("reading {count} jobs"));
            }
            if room.is_err() {
                return;
            }
            let logged = (record.at - offsets.get(&*record.source).copied().unwrap_or_default()).max(earliest);
            let at = Time::ZERO + info.speed.to_workload(logged - origin);
            match record.replay {
                Some(other) if other != number => {}
                None if logged >= next_origin && !matches!(record.event, Event::TornDown { .. }) => {}
                None if number > 1 => pool_events.push((at, record.event)),
                None if logged >= next_origin => builder.record(Time::ZERO, record.event),
                _ => builder.record(at, record.event),
            }
        })?;
        room?;
        for (at, event) in since_second_zero(pool_events, next_origin != Time::NEVER) {
            builder.record(at, event);
        }
        let mut ledger = builder.finish();
        let is_sealed = folder.manifest.format >= 2 && (!is_live || ledger.ending.is_some());
        ledger.damage = seal::breaches(folder.path(), &folder.events_dir(), is_sealed)?;
        ledger.damage.extend(reader.damage(is_live));
        if !info.source.is_replay() && ledger.jobs.is_empty() && ledger.nodes.is_empty() {
            ledger.damage.push("the event logs hold no job".to_owned());
        }
        Ok(Self { info, replay, ledger })
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.info, &self.ledger)
    }
}

/// A later replay inherits the living workers and the controller at its second 0, and nothing of their past.
fn since_second_zero(events: Vec<(Time, Event)>, superseded: bool) -> impl Iterator<Item = (Time, Event)> {
    let ended_before = events.iter().filter(|(at, _)| *at < Time::ZERO).filter_map(|(_, event)| match event {
        Event::NodeEnded { node, .. } => Some(node.clone()),
        _ => None,
    });
    let ended_before: FxHashSet<_> = ended_before.collect();
    events.into_iter().filter_map(move |(at, event)| match &event {
        Event::TornDown { .. } if superseded => Some((Time::ZERO, event)),
        _ if event.node().is_some_and(|node| ended_before.contains(node)) => None,
        Event::ControllerKilled
        | Event::ControllerCrashed
        | Event::Notice(_)
        | Event::LaunchRefused { .. }
        | Event::NodeRequested { .. }
            if at < Time::ZERO =>
        {
            None
        }
        _ => Some((at.max(Time::ZERO), event)),
    })
}
