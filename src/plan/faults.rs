//! The plan's `faults` and `proxy` sections.

use std::net::{IpAddr, Ipv4Addr};

use serde::Deserialize;

use super::{Flaw, Plan, first_flaw};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a fault, with `command:` and perhaps `undo:`")]
pub struct FaultPlan {
    pub command: String,
    pub undo: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with the keys `listen:` and `host:`")]
pub struct ProxyPlan {
    pub listen: Option<IpAddr>,
    /// By which workers reach this machine.
    pub host: Option<String>,
}

impl ProxyPlan {
    pub fn address(&self) -> IpAddr {
        self.listen.unwrap_or(Ipv4Addr::LOCALHOST.into())
    }
}

impl Plan {
    pub(super) fn faults_flaw(&self) -> Option<Flaw> {
        let lacks_host =
            self.proxy.as_ref().is_some_and(|proxy| proxy.address().is_unspecified() && proxy.host.is_none());
        let of_fault = |(name, fault): (&String, &FaultPlan)| {
            let (path, is_word) =
                (format!("faults.{name}"), name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)));
            first_flaw([
                (name.is_empty() || !is_word, "faults", "a fault's name has only letters, digits, `-` and `_`"),
                (fault.command.trim().is_empty(), &path, "its command is empty"),
            ])
        };
        first_flaw([(lacks_host, "proxy", "write `host`, the name or address by which workers reach this machine")])
            .or_else(|| self.faults.iter().find_map(of_fault))
    }
}
