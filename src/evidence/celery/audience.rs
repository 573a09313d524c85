//! Tells which worker each of Celery's events is from, and whether any were missed, and writes them down.

use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::accounts::Accounts;
use super::event::CeleryEvent;
use super::gaps::{Gaps, events_missed};
use super::{HEARTBEAT, Lineage, RUN_HOST, Settings};
use crate::engine::model::event::{Event, Outcome, Unproven};
use crate::engine::model::patterns::JobNews;
use crate::engine::model::wording::printable;
use crate::engine::model::{Span, Time, WorkerId};
use crate::evidence::witness::Entry;
use crate::evidence::{Heartbeat, Heartbeats, Listening, LoggedEvidence, Roll, Witness};
use crate::store::Recorder;
use crate::store::event_log::EventLog;
use crate::sys::clock;
use crate::sys::identity::unique;

/// How long outside workers have to answer the call for a heartbeat.
const ROLL_CALL: Span = Span::millis(500);
/// Smaller differences between clocks cannot be told from the time that an event travels.
const CLOCK_TOLERANCE: Span = Span::millis(50);

/// A worker is online a second or two before it takes tasks. Its output says when, unless that goes elsewhere.
const READY_PATIENCE: Span = Span::secs(5);
/// An end that a worker has printed is left to its event for this long, as that tells more.
const EVENT_PATIENCE: Span = Span::secs(1);
/// A worker that has not answered by then has its remote control switched off.
const LONGEST_CALLING: Span = Span::secs(5);

/// A worker says that it is online before it listens to commands, so ours is repeated.
#[derive(Clone, Copy, PartialEq)]
enum Calling {
    Unanswered,
    /// It listens by now, though what was heard of it may have been no answer.
    OnceMore,
    Over,
}

/// One main process of Celery.
struct Node {
    /// Absent for one that is not the pool's.
    worker: Option<WorkerId>,
    first_heard: Time,
    /// When it came online, until it is known to take tasks.
    unready_since: Option<Time>,
    calling: Calling,
    /// How far its clock is ahead, by the event that travelled fastest. Absent if it is this machine's clock.
    ahead: Option<Span>,
    starts_heard: u64,
    /// How many more tasks it had started than were heard of, when its events were known to be on.
    starts_before: Option<u64>,
    /// Heartbeats in a row that do not fit what was heard. One alone may have overtaken a task's event.
    odd_beats: u8,
}

pub(super) struct Audience {
    pub settings: Settings,
    logged: Rc<LoggedEvidence>,
    recorder: Rc<Recorder>,
    log: EventLog,
    witness: Witness,
    accounts: Accounts,
    gaps: Gaps,
    nodes: FxHashMap<(String, u32), Node>,
    outside: Heartbeats,
    listening_since: Option<Time>,
    has_named_a_stranger: bool,
}

impl Audience {
    pub fn new(settings: Settings, logged: Rc<LoggedEvidence>, recorder: Rc<Recorder>) -> Self {
        let listening = Listening {
            silence: HEARTBEAT.times(3.0),
            drops_the_silent: true,
            reads_clocks: false,
            goes_by_name: false,
        };
        if settings.records_jobs {
            let mut ledger = logged.ledger.borrow_mut();
            let books = ledger.books();
            (books.printed_ends, books.recorded_ends) = (Some(VecDeque::new()), Some(Vec::new()));
        }
        Self {
            witness: Witness::new(recorder.folder.manifest.id.clone(), false, settings.lineage.is_some()),
            // Logs are read in the order of their names, and the ledger needs a start before its end.
            log: EventLog::new(&recorder.folder.events_dir(), unique(&format!("celery-{}", clock::now().0))),
            accounts: Accounts::default(),
            gaps: Gaps::default(),
            settings,
            logged,
            recorder,
            nodes: FxHashMap::default(),
            outside: Heartbeats::new(listening),
            listening_since: None,
            has_named_a_stranger: false,
        }
    }

