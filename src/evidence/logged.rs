//! Evidence that is in the run's logs already, as each worker or its keeper writes there.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use async_trait::async_trait;

use super::ledger::Ledger;
use super::{Ends, Evidence, Proves, Roll};
use crate::engine::model::{Span, WorkerId};
use crate::store::RunFolder;
use crate::sys::clock;

/// A worker that stands idle for this long shows that a queue which cannot be asked is empty.
const IDLE_PROOF: Span = Span::secs(5);

pub struct LoggedEvidence {
    pub(super) ledger: RefCell<Ledger>,
    ends: Ends,
    /// Whether the queue has consumers beside the pool's.
    is_shared: bool,
    /// A replay, and how many of its jobs have been shown not to be in the queue.
    written_off: Cell<(u32, u64)>,
}

impl LoggedEvidence {
    pub fn new(folder: &RunFolder, ends: Ends, is_shared: bool) -> Self {
        Self { ledger: RefCell::new(Ledger::new(folder)), ends, is_shared, written_off: Cell::default() }
    }
}

#[async_trait(?Send)]
impl Evidence for LoggedEvidence {
    fn proves(&self) -> Result<Proves> {
        Ok(Proves { ends: self.ends, death_after: None })
    }

    async fn roll(&self, consumers: u32) -> Result<Roll> {
        let workers = self.ledger.borrow_mut().caught_up()?.roll(clock::now());
        let running = workers.iter().map(|worker| u64::from(worker.beat.busy)).sum();
        // A machine that vanished holds its jobs until the broker misses its heartbeats.
        let complete = self.is_shared || workers.len() >= consumers as usize;
        Ok(Roll { workers, running, complete, is_early: false })
    }

    fn untaken(&self) -> u64 {
        let mut ledger = self.ledger.borrow_mut();
        let (books, (earlier, gone)) = (ledger.books(), self.written_off.get());
        let (replay, unaccounted) = books.unaccounted();
        let is_empty = books.last_submission().is_some_and(|submitted| {
            (books.has_idle_worker() && clock::now() - books.last_change.max(submitted) > IDLE_PROOF)
                // The controller may have had that proof first, and then removed the last worker.
                || books.found_empty > submitted + IDLE_PROOF
        });
        let gone = if is_empty { unaccounted } else { unaccounted.min(if replay == earlier { gone } else { 0 }) };
        self.written_off.set((replay, gone));
        unaccounted - gone
    }

    async fn collect(&self, _thorough: bool) -> Result<()> {
        Ok(())
    }

    fn forget(&self, worker: &WorkerId) {
        self.ledger.borrow_mut().books().bury(worker);
    }
}
