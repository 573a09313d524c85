//! The keys of the hosts pool.

use super::capabilities::Capabilities;
use super::kind::{PoolKind, pool_plan};
use crate::plan::machines::{BinaryPlan, Names, SshPlan};
use crate::plan::{Flaw, first_flaw};

const MAX_HOSTS: usize = 2000;

pool_plan! {
    /// Workers on machines that already run, reached over SSH.
    pub struct HostsPlan {
        /// A host that is listed twice has twice the workers.
        pub hosts: Names,
        pub workers_per_host: Option<u32>,
        pub ssh: SshPlan,
        pub binary: BinaryPlan,
    }
}

impl HostsPlan {
    /// Each host once, in the plan's order, with the number of workers that it may have.
    pub fn seats(&self) -> Vec<(&str, u32)> {
        let (mut seats, each) = (Vec::<(&str, u32)>::new(), self.workers_per_host.unwrap_or(1));
        for host in &self.hosts.0 {
            match seats.iter_mut().find(|(listed, _)| listed == host) {
                Some((_, count)) => *count = count.saturating_add(each),
                None => seats.push((host, each)),
            }
        }
        seats
    }
}

impl PoolKind for HostsPlan {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            owns_workers: true,
            sees_workers: true,
            instructs_workers: true,
            launches: true,
            kill: Ok(()),
            signal: Ok(()),
            pause: Ok(()),
            is_on_this_machine: false,
            can_log_in: true,
            shares_machines: self.seats().iter().any(|&(_, seats)| seats > 1),
            rents_machines: false,
            password_warning: None,
        }
    }

    fn machines(&self) -> String {
        let names: Vec<&str> = self.seats().into_iter().map(|(name, _)| name).collect();
        format!("on {}", names.join(", "))
    }

    fn room(&self) -> Option<u32> {
        Some(self.seats().into_iter().map(|(_, seats)| seats).fold(0, u32::saturating_add))
    }

    fn access(&self) -> (SshPlan, BinaryPlan) {
        (self.ssh.clone(), self.binary.clone())
    }

    fn flaw(&self) -> Option<Flaw> {
        first_flaw([
            (self.hosts.0.is_empty(), "pool.hosts", "list at least one host, as `ssh` would take it"),
            (self.hosts.0.len() > MAX_HOSTS, "pool.hosts", &format!("the limit is {MAX_HOSTS} hosts")),
            (self.hosts.0.iter().any(|host| host.starts_with('-')), "pool.hosts", "a host cannot start with `-`"),
            (self.workers_per_host == Some(0), "pool.workers_per_host", "it must be at least 1"),
        ])
        .or_else(|| self.binary.flaw())
    }
}
