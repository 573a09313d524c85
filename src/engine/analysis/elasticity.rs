//! How closely supply followed demand, and what faults cost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use serde::Serialize;

use super::History;
use super::history::{Attempt, Job, JobState, Strike, Worker};
use super::series::Series;
use crate::engine::model::event::{Outcome, StepKind};
use crate::engine::model::run::RunInfo;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time};
use crate::engine::workload::fault::{Effect, definition};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Elasticity {
    /// Workers too few, and too many, on average over the whole run.
    pub under_accuracy: f64,
    pub over_accuracy: f64,
    pub under_timeshare: f64,
    pub over_timeshare: f64,
    /// How many more steps of one worker the supply took than the demand.
    pub jitter_per_min: f64,
    /// Attempts that ended with their worker, and how long they had run.
    pub killed_attempts: u64,
    pub wasted_work_s: f64,
    /// Those of them whose worker no fault struck.
    pub killed_without_fault: u64,
    /// Over the workers' faults that the pool recovered from.
    pub mean_recovery_s: Option<f64>,
    pub max_recovery_s: Option<f64>,
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fault {
    pub kind: StepKind,
    pub at_s: f64,
    pub workers: u32,
    /// Absent if the run ended first.
    pub recovery_s: Option<f64>,
}

/// A stretch of time in which neither changes.
#[derive(Clone, Copy)]
pub struct Balance {
    pub from: Time,
    pub until: Time,
    /// Workers that are ready and not paused.
    pub supply: i64,
    /// Workers that would give every waiting and running job a slot.
    pub demand: i64,
}

/// The pool has recovered at the first time from `at` at which it meets demand or is back at `level`.
struct Setback {
    strike: Strike,
    at: Time,
    level: i64,
    recovered: Option<Time>,
}

pub struct Provisioning<'a> {
    period: Range<Time>,
    supply: Series,
    arrivals: Arrivals<'a>,
    /// When jobs were settled, in order.
    departures: Vec<Time>,
    slots: u64,
}

/// When jobs were submitted, in order.
enum Arrivals<'a> {
    /// Most runs number their jobs that way, and need no copy.
    ById(&'a [Job]),
    Sorted(Vec<Time>),
}

impl<'a> Arrivals<'a> {
    fn of(jobs: &'a [Job]) -> Self {
        if jobs.is_sorted_by_key(|job| job.submitted) {
            return Self::ById(jobs);
        }
        let mut times = Vec::from_iter(jobs.iter().map(|job| job.submitted));
        times.sort_unstable();
        Self::Sorted(times)
    }

    fn get(&self, index: usize) -> Option<Time> {
        match self {
            Self::ById(jobs) => jobs.get(index).map(|job| job.submitted),
            Self::Sorted(times) => times.get(index).copied(),
        }
    }
}

impl<'a> Provisioning<'a> {
    /// Absent for a run without jobs, or one that does not say when its workers were up.
    pub fn of(info: &RunInfo, history: &'a History) -> Option<Self> {
        let up = |worker: &Worker| worker.ready.or(worker.started.filter(|_| !info.source.is_replay()));
        if history.cluster.is_some() || !history.workers.iter().any(|worker| up(worker).is_some()) {
            return None;
        }
        let supply = Series::overlapping(
            history.workers.iter().filter_map(|worker| Some((up(worker)?, worker))).flat_map(awake),
        );
        let (arrivals, mut departures) = (Arrivals::of(&history.jobs), Vec::with_capacity(history.jobs.len()));
        let settled = history.jobs.iter().filter(|job| job.state != JobState::Unfinished);
        departures.extend(settled.map(|job| job.settled.max(job.submitted)));
        departures.sort_unstable();
        let start = if info.source.is_replay() { Time::ZERO } else { arrivals.get(0)? };
        let end = if departures.len() < history.jobs.len() { history.end() } else { *departures.last()? };
        (start < end).then(|| Self {
            period: start..end,
            supply,
            arrivals,
            departures,
            slots: info.slots.max(1).into(),
        })
    }

