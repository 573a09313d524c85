//! Follows what the user's worker prints in a pod, into the run's `logs` and through the plan's patterns.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use tokio::sync::watch;

use crate::engine::model::event::{Event, Unproven};
use crate::engine::model::{Span, Time};
use crate::live::run::LiveRun;
use crate::live::users_workers;
use crate::live::worker::Transcript;
use crate::pool::kubernetes::kubectl::Kubectl;
use crate::pool::kubernetes::pod::Pod;
use crate::store::event_log::EventLog;
use crate::sys::clock;
use crate::sys::identity::unique;

const TICK: Duration = Duration::from_millis(200);
const RETRY: Duration = Duration::from_secs(1);
/// The end of a container's output, and the news of its end, come within this time of each other.
const SETTLING: Span = Span::secs(5);
const FAILURES_TOLERATED: u32 = 3;

struct Reader {
    run: Rc<LiveRun>,
    kubectl: Kubectl,
    transcript: Transcript,
    /// Each line as kubectl gives it, after its time.
    copy: File,
    /// The time of the last line that was read.
    cursor: Option<Timestamp>,
}

pub async fn follow(run: Rc<LiveRun>, kubectl: Kubectl, mut state: watch::Receiver<Pod>) {
    let Ok(pod) = state.wait_for(|pod| pod.has_run).await.map(|pod| pod.clone()) else { return };
    let outcome = async { Reader::open(run.clone(), kubectl, &pod)?.read_all(state).await }.await;
    let Err(error) = outcome else { return };
    let reason = format!("the output of pod `{}` could not be read to its end: {error:#}", pod.id);
    _ = match run.plan.depends_on_worker_logs() {
        true => run.recorder.record(Event::Unproven { what: Unproven::Ends, reason }),
        false => run.recorder.notice(&reason),
    };
}

fn split(line: &[u8]) -> Option<(Timestamp, &[u8])> {
    let space = line.iter().position(|&byte| byte == b' ')?;
    Some((std::str::from_utf8(&line[..space]).ok()?.parse().ok()?, &line[space + 1..]))
}

impl Reader {
    fn open(run: Rc<LiveRun>, kubectl: Kubectl, pod: &Pod) -> Result<Self> {
        let log = EventLog::new(&run.folder.events_dir(), unique(pod.id.as_str()));
        let hosted = users_workers::hosted(&run.plan, String::new());
        let mut transcript = Transcript::new(hosted, run.folder.manifest.id.clone(), pod.id.clone(), log, Span::ZERO)?;
        let path = run.folder.dir("logs")?.join(format!("{}.log", pod.id));
        let (copy, mut cursor) = (File::options().create(true).append(true).read(true).open(path)?, None);
        // What an earlier watch has read.
        for line in BufReader::new(&copy).split(b'\n') {
            if let Some((at, text)) = split(&line?) {
                transcript.recall(text, Time(at.as_microsecond()));
                cursor = Some(at);
            }
        }
        Ok(Self { run, kubectl, transcript, copy, cursor })
    }

    async fn read_all(&mut self, mut state: watch::Receiver<Pod>) -> Result<()> {
        let (mut crashes, mut failures) = (state.borrow().crashes, 0);
        loop {
            let pod = state.borrow_and_update().clone();
            if pod.crashes > crashes {
                crashes = pod.crashes;
                _ = self.read(&pod, pod.running_since.map_or("--follow", |_| "--previous"), &mut state).await;
                self.transcript.break_off(clock::now(), pod.last_crash.as_ref().map(|crash| crash.exit_code));
            }
            let read = self.read(&pod, "--follow", &mut state).await;
            failures = if read.is_ok() { 0 } else { failures + 1 };
            if let Some(error) = read.as_ref().err().filter(|_| failures == FAILURES_TOLERATED) {
                let text = format!("the output of pod `{}` cannot be read: {error:#}", pod.id);
                let is_evidence = self.run.plan.depends_on_worker_logs();
                self.run.recorder.record(if is_evidence { Event::Misfit(text) } else { Event::Notice(text) })?;
            }
            // The output also ends when only the connection does.
            let pause = match (&read, pod.running_since) {
                (Ok(()), None) => Duration::MAX,
                (Ok(()), Some(_)) => SETTLING.duration(),
                (Err(_), _) => RETRY * failures.min(10),
            };
            let has_changed =
                |now: &Pod| now.ended.is_some() || now.crashes > crashes || now.running_since != pod.running_since;
            _ = tokio::time::timeout(pause, state.wait_for(has_changed)).await;
            if pod.ended.is_some() || (read.is_ok() && state.borrow().ended.is_some()) {
                return self.transcript.finish(false).and(read);
            }
        }
    }

    /// Reads the lines after the cursor, until the container or the connection ends.
    async fn read(&mut self, pod: &Pod, flag: &str, state: &mut watch::Receiver<Pod>) -> Result<()> {
        let launched = self.run.folder.manifest.created;
        let (since, mut is_repeat) = (self.cursor.unwrap_or(launched), self.cursor.is_some());
        let (container, since_flag) = (format!("--container={}", pod.container), format!("--since-time={since:.0}"));
        let mut lines =
            self.kubectl.stream(&["logs", pod.id.as_str(), &container, "--timestamps", &since_flag, flag])?;
        let (mut ticks, mut silent_since) = (tokio::time::interval(TICK), clock::now());
        loop {
            tokio::select! {
                biased;
                line = lines.next_line() => {
                    let Some(line) = line? else { return Ok(()) };
                    let Some((at, text)) = split(&line) else { continue };
                    is_repeat &= at <= since;
                    if !is_repeat {
                        (self.cursor, silent_since) = (Some(at), clock::now());
                        self.transcript.read(text, Time(at.as_microsecond()).min(silent_since));
                        self.copy.write_all(&line)?;
                    }
                }
                _ = ticks.tick() => {
                    let (now, pod) = (clock::now(), state.borrow());
                    // One that is older than the run said that it was ready before the first line that is read.
                    if pod.is_ready && pod.running_since.is_some_and(|at| at < self.run.launched()) {
                        self.transcript.become_ready(now);
                    }
                    self.transcript.pass_time(now);
                    if pod.ended.is_some_and(|at| now - at.max(silent_since) > SETTLING) {
                        bail!("the pod is gone, and its node has not closed the output");
                    }
                }
            }
        }
    }
}
