//! Says how far a replay has come, once it has lasted long enough for anyone to wonder.

use std::io::{IsTerminal, stderr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::cli::output;

const QUIET: Duration = Duration::from_secs(2);
/// On a terminal, and in a log.
const BETWEEN_BARS: Duration = Duration::from_millis(250);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

/// It is shown until it is dropped.
pub struct Progress {
    done: Arc<AtomicU64>,
    reporter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn new(steps: u64) -> Self {
        let (done, (stop, stopped)) = (Arc::new(AtomicU64::new(0)), channel());
        let seen = done.clone();
        let report = move || {
            let (mut pause, mut bar) = (QUIET, None);
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let done = seen.load(Ordering::Relaxed).min(steps);
                if stderr().is_terminal() {
                    let style = || {
                        ProgressStyle::with_template("Replaying {wide_bar} {percent}%")
                            .unwrap_or(ProgressStyle::default_bar())
                    };
                    bar.get_or_insert_with(|| ProgressBar::new(steps).with_style(style())).set_position(done);
                    pause = BETWEEN_BARS;
                } else {
                    output::note(format_args!("Replaying: {}% of the jobs", done * 100 / steps.max(1)));
                    pause = BETWEEN_LINES;
                }
            }
            bar.inspect(ProgressBar::finish_and_clear);
        };
        Self { done, reporter: std::thread::Builder::new().spawn(report).ok().map(|thread| (stop, thread)) }
    }

    pub fn step(&self) {
        self.done.fetch_add(1, Ordering::Relaxed);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.reporter.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