    /// From the start of the measured period on. The last stretch never ends.
    pub fn balances(&self) -> impl Iterator<Item = Balance> {
        let (mut from, mut changes, mut arrived, mut departed) = (self.period.start, 0, 0, 0);
        let supplies = self.supply.points();
        std::iter::from_fn(move || {
            if from == Time::NEVER {
                return None;
            }
            let until = (pass(|index| supplies.get(index).map(|&(at, _)| at), &mut changes, from))
                .min(pass(|index| self.arrivals.get(index), &mut arrived, from))
                .min(pass(|index| self.departures.get(index).copied(), &mut departed, from));
            let (supply, jobs) =
                (supplies[..changes].last().map_or(0, |&(_, level)| level), (arrived - departed) as u64);
            let demand = if self.slots == 1 { jobs } else { jobs.div_ceil(self.slots) } as i64;
            Some(Balance { from: std::mem::replace(&mut from, until), until, supply, demand })
        })
    }
}

/// Moves `index` past the times up to `now`, and returns the next.
#[inline(always)]
fn pass(times: impl Fn(usize) -> Option<Time>, index: &mut usize, now: Time) -> Time {
    let time = |index: usize| times(index).unwrap_or(Time::NEVER);
    // Whether there is one cannot be predicted, but there is seldom a second.
    *index += usize::from(time(*index) <= now);
    while time(*index) <= now {
        *index += 1;
    }
    time(*index)
}

fn awake((up, worker): (Time, &Worker)) -> impl Iterator<Item = Range<Time>> {
    let end = worker.ended.map_or(Time::NEVER, |(at, _)| at);
    let starts = [up].into_iter().chain(worker.pauses.iter().map(move |pause| pause.end.max(up)));
    starts.zip(worker.pauses.iter().map(|pause| pause.start).chain([end])).map(|(start, end)| start..end)
}

pub fn measure(info: &RunInfo, history: &History) -> Option<Elasticity> {
    let provisioning = Provisioning::of(info, history)?;
    let mut recoveries =
        Recoveries { setbacks: setbacks(info, history, &provisioning.supply), begun: 0, open: BinaryHeap::new() };
    let mut balances = provisioning.balances().inspect(|&balance| recoveries.watch(balance));
    let accuracy = accuracy(balances.by_ref(), provisioning.period.clone());
    balances.for_each(drop);
    let faults = faults(history, recoveries.setbacks);
    let recoveries: Vec<f64> = faults
        .iter()
        .filter(|fault| definition(fault.kind).is_some_and(|it| it.effects().any(takes_supply)))
        .filter_map(|fault| fault.recovery_s)
        .collect();
    let killed = history.attempts.iter().filter(|attempt| attempt.outcome == Outcome::Killed);
    let killed: Vec<&Attempt> = killed.collect();
    Some(Elasticity {
        killed_attempts: killed.len() as u64,
        wasted_work_s: killed.iter().map(|attempt| attempt.end - attempt.start).sum::<Span>().seconds(),
        killed_without_fault: killed.iter().filter(|attempt| history.is_killed_without_fault(attempt)).count() as u64,
        mean_recovery_s: (!recoveries.is_empty()).then(|| recoveries.iter().sum::<f64>() / recoveries.len() as f64),
        max_recovery_s: recoveries.into_iter().reduce(f64::max),
        faults,
        ..accuracy
    })
}

/// The SPEC Research Group's metrics, as BUNGEE computes them.
fn accuracy(balances: impl Iterator<Item = Balance>, period: Range<Time>) -> Elasticity {
    let (mut sums, mut steps, mut before) = (Elasticity::default(), 0, None);
    for Balance { from, until, supply, demand } in balances.take_while(|balance| balance.from < period.end) {
        let length = (until.min(period.end) - from).0 as f64;
        sums.under_accuracy += (demand - supply).max(0) as f64 * length;
        sums.over_accuracy += (supply - demand).max(0) as f64 * length;
        sums.under_timeshare += if supply < demand { length } else { 0.0 };
        sums.over_timeshare += if supply > demand { length } else { 0.0 };
        let (last_supply, last_demand) = before.replace((supply, demand)).unwrap_or((supply, demand));
        steps += (supply - last_supply).abs() - (demand - last_demand).abs();
    }
    let length = period.end - period.start;
    for sum in [&mut sums.under_accuracy, &mut sums.over_accuracy, &mut sums.under_timeshare, &mut sums.over_timeshare]
    {
        *sum /= length.0 as f64;
    }
    Elasticity { jitter_per_min: steps as f64 * 60.0 / length.seconds(), ..sums }
}

