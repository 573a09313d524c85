//! The keys of the external pool.

use super::capabilities::{Capabilities, Lack};
use super::kind::{PoolKind, pool_plan};

pool_plan! {
    /// Workers that someone else starts and stops.
    pub struct ExternalPlan {
        /// A shell command that prints the workers' names, oldest first.
        pub list: Option<String>,
        /// A shell command that kills the worker named `$1`.
        pub kill: Option<String>,
    }
}

impl PoolKind for ExternalPlan {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            owns_workers: false,
            sees_workers: false,
            instructs_workers: false,
            launches: false,
            kill: self.kill.as_ref().map(drop).ok_or(Lack::Commands("a `pool.kill` command")),
            signal: Err(Lack::OWNERSHIP),
            pause: Ok(()),
            is_on_this_machine: false,
            can_log_in: false,
            shares_machines: false,
            rents_machines: false,
            password_warning: None,
        }
    }

    fn machines(&self) -> String {
        "someone else's".to_owned()
    }

    fn room(&self) -> Option<u32> {
        Some(0)
    }
}
