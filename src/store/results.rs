//! Loads one replay of a stored run, on one clock and in workload time.

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::event_log::TRANSCRIPT_SUFFIX;
use super::folder::{Replay, RunFolder};
use super::log_reader::LogReader;
use super::seal;
use crate::engine::analysis::{BYTES_PER_JOB, History, HistoryBuilder, Summary};
use crate::engine::model::Time;
use crate::engine::model::event::{Event, EventSink, Submission};
use crate::engine::model::run::{RunInfo, Source};
use crate::sys::exit::Exit;
use crate::sys::memory;

pub struct Results {
    pub info: RunInfo,
    /// Absent for a run that was launched and given no workload.
    pub replay: Option<Replay>,
    pub history: History,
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

        let mut builder = HistoryBuilder::default();
        // Events of the pool are few, and whether one belongs to this replay can depend on the others.
        let mut pool_events = Vec::new();
        let mut reader = LogReader::new(folder.events_dir());
        let mut room = Ok(());
        reader.read_new(|record| {
            // One line can stand for millions of jobs.
            if let (Ok(()), Event::JobsSubmitted(Submission { count, .. }) | Event::JobsLost { count, .. }) =
                (&room, &record.event)
            {
                room = memory::require(count.saturating_mul(BYTES_PER_JOB), format_args!("reading {count} jobs"));
            }
            if room.is_err() {
                return;
            }
            let clock = record.source.strip_suffix(TRANSCRIPT_SUFFIX).unwrap_or(&record.source);
            let logged = (record.at - offsets.get(clock).copied().unwrap_or_default()).max(earliest);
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
        let mut history = builder.finish();
        for output in history.failures.values_mut().filter_map(|failure| failure.output.as_mut()) {
            *output = folder.file(output).display().to_string();
        }
        history.damage.extend(seal::breaches(folder.path(), folder.is_sealed(), reader.digests())?);
        if replay.is_none() && !(is_live && history.steps.is_empty()) {
            history.damage.push("replays/1/replay.json is missing, so second 0 is not known".to_owned());
        }
        history.damage.extend(reader.damage(is_live));
        if !info.source.is_replay() && history.jobs.is_empty() && history.workers.is_empty() {
            history.damage.push("the event logs hold no job".to_owned());
        }
        Ok(Self { info, replay, history })
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.info, &self.history)
    }
}

/// A later replay inherits the living workers and the controller at its second 0, and nothing of their past.
fn since_second_zero(events: Vec<(Time, Event)>, superseded: bool) -> impl Iterator<Item = (Time, Event)> {
    let ended_before = events.iter().filter(|(at, _)| *at < Time::ZERO).filter_map(|(_, event)| match event {
        Event::WorkerEnded { worker, .. } => Some(worker.clone()),
        _ => None,
    });
    let ended_before: FxHashSet<_> = ended_before.collect();
    events.into_iter().filter_map(move |(at, event)| match &event {
        Event::TornDown { .. } if superseded => Some((Time::ZERO, event)),
        _ if event.worker().is_some_and(|worker| ended_before.contains(worker)) => None,
        _ if event.is_news_of_a_job() && at < Time::ZERO => None,
        Event::ControllerKilled
        | Event::ControllerCrashed
        | Event::ControllerDecided(_)
        | Event::Notice(_)
        | Event::Misfit(_)
        | Event::Unproven { .. }
        | Event::LaunchRefused { .. }
        | Event::WorkerRequested { .. }
            if at < Time::ZERO =>
        {
            None
        }
        _ => Some((at.max(Time::ZERO), event)),
    })
}
