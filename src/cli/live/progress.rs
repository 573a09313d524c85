//! Shows how a replay is going: one changing line on a terminal, and plain lines elsewhere.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::cli::output;
use crate::live::driver::Progress;

/// Plain lines come when something has changed, but no more often than this.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(60);

pub enum ProgressDisplay {
    Terminal(ProgressBar),
    Lines(RefCell<Option<(Instant, String)>>),
}

impl ProgressDisplay {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{bar:16} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        if std::io::stderr().is_terminal() && !bar.is_hidden() {
            Self::Terminal(bar)
        } else {
            Self::Lines(RefCell::default())
        }
    }

    pub fn show(&self, progress: &Progress) {
        let Progress { jobs, settled, workers, .. } = *progress;
        let outage = if progress.controller_down { " | controller down" } else { "" };
        let next = progress.next.map(|step| format!(" | next: {step}")).unwrap_or_default();
        let awaited = progress.awaited.as_ref().map(|awaited| format!(" | waiting for {awaited}")).unwrap_or_default();
        let state = format!("jobs {settled}/{jobs} | workers {workers}{outage}{next}{awaited}");
        let line = format!("{:>5.0} s | {state}", progress.now.seconds().floor());
        match self {
            Self::Terminal(bar) => {
                bar.set_length(jobs);
                bar.set_position(settled);
                bar.set_message(line);
            }
            Self::Lines(last) => {
                let is_due = |(at, shown): &(Instant, String)| {
                    at.elapsed() >= if *shown == state { LONGEST_GAP } else { SHORTEST_GAP }
                };
                if last.borrow().as_ref().is_none_or(is_due) {
                    output::note(line);
                    last.replace(Some((Instant::now(), state)));
                }
            }
        }
    }
}
