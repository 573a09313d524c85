//! Once every event is in: the workers' order and pauses, and the controller's outages.

use super::{ControllerChange, LedgerBuilder};
use crate::analysis::ledger::{Node, Outage};
use crate::model::Time;

impl LedgerBuilder {
    pub(super) fn find_pauses(&mut self) {
        self.pause_changes.sort_unstable();
        let horizon = self.ledger.horizon;
        for &(index, at, paused) in &self.pause_changes {
            let node = &mut self.ledger.nodes[index as usize];
            let end = node.ended.map_or(horizon, |(end, _)| end);
            match node.pauses.last_mut().filter(|pause| pause.end > at) {
                Some(pause) if !paused => pause.end = at,
                None if paused && at < end => node.pauses.push(at..end),
                _ => {}
            }
        }
    }

    pub(super) fn order_nodes(&mut self) {
        if self.ledger.nodes.is_empty() {
            return;
        }
        let mut nodes: Vec<(usize, Node)> = self.ledger.nodes.drain(..).enumerate().collect();
        nodes.sort_by_cached_key(|(_, node)| {
            let first_seen = node.requested.or(node.started).or(node.ready).unwrap_or(Time::NEVER);
            // By length first, so that w10 follows w9.
            (first_seen, node.id.as_str().len(), node.id.clone())
        });
        let mut new_indices = vec![0; nodes.len()];
        for (new, (old, node)) in nodes.into_iter().enumerate() {
            new_indices[old] = new as u32;
            self.ledger.nodes.push(node);
        }
        for index in self.ledger.attempts.iter_mut().filter_map(|attempt| attempt.node.as_mut()) {
            *index = new_indices[*index as usize];
        }
    }

    pub(super) fn find_outages(&mut self) {
        self.controller_changes.sort_unstable();
        self.ledger.controller_starts.sort_unstable();
        let mut down_since = None;
        for &(at, change) in &self.controller_changes {
            match change {
                ControllerChange::Down => down_since = down_since.or(Some(at)),
                ControllerChange::Up => {
                    self.ledger.outages.extend(down_since.take().map(|start| Outage {
                        start,
                        end: at,
                        recovered: true,
                    }));
                }
            }
        }
        let end = self.ledger.end();
        self.ledger.outages.extend(down_since.map(|start| Outage { start, end: end.max(start), recovered: false }));
    }
}
