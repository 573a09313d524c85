//! How closely supply followed demand, and what faults cost.

use serde::Serialize;

use super::Ledger;
use crate::model::run::RunInfo;

#[derive(Clone, Debug, Serialize)]
pub struct Elasticity {}

pub fn measure(_info: &RunInfo, _ledger: &Ledger) -> Option<Elasticity> {
    None
}
