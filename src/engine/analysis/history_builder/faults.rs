//! Once every event is in: one list of what faults did, each with the step that did it.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::HistoryBuilder;
use crate::engine::analysis::history::{History, Strike};
use crate::engine::model::event::StepKind;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::{Span, Time, WorkerId};
use crate::engine::workload::fault;
use crate::engine::workload::fault::Effect;

/// An effect as the events show it, with its time and its worker.
type Felt = (Effect, Range<Time>, Option<u32>);

/// How far a worker's clock may still be off, once it is corrected.
const CLOCK_SLACK: Span = Span::secs(1);

pub(super) struct Applied {
    pub step: u32,
    pub kind: StepKind,
    pub workers: Vec<WorkerId>,
    pub time: Range<Time>,
    pub name: Option<Box<str>>,
}

impl HistoryBuilder {
    pub(super) fn find_missed_job_kills(&mut self) {
        self.job_kills.shared_sort();
        for (ordered, step, workers) in &self.job_kill_orders {
            let later = &self.job_kills[self.job_kills.partition_point(|(at, _)| *at + CLOCK_SLACK < *ordered)..];
            if !later.iter().any(|(_, worker)| workers.contains(worker)) {
                self.missed_steps.insert(*step);
            }
        }
    }

    /// Those that have an event of their own, each with the name that it gives.
    fn stated(&mut self) -> Vec<(Felt, Option<Box<str>>)> {
        if self.applied_faults.is_empty() && self.job_kills.is_empty() {
            return Vec::new();
        }
        // A resumed driver may have applied one again.
        self.applied_faults.shared_sort_by_key(|fault| (fault.step, fault.time.start));
        self.applied_faults.dedup_by_key(|fault| fault.step);
        let history = &self.history;
        let indices: FxHashMap<&WorkerId, u32> = history.workers.iter().map(|worker| &worker.id).zip(0..).collect();
        let kills = self.job_kills.iter().map(|(at, worker)| (Effect::EndJobs, *at..*at, indices.get(worker).copied()));
        let mut felt = Vec::from_iter(kills.map(|kill| (kill, None)));
        for Applied { kind, workers, time, name, .. } in &self.applied_faults {
            let Some(definition) = fault::definition(*kind) else { continue };
            let time = time.start..time.end.min(history.end()).max(time.start);
            let struck = workers.iter().filter_map(|worker| indices.get(worker).copied()).map(Some);
            let struck = struck.chain(workers.is_empty().then_some(None));
            felt.extend(struck.map(|worker| ((definition.onset, time.clone(), worker), name.clone())));
        }
        felt
    }

    pub(super) fn list_faults(&mut self) {
        let (stated, history) = (self.stated(), &self.history);
        let shortages = self.shortages.drain(..).map(|time| (Effect::WithholdMachines, time, None));
        let controller_kills = self.controller_kills.drain(..).map(|at| {
            let outage = history.outage_at(at);
            (Effect::StopController, at..outage.map_or(at, |outage| outage.end.max(at)), None)
        });
        let unnamed = on_workers(history).chain(shortages).chain(controller_kills).map(|felt| (felt, None));
        let mut felt = Vec::from_iter(unnamed.chain(stated));
        felt.shared_sort_by_key(|((_, time, _), _)| time.start);

        let steps = history.steps.iter().filter(|step| step.kind != StepKind::Submit);
        let mut steps: Vec<(u8, Time)> = steps.map(|step| (step.kind as u8, step.planned)).collect();
        steps.sort_unstable();
        // A live fault strikes a moment after its step was planned.
        let latest_step = |kind: StepKind, at: Time| {
            let before = &steps[..steps.partition_point(|&step| step <= (kind as u8, at))];
            before.last().filter(|step| step.0 == kind as u8).map(|&(_, planned)| planned)
        };
        let strike = |((effect, time, worker), name): (Felt, _)| {
            let kinds = fault::definitions().filter(|(_, fault)| fault.effects().any(|own| own == effect));
            let (planned, kind) =
                kinds.map(|(kind, _)| (latest_step(kind, time.start), kind)).max_by_key(|found| found.0)?;
            Some(Strike { kind, planned: planned.unwrap_or(time.start), effect, time, worker, name })
        };
        self.history.faults = felt.into_iter().filter_map(strike).collect();
    }
}

fn on_workers(history: &History) -> impl Iterator<Item = Felt> {
    history.workers.iter().zip(0..).flat_map(|(worker, index)| {
        let pauses = worker.pauses.iter().map(move |pause| (Effect::FreezeWorkers, pause.clone(), Some(index)));
        let end = worker.ended.filter(|(_, cause)| cause.is_injected_fault()).map(|(at, cause)| {
            let effect = Effect::EndWorkers(cause);
            let is_sudden = fault::definitions().any(|(_, fault)| fault.onset == effect);
            (effect, worker.draining.filter(|_| !is_sudden).unwrap_or(at)..at, Some(index))
        });
        pauses.chain(end)
    })
}