    pub fn begin(&mut self, now: Time) -> Result<()> {
        self.outside.connected(now);
        if self.listening_since.replace(now).is_none() && self.settings.records_jobs {
            let mut ledger = self.logged.ledger.borrow_mut();
            let books = ledger.caught_up()?;
            self.witness.resume(books.open_attempts(), books.last_serial);
            if let (Some(recorded), Some(printed)) = (books.recorded_ends.take(), &mut books.printed_ends) {
                self.accounts.resume(recorded, printed);
            }
        }
        Ok(())
    }

    /// Records the ends that only the workers' output has told of. With `is_final`, no event is waited for.
    pub fn read_output(&mut self, now: Time, is_final: bool) -> Result<()> {
        let (logged, mut entries) = (self.logged.clone(), Vec::new());
        let mut ledger = logged.ledger.borrow_mut();
        let books = ledger.caught_up()?;
        let (Some(printed), Some(_)) = (&mut books.printed_ends, self.listening_since) else { return Ok(()) };
        while let Some(end) = printed.pop_front_if(|end| is_final || now - end.read > EVENT_PATIENCE) {
            let has_start = self.witness.has_seen_start(&end.worker, end.job);
            let Some(news) = self.accounts.news_in(&end, has_start) else { continue };
            self.gaps.miss_starts(&end.worker, -i64::from(!has_start));
            let ahead = self.recorder.folder.clock_offsets()?.get(end.worker.as_str()).copied().unwrap_or_default();
            entries.extend(self.witness.hear(end.at - ahead, Some(&end.worker), end.job, news));
        }
        if is_final {
            let (speed, output_tells) =
                (self.recorder.folder.manifest.info.speed, self.accounts.output_tells(books.has_printed_ready));
            entries.extend(
                self.gaps
                    .doubts(&books.cuts, speed, &self.witness, output_tells)
                    .into_iter()
                    .map(|doubt| (now, None, doubt)),
            );
            if !output_tells {
                for worker in self.gaps.with_unheard_ends(now - EVENT_PATIENCE, &self.witness) {
                    self.doubt(&format!(
                        "a task ended on worker {worker} with no event, and its output does not tell"
                    ))?;
                }
            }
        }
        entries.into_iter().try_for_each(|(at, replay, event)| self.log.append(at, replay, event))
    }

    pub fn doubt(&self, reason: &str) -> Result<()> {
        let doubt = Event::Unproven { what: Unproven::Ends, reason: reason.to_owned() };
        if self.settings.records_jobs { self.recorder.record(doubt) } else { Ok(()) }
    }

    /// The names of the workers whose task events should now be switched on.
    pub fn callees(&mut self, now: Time) -> Vec<String> {
        let called = self.nodes.iter_mut().filter(|(_, node)| node.calling != Calling::Over);
        let call = |((name, _), node): (&(String, u32), &mut Node)| {
            if node.calling == Calling::OnceMore || now - node.first_heard > LONGEST_CALLING {
                node.calling = Calling::Over;
            }
            name.clone()
        };
        called.map(call).collect()
    }

