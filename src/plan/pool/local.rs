//! The keys of the local pool.

use super::capabilities::Capabilities;
use super::kind::{PoolKind, pool_plan};

pool_plan! {
    /// Worker processes on this machine.
    pub struct LocalPlan {}
}

impl PoolKind for LocalPlan {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            owns_workers: true,
            sees_workers: true,
            instructs_workers: true,
            launches: true,
            kill: Ok(()),
            signal: Ok(()),
            pause: Ok(()),
            is_on_this_machine: true,
            can_log_in: true,
            shares_machines: true,
            rents_machines: false,
            password_warning: None,
        }
    }

    fn machines(&self) -> String {
        "processes on this machine".to_owned()
    }
}
