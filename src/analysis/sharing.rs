//! How a cluster was shared between its users.

use serde::Serialize;

use super::Ledger;

#[derive(Clone, Debug, Serialize)]
pub struct Sharing {}

pub fn measure(_ledger: &Ledger) -> Option<Sharing> {
    None
}