    pub fn hear(&mut self, body: &[u8], now: Time) -> Result<()> {
        let mut entries = Vec::new();
        for event in CeleryEvent::all_in(body) {
            // A client's, which is no worker.
            if event.kind == "task-sent" || !(0.0..1e11).contains(&event.timestamp) {
                continue;
            }
            let (name, sent) = ((event.hostname.clone(), event.pid), Time::from_seconds(event.timestamp));
            let known = self.nodes.remove(&name);
            // A container that is started again has the same name and process id, and none of its tasks.
            let has_restarted = event.kind == "worker-online" && self.settings.lineage.is_some();
            if let Some(worker) = known
                .as_ref()
                .and_then(|node| node.worker.as_ref())
                .filter(|_| has_restarted && event.active == Some(0))
            {
                entries.extend(self.witness.give_up(now, worker, Outcome::Killed, None));
            }
            // A pod that is older than the run may be heard before the pool has told of it.
            let mut node = match known.filter(|node| node.worker.is_some() || !event.kind.starts_with("worker-")) {
                Some(node) if node.calling == Calling::Unanswered => Node { calling: Calling::OnceMore, ..node },
                Some(node) => node,
                None => self.meet(&event, now, &mut entries)?,
            };
            node.ahead = node.ahead.map(|ahead| ahead.max(sent - now));
            let at = sent - node.ahead.filter(|ahead| ahead.0.abs() > CLOCK_TOLERANCE.0).unwrap_or_default();
            node.worker.iter().for_each(|worker| self.gaps.hear_of(worker, now));
            let is_overdue = |since: &mut Time| !event.kind.starts_with("worker-") || now - *since > READY_PATIENCE;
            if let Some(worker) = node.unready_since.take_if(is_overdue).and(node.worker.clone()) {
                entries.push((at, None, Event::WorkerReady { worker }));
            }
            if event.kind.starts_with("worker-") {
                self.hear_worker(&mut node, &event, at, now, &mut entries)?;
            } else if self.settings.records_jobs {
                self.hear_task(&mut node, event, at, &mut entries);
            }
            self.nodes.insert(name, node);
        }
        entries.into_iter().try_for_each(|(at, replay, event)| self.log.append(at, replay, event))
    }

    fn meet(&mut self, event: &CeleryEvent, now: Time, entries: &mut Vec<Entry>) -> Result<Node> {
        let mut ledger = self.logged.ledger.borrow_mut();
        let (books, (own_name, host)) =
            (ledger.caught_up()?, event.hostname.split_once('@').unwrap_or(("", &event.hostname)));
        let (worker, is_here) = match self.settings.lineage.as_ref().map(|lineage| lineage(event.pid)) {
            None => {
                let plain = event.hostname.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
                (Some(WorkerId::new(format!("{plain}-{}", event.pid))), false)
            }
            Some(Lineage::Worker(worker)) => (Some(worker), true),
            Some(Lineage::AnotherRun) => (None, true),
            Some(Lineage::Unknown) => {
                // In place of our name for a worker, the user may have given it `celery@ID` or `ID@HOST`.
                let is_another_runs =
                    host.strip_prefix(RUN_HOST).is_some_and(|run| run != self.recorder.folder.manifest.id);
                ([own_name, host].into_iter().map(WorkerId::new).find(|id| books.knows(id) && !is_another_runs), false)
            }
        };
        let newcomer = worker.as_ref().filter(|worker| !books.is_ready(worker));
        if let Some(worker) = newcomer.filter(|_| self.settings.lineage.is_none() && self.settings.records_jobs) {
            entries.push((now, None, Event::WorkerStarted { worker: worker.clone(), host: Some(printable(host)) }));
            entries.push((now, None, Event::WorkerReady { worker: worker.clone() }));
        }
        let unready_since = newcomer.filter(|_| self.settings.lineage.is_some()).map(|_| now);
        let ahead = (!is_here).then(|| Time::from_seconds(event.timestamp) - now);
        // The run's own workers start with their task events on.
        let starts_before = (event.kind == "worker-online" && self.settings.lineage.is_some()).then_some(0);
        let is_called = self.settings.records_jobs && (worker.is_some() || self.settings.is_shared);
        let calling = if is_called { Calling::Unanswered } else { Calling::Over };
        Ok(Node {
            worker,
            first_heard: now,
            unready_since,
            calling,
            ahead,
            starts_heard: 0,
            starts_before,
            odd_beats: 0,
        })
    }

