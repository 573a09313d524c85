//! Records name their workers, users, claims and grants by index. This finds the index, or makes the entry.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::HistoryBuilder;
use crate::engine::analysis::history::{Claim, Grant, PLAIN_CLAIM, Worker};
use crate::engine::model::{Span, WorkerId};

/// A simulator or a scheduler passes copies of one name again and again, and its address is quicker to look up than its
/// text. Only the addresses of names that the history holds are kept, as no other name can come to have those.
#[derive(Default)]
pub(super) struct Indices {
    workers: FxHashMap<WorkerId, u32>,
    users: FxHashMap<Arc<str>, u32>,
    claims: FxHashMap<Claim, u32>,
    grants: FxHashMap<Grant, u32>,
    /// By the address of the user's name, or 0 without one, and the width.
    quick_claims: FxHashMap<(usize, u32), u32>,
    /// By the address of the worker's name, or 0 without one, and the request.
    quick_grants: FxHashMap<(usize, Span), u32>,
}

/// The value's place in `values`, to which it is added if it is new.
fn place_of<T: Clone + Eq + Hash>(value: &T, values: &mut Vec<T>, places: &mut FxHashMap<T, u32>) -> u32 {
    *places.entry(value.clone()).or_insert_with(|| {
        values.push(value.clone());
        values.len() as u32 - 1
    })
}

fn address(name: Option<&str>) -> usize {
    name.map_or(0, |name| name.as_ptr().addr())
}

impl Indices {
    /// Keeps the table small, and so quick, however many workers come and go.
    pub fn forget_address(&mut self, worker: &WorkerId) {
        self.quick_grants.remove(&(address(Some(worker.as_str())), Span::ZERO));
    }
}

impl HistoryBuilder {
    pub(super) fn worker_index(&mut self, id: &WorkerId) -> u32 {
        if let Some(&index) = self.indices.workers.get(id) {
            return index;
        }
        let index = self.history.workers.len() as u32;
        self.indices.workers.insert(id.clone(), index);
        self.history.workers.push(Worker {
            id: id.clone(),
            host: None,
            requested: None,
            started: None,
            ready: None,
            draining: None,
            ended: None,
            pauses: Vec::new(),
        });
        index
    }

    #[inline(always)]
    pub(super) fn claim_index(&mut self, width: u32, user: Option<&Arc<str>>) -> u32 {
        if user.is_none() && width == 1 {
            return PLAIN_CLAIM;
        }
        let key = (address(user.map(|name| &**name)), width);
        self.indices.quick_claims.get(&key).copied().unwrap_or_else(|| self.claim_by_name(key, user))
    }

    #[inline(never)]
    fn claim_by_name(&mut self, key: (usize, u32), user: Option<&Arc<str>>) -> u32 {
        let user = user.map(|name| place_of(name, &mut self.history.users, &mut self.indices.users));
        let index = place_of(&Claim { width: key.1, user }, &mut self.history.claims, &mut self.indices.claims);
        if address(user.map(|user| &*self.history.users[user as usize])) == key.0 {
            self.indices.quick_claims.insert(key, index);
        }
        index
    }

    #[inline(always)]
    pub(super) fn grant_index(&mut self, worker: Option<&WorkerId>, request: Span) -> u32 {
        let key = (address(worker.map(WorkerId::as_str)), request);
        self.indices.quick_grants.get(&key).copied().unwrap_or_else(|| self.grant_by_name(key, worker))
    }

    #[inline(never)]
    fn grant_by_name(&mut self, key: (usize, Span), worker: Option<&WorkerId>) -> u32 {
        let worker = worker.map(|id| self.worker_index(id));
        let index = self.index_of_grant(Grant { worker, request: key.1 });
        if address(worker.map(|worker| self.history.workers[worker as usize].id.as_str())) == key.0 {
            self.indices.quick_grants.insert(key, index);
        }
        index
    }

    pub(super) fn index_of_grant(&mut self, grant: Grant) -> u32 {
        place_of(&grant, &mut self.history.grants, &mut self.indices.grants)
    }
}
