//! Once every event is in: one list of what faults did, each with the step that did it.

use std::ops::Range;

use super::HistoryBuilder;
use crate::engine::analysis::history::{History, Strike};
use crate::engine::model::Time;
use crate::engine::model::event::StepKind;
use crate::engine::model::sorting::SharedSort;
use crate::engine::workload::fault;
use crate::engine::workload::fault::Effect;

/// An effect as the events show it, with its time and its worker.
type Felt = (Effect, Range<Time>, Option<u32>);

impl HistoryBuilder {
    pub(super) fn list_faults(&mut self) {
        let history = &self.history;
        let shortages = self.shortages.drain(..).map(|time| (Effect::WithholdMachines, time, None));
        let controller_kills = self.controller_kills.drain(..).map(|at| {
            let outage = history.outage_at(at);
            (Effect::StopController, at..outage.map_or(at, |outage| outage.end.max(at)), None)
        });
        let mut felt: Vec<Felt> = on_workers(history).chain(shortages).chain(controller_kills).collect();
        felt.shared_sort_by_key(|(_, time, _)| time.start);

        let steps = history.steps.iter().filter(|step| step.kind != StepKind::Submit);
        let mut steps: Vec<(u8, Time)> = steps.map(|step| (step.kind as u8, step.planned)).collect();
        steps.sort_unstable();
        // A live fault strikes a moment after its step was planned.
        let latest_step = |kind: StepKind, at: Time| {
            let before = &steps[..steps.partition_point(|&step| step <= (kind as u8, at))];
            before.last().filter(|step| step.0 == kind as u8).map(|&(_, planned)| planned)
        };
        let strike = |(effect, time, worker): Felt| {
            let kinds = fault::definitions().filter(|(_, fault)| fault.effects().any(|own| own == effect));
            let (planned, kind) =
                kinds.map(|(kind, _)| (latest_step(kind, time.start), kind)).max_by_key(|found| found.0)?;
            Some(Strike { kind, planned: planned.unwrap_or(time.start), effect, time, worker })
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