    fn hear_worker(
        &mut self,
        node: &mut Node,
        event: &CeleryEvent,
        at: Time,
        now: Time,
        entries: &mut Vec<Entry>,
    ) -> Result<()> {
        let Some(worker) = node.worker.clone() else { return Ok(()) };
        // Second 0 may be waiting for it, and must not come before its events are on.
        if self.settings.lineage.is_none() && node.calling == Calling::Over {
            let beat = Heartbeat {
                worker: worker.clone(),
                name: event.hostname.clone(),
                host: event.hostname.split_once('@').map(|(_, host)| host.to_owned()),
                pid: Some(event.pid),
                started: node.first_heard,
                sent: at,
                busy: 0,
                draining: event.kind == "worker-offline",
            };
            self.outside.hear(beat, now);
        }
        let Some(processed) = event.processed.filter(|_| self.settings.records_jobs) else { return Ok(()) };
        event.active.into_iter().for_each(|active| self.gaps.hear_count(&worker, active, now, &self.witness));
        let unheard = processed.saturating_sub(node.starts_heard);
        // Its events may have been off until our command reached it.
        if node.calling != Calling::Over {
            return Ok(());
        }
        let seems_busy = event.active == Some(0) && self.witness.is_busy(&worker);
        let fits = unheard <= *node.starts_before.get_or_insert(unheard) && !seems_busy;
        node.odd_beats = if fits { 0 } else { node.odd_beats + 1 };
        if node.odd_beats > 1 {
            let missed = unheard.saturating_sub(node.starts_before.replace(unheard).unwrap_or(0));
            node.odd_beats = 0;
            if seems_busy {
                entries.extend(self.witness.give_up(at, &worker, Outcome::Unknown, None));
            }
            if seems_busy || self.settings.lineage.is_none() {
                self.doubt(&events_missed(&worker))?;
            } else {
                self.gaps.miss_starts(&worker, missed as i64);
            }
        }
        Ok(())
    }

    fn hear_task(&mut self, node: &mut Node, event: CeleryEvent, at: Time, entries: &mut Vec<Entry>) {
        node.starts_heard += u64::from(event.kind == "task-started");
        let Some(subject) = event.uuid.as_deref().and_then(|id| self.witness.subject(id)) else { return };
        if node.worker.is_none() && !std::mem::replace(&mut self.has_named_a_stranger, true) {
            let name = printable(&event.hostname);
            let event = match self.settings.is_shared {
                true => Event::Notice(format!("workers outside the pool took jobs, such as `{name}`")),
                false => Event::Misfit(format!(
                    "the Celery worker `{name}` takes the run's jobs, and is not known to be one of its workers; stop \
                     it, or choose another queue.name. If worker.command starts it, add `-n \"$EPUMGMT_WORKER\"` there"
                )),
            };
            entries.push((at, None, event));
        }
        let Some(news) = event.news() else { return };
        // A main process that hangs on its broker sends the event late, and stamps it so.
        let start = node.worker.as_ref().and_then(|worker| self.witness.start_of(worker, subject));
        let by_length = start.zip(news.end().and_then(|(_, length)| length)).map(|(start, length)| start + length);
        let at = by_length.filter(|&end| at - end > EVENT_PATIENCE).unwrap_or(at);
        let printer = node.worker.as_ref().filter(|_| self.settings.lineage.is_some());
        match printer.filter(|worker| !self.accounts.is_new_event(worker, subject, at, &news)) {
            Some(worker) => self.gaps.miss_starts(worker, (news == JobNews::Started).into()),
            None => entries.extend(self.witness.hear(at, node.worker.as_ref(), subject, news)),
        }
    }

    /// `None` for a pool that the run owns, whose workers the logs tell of.
    pub fn outside_roll(&mut self, consumers: u32, now: Time) -> Option<Roll> {
        self.settings.lineage.is_none().then_some(())?;
        let (mut roll, mut ledger) = (self.outside.roll(consumers, now), self.logged.ledger.borrow_mut());
        roll.workers.iter_mut().for_each(|worker| worker.beat.busy = ledger.books().jobs_of(&worker.beat.worker));
        roll.running = roll.workers.iter().map(|worker| u64::from(worker.beat.busy)).sum();
        roll.is_early |= self.listening_since.is_some_and(|since| now - since < ROLL_CALL);
        Some(roll)
    }

    pub fn bury(&mut self, worker: &WorkerId) {
        self.outside.bury(worker);
    }
}
