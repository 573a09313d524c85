//! The figures of a batch schedule.

use serde::Serialize;

use super::Ledger;

#[derive(Clone, Debug, Serialize)]
pub struct Batch {}

pub fn measure(_ledger: &Ledger) -> Option<Batch> {
    None
}