/// In time order.
fn setbacks(info: &RunInfo, history: &History, supply: &Series) -> Vec<Setback> {
    let boots = history
        .workers
        .iter()
        .filter_map(|worker| Some((worker.life(Time::NEVER)?, worker.ready.unwrap_or(Time::NEVER))));
    let booting = Series::overlapping(boots.map(|(life, ready)| life.start..life.end.min(ready)));
    let setback = |strike: &Strike| {
        let (at, was_ready) = match strike.effect {
            Effect::FreezeWorkers => (strike.time.start, true),
            Effect::EndWorkers(_) => (strike.time.end, history.workers[strike.worker? as usize].ready.is_some()),
            Effect::WithholdMachines => (strike.time.end, true),
            // The others take no worker from the pool.
            _ => return None,
        };
        // Losing a worker that was still booting takes nothing from supply, but from the supply that was on its way.
        let on_its_way = if was_ready || !info.source.is_replay() { 0 } else { booting.at(at - Span(1)) };
        // A victim that is slow to die may be there beside its replacement, and the two make no level to return to.
        let level = supply.at(strike.time.start - Span(1)).min(supply.at(strike.planned - Span(1)));
        Some(Setback { strike: strike.clone(), at, level: level + on_its_way, recovered: None })
    };
    let mut setbacks: Vec<Setback> = history.faults.iter().filter_map(setback).collect();
    setbacks.shared_sort_by_key(|setback| setback.at);
    setbacks
}

struct Recoveries {
    setbacks: Vec<Setback>,
    begun: usize,
    /// The level and index of each that has begun and not ended.
    open: BinaryHeap<Reverse<(i64, usize)>>,
}

impl Recoveries {
    fn watch(&mut self, Balance { from, until, supply, demand }: Balance) {
        while let Some(setback) = self.setbacks.get(self.begun).filter(|setback| setback.at < until) {
            self.open.push(Reverse((setback.level, self.begun)));
            self.begun += 1;
        }
        while let Some(&Reverse((_, index))) =
            self.open.peek().filter(|Reverse((level, _))| supply >= demand.min(*level))
        {
            self.setbacks[index].recovered = Some(from.max(self.setbacks[index].at));
            self.open.pop();
        }
    }
}

fn takes_supply(effect: Effect) -> bool {
    matches!(effect, Effect::FreezeWorkers | Effect::EndWorkers(_) | Effect::WithholdMachines)
}

/// In time order. A fault that struck several workers has recovered when it has for the last of them.
fn faults(history: &History, setbacks: Vec<Setback>) -> Vec<Fault> {
    let mut by_step = BTreeMap::new();
    for Setback { strike: Strike { kind, planned, worker, .. }, at, recovered, .. } in setbacks {
        let unharmed = Fault { kind, at_s: planned.seconds(), workers: 0, recovery_s: Some(0.0) };
        let fault = by_step.entry((kind as u8, planned)).or_insert(unharmed);
        fault.workers += u32::from(worker.is_some());
        fault.recovery_s = fault.recovery_s.zip(recovered).map(|(longest, end)| longest.max((end - at).seconds()));
    }
    // These have no recovery but their own end.
    for strike in
        history.faults.iter().filter(|strike| !takes_supply(strike.effect) && strike.effect != Effect::StopController)
    {
        let (kind, length) = (strike.kind, (strike.time.end - strike.time.start).seconds());
        let fault = Fault { kind, at_s: strike.planned.seconds(), workers: 0, recovery_s: Some(length) };
        by_step.entry((kind as u8, strike.planned)).or_insert(fault).workers += u32::from(strike.worker.is_some());
    }
    let controller_kills = history.controller_kills().map(|at| {
        let outage = history.outage_at(at);
        let recovery_s = outage.filter(|outage| outage.recovered).map(|outage| (outage.end - at).seconds().max(0.0));
        Fault { kind: StepKind::KillController, at_s: at.seconds(), workers: 0, recovery_s }
    });
    let mut faults: Vec<Fault> = by_step.into_values().chain(controller_kills).collect();
    faults.shared_sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_metrics_of_the_worked_example() {
        let minute = |count: i64| Time::ZERO + Span::secs(60 * count);
        let steps = [(2, 2), (4, 2), (4, 6), (2, 3)].into_iter().zip(0..);
        let balances = steps.map(|((demand, supply), step)| Balance {
            from: minute(step),
            until: minute(step + 1),
            supply,
            demand,
        });
        let expected = Elasticity {
            under_accuracy: 0.5,
            over_accuracy: 0.75,
            under_timeshare: 0.25,
            over_timeshare: 0.5,
            jitter_per_min: 0.75,
            ..Elasticity::default()
        };
        assert_eq!(accuracy(balances, minute(0)..minute(4)), expected);
    }
}
