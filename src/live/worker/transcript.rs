//! Reads the output of a worker of the user's, and logs what it says. The keeper does this, as it outlives a SIGKILL.

use std::path::Path;

use anyhow::Result;
use regex_lite::Regex;
use rustc_hash::FxHashMap;

use super::settings::{Hosted, Identity, Settings};
use crate::engine::model::event::{Event, Outcome};
use crate::engine::model::patterns::JobNews;
use crate::engine::model::{Span, Time, WorkerId};
use crate::evidence::{Subject, Witness};
use crate::store::event_log::{EventLog, TRANSCRIPT_SUFFIX};
use crate::sys::clock;
use crate::sys::shell::{LAST_BYTES, last_words};

/// Without a pattern that says so, a worker is ready once it has lived this long.
const SURVIVAL: Span = Span::secs(1);
/// The rest of a longer line is not read.
const LONGEST_LINE: usize = 16 << 10;
/// Further events are dropped, which shows in the log's numbering.
const MOST_UNWRITTEN: usize = 16 << 20;

pub struct Transcript {
    hosted: Hosted,
    worker: WorkerId,
    /// Absent while it recalls.
    log: Option<EventLog>,
    witness: Witness,
    colours: Regex,
    line: Vec<u8>,
    latest_output: Vec<u8>,
    /// When the worker started, or last printed while it is not ready. Absent once that matters no more.
    unready_since: Option<Time>,
    is_ready: bool,
    is_returning: bool,
    /// The jobs whose latest line told of a failure or a retry, with its time.
    setbacks: FxHashMap<Subject, (Time, Outcome)>,
    /// The lines that wait for room on the disk.
    unwritten: Vec<u8>,
}

impl Transcript {
    /// `None` for epumgmt's own worker.
    pub fn open(settings: &Settings, identity: &Identity, dir: &Path) -> Result<Option<Self>> {
        let Some(hosted) = settings.hosted.clone() else { return Ok(None) };
        std::fs::create_dir_all(dir.join("events"))?;
        let log = EventLog::new(&dir.join("events"), format!("{}{TRANSCRIPT_SUFFIX}", identity.worker));
        Self::new(hosted, settings.run.clone().unwrap_or_default(), identity.worker.clone(), log, identity.boot)
            .map(Some)
    }

