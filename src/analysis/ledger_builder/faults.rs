//! Once every event is in: one list of what faults did, each with the step that did it.

use std::ops::Range;

use super::LedgerBuilder;
use crate::analysis::ledger::{Ledger, Strike};
use crate::model::Time;
use crate::model::event::StepKind;
use crate::workload::fault::{self, Effect};

/// An effect as the events show it, with its time and its worker.
type Felt = (Effect, Range<Time>, Option<u32>);

impl LedgerBuilder {
    pub(super) fn list_faults(&mut self) {
        let ledger = &self.ledger;
        let shortages = self.shortages.drain(..).map(|time| (Effect::WithholdMachines, time, None));
        let controller_kills = self.controller_kills.drain(..).map(|at| {
            let outage = ledger.outage_at(at);
            (Effect::StopController, at..outage.map_or(at, |outage| outage.end.max(at)), None)
        });
        let mut felt: Vec<Felt> = on_workers(ledger).chain(shortages).chain(controller_kills).collect();
        felt.sort_by_key(|(_, time, _)| time.start);

        let steps = ledger.steps.iter().filter(|step| step.kind != StepKind::Submit);
        let mut steps: Vec<(u8, Time)> = steps.map(|step| (step.kind as u8, step.planned)).collect();
        steps.sort_unstable();
        // A live fault strikes a moment after its step was planned.
        let latest_step = |kind: StepKind, at: Time| {
            let before = &steps[..steps.partition_point(|&step| step <= (kind as u8, at))];
            before.last().filter(|step| step.0 == kind as u8).map(|&(_, planned)| planned)
        };
        let strike = |(effect, time, node): Felt| {
            let kinds = fault::definitions().filter(|(_, fault)| fault.effects().any(|own| own == effect));
            let (planned, kind) =
                kinds.map(|(kind, _)| (latest_step(kind, time.start), kind)).max_by_key(|found| found.0)?;
            Some(Strike { kind, planned: planned.unwrap_or(time.start), effect, time, node })
        };
        self.ledger.faults = felt.into_iter().filter_map(strike).collect();
    }
}

fn on_workers(ledger: &Ledger) -> impl Iterator<Item = Felt> {
    ledger.nodes.iter().zip(0..).flat_map(|(node, index)| {
        let pauses = node.pauses.iter().map(move |pause| (Effect::FreezeWorkers, pause.clone(), Some(index)));
        let end = node.ended.filter(|(_, cause)| cause.is_injected_fault()).map(|(at, cause)| {
            let effect = Effect::EndWorkers(cause);
            let is_sudden = fault::definitions().any(|(_, fault)| fault.onset == effect);
            (effect, node.draining.filter(|_| !is_sudden).unwrap_or(at)..at, Some(index))
        });
        pauses.chain(end)
    })
}
