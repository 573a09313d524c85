//! Ends a replay early when the plan does not fit the user's workers, rather than at its deadline.

use anyhow::Result;

use super::log_tail::{Facts, Firsts};
use super::run::LiveRun;
use crate::engine::model::{Span, Time};
use crate::engine::workload::Workload;
use crate::plan::worker::Testimony;
use crate::sys::clock;
use crate::sys::exit::Exit;

pub struct FirstSigns<'a> {
    run: &'a LiveRun,
    origin: Time,
    watched_since: Time,
    /// In real time.
    longest_job: Span,
    /// Whether a job is heard of before its end.
    hears_beginnings: bool,
}

impl<'a> FirstSigns<'a> {
    pub fn new(run: &'a LiveRun, workload: &Workload, origin: Time) -> Self {
        let patterns = run.plan.patterns();
        let hears_beginnings = run.plan.testimony() != Some(Testimony::Output)
            || patterns.started.is_some()
            || patterns.received.is_some();
        Self {
            run,
            origin,
            watched_since: clock::now(),
            longest_job: run.speed().to_real(workload.longest_job()),
            hears_beginnings,
        }
    }

    /// For how long a worker may be at a job without a word.
    pub fn longest_silence(&self) -> Span {
        if self.hears_beginnings { Span::ZERO } else { self.longest_job }
    }

    pub fn check(&self, now: Time, facts: &Facts) -> Result<()> {
        let (plan, Firsts { submission, news, start, end, hindrance }) = (&self.run.plan, &facts.firsts);
        if plan.framework().is_none() || end.is_some() {
            return Ok(());
        }
        if let Some((_, misfit)) = facts
            .misfit(self.watched_since)
            .filter(|(at, _)| (self.origin..hindrance.unwrap_or(Time::NEVER)).contains(at))
        {
            return Err(Exit::Environment.because(misfit));
        }
        // On a shared queue others' jobs may come first.
        if hindrance.is_some() || plan.queue.capabilities().is_shared {
            return Ok(());
        }
        let living = facts.workers.iter().filter(|(_, worker)| worker.ended.is_none());
        let Some((ready, worker)) = living.filter_map(|(id, worker)| Some((worker.ready?, id))).min() else {
            return Ok(());
        };
        let (patience, log) = (plan.patience(), self.run.folder.file(&format!("logs/{worker}.log")));
        let output = || match std::fs::read(&log) {
            Ok(output) => {
                format!(". The output of {worker} is in {}{}", log.display(), crate::sys::shell::last_words(&output))
            }
            Err(_) => String::new(),
        };
        let is_overdue = |since: Time, silence: Span| now - since.max(ready) > silence + patience;
        if news.is_none() && submission.is_some_and(|at| is_overdue(at, self.longest_silence())) {
            let cause = match plan.testimony() {
                Some(Testimony::Output) => "no pattern matches its output with a job's id or key",
                _ => "it sends no task events",
            };
            return Err(Exit::Environment.because(format!(
                "no worker has told of a job within worker.patience, {patience}: either it does not read queue.name, \
                 as when its command names other queues, or {cause}{}",
                output()
            )));
        }
        if plan.has_own_completed_pattern()
            && facts.running_attempts() > 0
            && start.is_some_and(|at| is_overdue(at, self.longest_job))
        {
            return Err(Exit::Environment.because(format!(
                "worker.patterns.completed has matched no line, {patience} after a job should have ended; correct it, or \
                 raise worker.patience if jobs take longer than the workload says{}",
                output()
            )));
        }
        Ok(())
    }
}