    pub fn new(hosted: Hosted, run: String, worker: WorkerId, log: EventLog, boot: Span) -> Result<Self> {
        Ok(Self {
            witness: Witness::new(run, hosted.takes_numbers, true),
            hosted,
            worker,
            log: Some(log),
            colours: Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]")?,
            line: Vec::new(),
            latest_output: Vec::new(),
            unready_since: Some(clock::now() + boot),
            is_ready: false,
            is_returning: false,
            setbacks: FxHashMap::default(),
            unwritten: Vec::new(),
        })
    }

    /// Takes note of a line that an earlier reader has logged.
    pub fn recall(&mut self, line: &[u8], at: Time) {
        let log = self.log.take();
        self.read(&[line, b"\n"].concat(), at);
        self.log = log;
    }

    /// The worker's process has died, and another will take its place.
    pub fn break_off(&mut self, now: Time, exit_code: Option<i32>) {
        for (at, replay, event) in self.witness.give_up(now, &self.worker, Outcome::Killed, exit_code) {
            self.append(at, replay, event);
        }
    }

    pub fn read(&mut self, bytes: &[u8], now: Time) {
        self.latest_output.extend(bytes);
        self.latest_output.drain(..self.latest_output.len().saturating_sub(LAST_BYTES));
        if self.hosted.patterns.ready.is_some() {
            self.unready_since = self.unready_since.map(|_| now);
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(&piece[..piece.len().min(LONGEST_LINE - self.line.len())]);
            if piece.ends_with(b"\n") {
                self.read_line(now);
            }
        }
    }

    fn read_line(&mut self, now: Time) {
        let bytes = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let line = self.colours.replace_all(text.trim_end(), "");
        if let Some((id, news)) = self.hosted.printed_ends.read(&line)
            && let (Some((replay, job)), Some((outcome, length))) = (self.witness.subject(id), news.end())
        {
            self.append(now, replay, Event::EndPrinted { job, worker: self.worker.clone(), outcome, length });
        }
        let news = self.hosted.patterns.read(&line).and_then(|(id, news)| Some((self.witness.subject(id)?, news)));
        if news.is_some() || (!self.is_ready && self.hosted.patterns.says_ready(&line)) {
            self.become_ready(now);
        }
        self.is_returning |= self.hosted.patterns.says_returning(&line);
        match news {
            Some((job, JobNews::Failed { .. })) if self.is_returning => self.record(now, job, JobNews::Returned),
            Some((job, news)) => self.record(now, job, news),
            None => {}
        }
    }

    /// RQ tells of a failure and then, however much later, of its retry.
    fn record(&mut self, at: Time, job: Subject, news: JobNews) {
        match (self.setbacks.remove(&job), news.end().map(|(outcome, _)| outcome)) {
            (Some((failed, Outcome::Failed)), Some(Outcome::Retried)) => {
                return self.append(failed, job.0, Event::FailureRetried { job: job.1 });
            }
            // A pod's two streams may swap those lines.
            (Some((_, Outcome::Retried)), Some(Outcome::Failed)) if self.hosted.patterns.started.is_some() => return,
            (_, Some(outcome @ (Outcome::Failed | Outcome::Retried))) => _ = self.setbacks.insert(job, (at, outcome)),
            _ => {}
        }
        for (at, replay, event) in self.witness.hear(at, Some(&self.worker), job, news) {
            self.append(at, replay, event);
        }
    }

    fn append(&mut self, at: Time, replay: Option<u32>, event: Event) {
        let line = self.log.as_ref().and_then(|log| log.line(at, replay, event).ok());
        let is_held_up = !self.unwritten.is_empty();
        self.unwritten.extend(line.filter(|_| self.unwritten.len() < MOST_UNWRITTEN).unwrap_or_default());
        if !is_held_up {
            _ = self.write();
        }
    }

    fn write(&mut self) -> Result<()> {
        let Some(log) = self.log.as_ref().filter(|_| !self.unwritten.is_empty()) else { return Ok(()) };
        log.append_lines(&self.unwritten).map(|()| self.unwritten.clear())
    }

    pub fn become_ready(&mut self, now: Time) {
        self.unready_since = None;
        if !std::mem::replace(&mut self.is_ready, true) {
            self.append(now, None, Event::WorkerReady { worker: self.worker.clone() });
        }
    }

    fn last_words(&self) -> String {
        last_words(self.colours.replace_all(&String::from_utf8_lossy(&self.latest_output), "").as_bytes())
    }

    pub fn pass_time(&mut self, now: Time) {
        _ = self.write();
        let (Some(since), patience) = (self.unready_since, self.hosted.patience) else { return };
        match &self.hosted.patterns.ready {
            None if now - since > SURVIVAL => self.become_ready(now),
            // Celery's heartbeat may have told the others that it is ready.
            Some(pattern) if now - since > patience => {
                let text = format!(
                    "worker {} has been silent for worker.patience, {patience}, and no line has matched its `ready` \
                     pattern, `{}`{}",
                    self.worker,
                    pattern.as_str(),
                    self.last_words()
                );
                self.unready_since = None;
                self.append(now, None, Event::WorkerSilent { worker: self.worker.clone(), text });
            }
            _ => {}
        }
    }

    pub fn finish(&mut self, ended_by_itself: bool) -> Result<()> {
        self.read_line(clock::now());
        if ended_by_itself {
            let text = format!("worker.command must run until it is told to stop, but it ended{}", self.last_words());
            self.append(clock::now(), None, Event::Misfit(text));
        }
        self.write()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::analysis::HistoryBuilder;
    use crate::engine::model::event::{EventSink, JobState};
    use crate::live::log_tail::Facts;
    use crate::plan::framework::Framework;
    use crate::store::log_reader::LogReader;

    const START: &str = "10:00:00 test: app.nap(7) (epumgmt-abc-1-7)";
    const FAILURE: &str = "10:00:01 Worker w: job epumgmt-abc-1-7: exception raised while executing (app.nap)";
    const RETRY: &str = "10:00:01 Job epumgmt-abc-1-7: enqueued for retry, 1 remaining";

    fn transcript(events: &Path) -> Transcript {
        let hosted = Hosted {
            command: String::new(),
            patterns: Framework::Rq.patterns(),
            printed_ends: Default::default(),
            patience: Span::secs(1),
            takes_numbers: false,
            is_celery: false,
        };
        let log = EventLog::new(events, "w1".to_owned());
        Transcript::new(hosted, "abc".to_owned(), WorkerId::new("w1"), log, Span::ZERO).unwrap()
    }

    #[test]
    fn events_that_could_not_be_written_follow_when_they_can() {
        let dir = tempfile::tempdir().unwrap();
        let events = dir.path().join("events");
        let mut transcript = transcript(&events);
        transcript.read(format!("{START}\n{FAILURE}\n").as_bytes(), Time::ZERO);
        assert!(transcript.finish(false).is_err());
        std::fs::create_dir(&events).unwrap();
        transcript.pass_time(Time::ZERO);
        let (mut reader, mut count) = (LogReader::new(events), 0);
        reader.read_new(|_| count += 1).unwrap();
        assert_eq!((count, reader.damage(false)), (4, Vec::new()));
    }

    /// What RQ's lines, a minute apart, make of the job: its state, its attempts, and whether the driver is done with it.
    fn fate(lines: &[&str]) -> (JobState, Vec<Outcome>, bool) {
        let dir = tempfile::tempdir().unwrap();
        let mut transcript = transcript(dir.path());
        for (line, minute) in lines.iter().zip(1..) {
            let now = Time::ZERO + Span::secs(60 * minute);
            transcript.pass_time(now);
            transcript.read(format!("{line}\n").as_bytes(), now);
        }
        let (mut builder, mut facts) = (HistoryBuilder::default(), Facts::default());
        let learnt = LogReader::new(dir.path().to_owned()).read_new(|record| {
            builder.record(record.at, record.event.clone());
            facts.learn(record.at, record.event);
        });
        learnt.unwrap();
        let history = builder.finish();
        assert!(history.unseen_starts.is_empty());
        let outcomes = history.attempts.iter().map(|attempt| attempt.outcome).collect();
        (history.jobs[0].state, outcomes, !facts.settled.is_empty())
    }

    #[test]
    fn a_retry_counts_however_late_it_is_told_and_in_either_order() {
        let (failed, retried) = (Outcome::Failed, Outcome::Retried);
        assert_eq!(fate(&[START, FAILURE]), (JobState::Failed, vec![failed], true));
        for [first, second] in [[FAILURE, RETRY], [RETRY, FAILURE]] {
            assert_eq!(fate(&[START, first, second]), (JobState::Unfinished, vec![retried], false));
            assert_eq!(fate(&[START, first, second, START, FAILURE]), (JobState::Failed, vec![retried, failed], true));
        }
    }
}
