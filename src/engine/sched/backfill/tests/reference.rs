//! The classic schedulers and greedy, written the slow and obvious way, for jobs that are never killed.

use super::Spec;
use crate::engine::sched::backfill::{Order, Scheduler, Settings, Simultaneous};

pub struct Reference<'a> {
    jobs: &'a [Spec],
    settings: &'a Settings,
    now: i64,
    queue: Vec<usize>,
    /// In the order in which they started.
    running: Vec<usize>,
    /// Conservative's bookings, and then the real starts.
    pub starts: Vec<i64>,
    /// The start that conservative first promised to each job.
    pub promises: Vec<i64>,
}

impl<'a> Reference<'a> {
    /// `jobs` are in order of submission.
    pub fn run(jobs: &'a [Spec], settings: &'a Settings) -> Self {
        let unset = vec![i64::MAX; jobs.len()];
        let mut this =
            Self { jobs, settings, now: 0, queue: vec![], running: vec![], starts: unset.clone(), promises: unset };
        let mut arrived = 0;
        while arrived < jobs.len() || !this.running.is_empty() {
            let end = |job: &usize| this.starts[*job] + jobs[*job].walltime;
            let now = this.running.iter().map(end).chain(jobs.get(arrived).map(|job| job.submit)).min().unwrap();
            let ends = this.running.iter().copied().filter(|job| end(job) == now).collect();
            let arrivals = arrived..jobs.partition_point(|job| job.submit <= now);
            (this.now, arrived) = (now, arrivals.end);
            this.instant(arrivals.collect(), ends);
        }
        this
    }

    fn instant(&mut self, arrivals: Vec<usize>, ends: Vec<usize>) {
        if self.settings.simultaneous == Simultaneous::AllAtOnce || self.settings.scheduler == Scheduler::Greedy {
            if !ends.is_empty() {
                self.end(&ends);
            }
            arrivals.into_iter().for_each(|job| self.arrive(job));
            return self.pass();
        }
        for job in arrivals {
            self.arrive(job);
            if self.settings.scheduler != Scheduler::Easy || self.jobs[job].width <= self.free(self.now, &self.running)
            {
                self.pass();
            }
        }
        for job in ends {
            self.end(&[job]);
            self.pass();
        }
    }

    fn planned_end(&self, job: usize) -> i64 {
        self.starts[job] + self.jobs[job].request
    }

    fn free(&self, at: i64, booked: &[usize]) -> i64 {
        let covering = booked.iter().filter(|&&job| self.starts[job] <= at && at < self.planned_end(job));
        i64::from(self.settings.nodes) - covering.map(|&job| self.jobs[job].width).sum::<i64>()
    }

    fn earliest(&self, job: usize, booked: &[usize]) -> i64 {
        let Spec { width, request, .. } = self.jobs[job];
        let fits = |start: &i64| {
            let changes =
                booked.iter().map(|&other| self.starts[other]).filter(|at| (*start..start + request).contains(at));
            changes.chain([*start]).all(|at| self.free(at, booked) >= width)
        };
        booked.iter().map(|&other| self.planned_end(other).max(self.now)).chain([self.now]).filter(fits).min().unwrap()
    }

    fn rebook(&mut self, job: usize) {
        let others: Vec<usize> =
            self.running.iter().chain(&self.queue).copied().filter(|other| *other != job).collect();
        self.starts[job] = self.earliest(job, &others);
    }

    fn arrive(&mut self, job: usize) {
        self.queue.push(job);
        self.queue.sort_by_key(|&job| {
            let Spec { width, request, .. } = self.jobs[job];
            match self.settings.order {
                Order::Arrival => 0,
                Order::Shortest => request,
                Order::SmallestArea => width * request,
                Order::LargestArea => -width * request,
            }
        });
        if self.settings.scheduler == Scheduler::Conservative {
            self.rebook(job);
            self.promises[job] = self.starts[job];
        }
    }

    fn end(&mut self, jobs: &[usize]) {
        self.running.retain(|job| !jobs.contains(job));
        for job in self.queue.clone() {
            if self.settings.scheduler == Scheduler::Conservative && self.starts[job] > self.now {
                self.rebook(job);
            }
        }
    }

    fn pass(&mut self) {
        // The blocked head's start, and the nodes that are spare then.
        let mut shadow: Option<(i64, i64)> = None;
        for job in self.queue.clone() {
            let Spec { width, request, .. } = self.jobs[job];
            let fits = width <= self.free(self.now, &self.running);
            let starts = match (self.settings.scheduler, &mut shadow) {
                (Scheduler::Conservative, _) => self.starts[job] == self.now,
                (Scheduler::Fcfs, _) if !fits => return,
                (Scheduler::Easy, None) if !fits => {
                    let start = self.earliest(job, &self.running);
                    shadow = Some((start, self.free(start, &self.running) - width));
                    false
                }
                (Scheduler::Easy, Some((start, spare))) if fits && self.now + request > *start => {
                    let takes_spare = width <= *spare;
                    *spare -= if takes_spare { width } else { 0 };
                    takes_spare
                }
                _ => fits,
            };
            if starts {
                self.starts[job] = self.now;
                self.queue.retain(|other| *other != job);
                self.running.push(job);
            }
        }
    }
}
