//! When the controller's loops next run. A timer is set only while something has changed since its last pass.

use super::config::Loops;
use crate::engine::model::random::Draw;
use crate::engine::model::{Span, Time};

const SECOND: Span = Span::secs(1);
/// Of the checks on time limits and on booting nodes.
const JOB_CHECKS: Span = Span::secs(30);

/// Instants a period apart. Nothing records where the real ones lay, so the seed picks that.
#[derive(Clone, Copy)]
pub struct Beat {
    phase: Time,
    period: Span,
}

impl Beat {
    pub fn new(seed: u64, purpose: &str, period: Span) -> Self {
        Self { phase: Time::ZERO + period.times(Draw::new(seed, purpose).share()), period }
    }

    pub fn at_or_before(self, time: Time) -> Time {
        time - Span((time - self.phase).0.rem_euclid(self.period.0))
    }

    pub fn after(self, time: Time) -> Time {
        self.at_or_before(time) + self.period
    }
}

#[derive(Clone, Copy, Default)]
pub struct Due {
    pub quick: bool,
    pub full: bool,
    pub backfill: bool,
}

pub struct Timers<'a> {
    loops: &'a Loops,
    seconds: Beat,
    full_beat: Option<Beat>,
    pub job_checks: Beat,
    last_on_timer: Time,
    last_backfill: Time,
    /// Backfill keeps its beat while jobs wait. Otherwise it runs as soon as anything changes.
    backfill_is_idle: bool,
    quick: Option<Time>,
    full: Option<Time>,
    backfill: Option<Time>,
    pub due: Due,
}

impl<'a> Timers<'a> {
    pub fn new(loops: &'a Loops, seed: u64, start: Time) -> Self {
        let interval = loops.backfill.as_ref().map_or(SECOND, |backfill| backfill.interval);
        Self {
            loops,
            seconds: Beat::new(seed, "second", SECOND),
            full_beat: loops.full_interval.map(|interval| Beat::new(seed, "main loop", interval)),
            job_checks: Beat::new(seed, "job checks", JOB_CHECKS),
            last_on_timer: start - loops.batch_delay,
            last_backfill: Beat::new(seed, "backfill", interval).at_or_before(start),
            backfill_is_idle: false,
            quick: None,
            full: None,
            backfill: None,
            due: Due::default(),
        }
    }

    pub fn next(&self) -> Option<Time> {
        [self.quick, self.full, self.backfill].into_iter().flatten().min()
    }

    /// Something has changed that the periodic passes should see.
    pub fn touch(&mut self, now: Time) {
        self.full = self.full.or_else(|| Some(self.full_beat?.after(now)));
        self.backfill = self.backfill.or_else(|| {
            let beat = Beat { phase: self.last_backfill, period: self.loops.backfill.as_ref()?.interval };
            Some(if self.backfill_is_idle {
                self.seconds.after(now).max(beat.phase + beat.period)
            } else {
                beat.after(now)
            })
        });
    }

    /// As a submission does.
    pub fn ask_for_pass(&mut self, now: Time) {
        self.quick.get_or_insert(self.seconds.after(now).max(self.last_on_timer + self.loops.batch_delay));
        self.touch(now);
    }

    /// As the release of nodes does.
    pub fn pass_at_once(&mut self, now: Time) {
        if self.loops.defers {
            self.ask_for_pass(now)
        } else {
            self.due.quick = true
        }
        self.touch(now);
    }

    pub fn expire(&mut self, now: Time, jobs_wait: bool) {
        let take = |timer: &mut Option<Time>| timer.take_if(|due| *due <= now).is_some();
        if take(&mut self.full) {
            (self.due.full, self.quick, self.last_on_timer) = (true, None, now);
        }
        if take(&mut self.quick) {
            (self.due.quick, self.last_on_timer) = (true, now);
        }
        if take(&mut self.backfill) {
            (self.due.backfill, self.last_backfill, self.backfill_is_idle) = (true, now, !jobs_wait);
        }
    }
}
