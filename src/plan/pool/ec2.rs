//! The keys of the EC2 pool, and of a service's instance.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::capabilities::{Capabilities, Lack};
use super::kind::{Market, PoolKind, pool_plan};
use crate::engine::model::Span;
use crate::plan::machines::{BinaryPlan, Names, SshPlan, Text};
use crate::plan::{Flaw, first_flaw};

/// EC2 allows 50, and epumgmt needs some.
const MAX_TAGS: usize = 40;
/// cloud-init ignores most other user data. After an `#include` that fails it runs none, not even the part that ends
/// the instance at `max_lifetime`.
const USER_DATA_STARTS: [&str; 4] = ["#!", "#cloud-config", "#cloud-boothook", "## template: jinja"];
const PASSWORD_WARNING: &str = "pool.start_by is user-data, so the broker's password is in each instance's user data; \
    every process there can read it, and so can anyone with ec2:DescribeInstanceAttribute";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StartBy {
    #[default]
    Ssh,
    /// For instances that SSH cannot reach. The queue's password is then in their user data.
    UserData,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Address {
    /// The public one if there is one.
    #[default]
    Auto,
    Private,
}

pool_plan! {
    /// One EC2 instance for each worker.
    pub struct Ec2Plan {
        pub region: String,
        /// Of the AWS configuration files.
        pub profile: Option<String>,
        pub image: String,
        /// Tried in order.
        pub instance_type: Names,
        pub subnet: Option<String>,
        pub security_groups: Names,
        pub key: Option<String>,
        pub instance_profile: Option<String>,
        pub tags: BTreeMap<String, Text>,
        pub user_data: Option<String>,
        pub start_by: StartBy,
        pub address: Address,
        /// Real time between two routine questions to EC2.
        pub poll: Option<Span>,
        pub ssh: SshPlan,
        pub binary: BinaryPlan,
    }
}

/// How a service's instance differs from the workers'.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with keys such as `instance_type:`, or {}")]
pub struct InstancePlan {
    image: Option<String>,
    instance_type: Option<Names>,
    subnet: Option<String>,
    security_groups: Option<Names>,
    instance_profile: Option<String>,
    market: Market,
    user_data: Option<String>,
    pub price_per_hour: Option<f64>,
}

impl Ec2Plan {
    /// The pool of one that a service runs on. It inherits neither the workers' market, role nor user data.
    pub fn for_service(&self, own: &InstancePlan) -> Self {
        let (own, pool) = (own.clone(), self.clone());
        Self {
            price_per_hour: own.price_per_hour.or(pool.price_per_hour.filter(|_| own.instance_type.is_none())),
            image: own.image.unwrap_or(pool.image),
            instance_type: own.instance_type.unwrap_or(pool.instance_type),
            subnet: own.subnet.or(pool.subnet),
            security_groups: own.security_groups.unwrap_or(pool.security_groups),
            instance_profile: own.instance_profile,
            market: own.market,
            user_data: own.user_data,
            start_by: StartBy::Ssh,
            max_nodes: Some(1),
            ..pool
        }
    }
}

impl PoolKind for Ec2Plan {
    fn capabilities(&self) -> Capabilities {
        let can_log_in = self.start_by == StartBy::Ssh;
        Capabilities {
            owns_workers: true,
            sees_workers: true,
            instructs_workers: true,
            launches: true,
            kill: Ok(()),
            signal: can_log_in.then_some(()).ok_or(Lack::Setup("SSH, and pool.start_by is user-data")),
            pause: Ok(()),
            is_on_this_machine: false,
            can_log_in,
            shares_machines: false,
            rents_machines: true,
            password_warning: (!can_log_in).then_some(PASSWORD_WARNING),
        }
    }

    fn machines(&self) -> String {
        let market = if self.market == Market::Spot { "spot" } else { "on demand" };
        let details = [
            Some(format!(
                "{} ({market}) from {} in {}",
                self.instance_type.0.join(" or else "),
                self.image,
                self.region
            )),
            self.subnet.clone(),
            Some(self.security_groups.0.join(" ")).filter(|groups| !groups.is_empty()),
            self.key.as_ref().map(|key| format!("key {key}")),
            self.instance_profile.as_ref().map(|profile| format!("profile {profile}")),
        ];
        details.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn access(&self) -> (SshPlan, BinaryPlan) {
        (self.ssh.clone(), self.binary.clone())
    }

    fn flaw(&self) -> Option<Flaw> {
        let is_reserved = |key: &String| ["aws:", "epumgmt:"].iter().any(|start| key.to_lowercase().starts_with(start));
        let fits =
            |(key, value): (&String, &Text)| (1..=127).contains(&key.chars().count()) && value.0.chars().count() <= 256;
        first_flaw([
            (self.tags.keys().any(is_reserved), "pool.tags", "tags that start with `aws:` or `epumgmt:` are reserved"),
            (self.tags.len() > MAX_TAGS, "pool.tags", &format!("the limit is {MAX_TAGS} tags")),
            (!self.tags.iter().all(fits), "pool.tags", "a tag's key has 1 to 127 characters, and its value up to 256"),
            (
                self.start_by == StartBy::UserData && self.binary.is_copied(),
                "pool.start_by",
                "without SSH the binary cannot be copied; give pool.binary a `url` or `installed`",
            ),
        ])
        .or_else(|| self.binary.flaw())
    }

    fn live_flaw(&self, section: &str) -> Option<Flaw> {
        let is_region = self.region.bytes().all(|byte| byte.is_ascii_lowercase() || b"-0123456789".contains(&byte))
            && self.region.ends_with(|last: char| last.is_ascii_digit());
        first_flaw([
            (!is_region, "region", "name a region such as us-east-1, so that teardown knows where to look"),
            (self.image.is_empty(), "image", "name the image to boot, such as ami-0123456789abcdef0"),
            (self.instance_type.0.is_empty(), "instance_type", "name a type such as t3.small, or a list to try"),
            (
                self.security_groups.0.iter().any(|group| !group.starts_with("sg-")),
                "security_groups",
                "give their ids, which start with sg-",
            ),
            (
                self.user_data.as_ref().is_some_and(|text| !USER_DATA_STARTS.iter().any(|s| text.starts_with(s))),
                "user_data",
                "its first line must be #cloud-config, or one such as #!/bin/sh",
            ),
        ])
        .map(|(key, cause)| (format!("{section}.{key}"), cause))
    }
}
