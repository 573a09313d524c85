//! The pools of other machines: SSH hosts and EC2.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::pool::{PoolPlan, pool_plan};
use super::queue::QueueKind;
use super::{Flaw, Plan, first_flaw};
use crate::engine::model::Span;
use crate::sys::secret::SecretUrl;

const MAX_HOSTS: usize = 2000;
/// EC2 allows 50, and epumgmt needs some.
const MAX_TAGS: usize = 40;
/// cloud-init ignores most other user data. After an `#include` that fails it runs none, not even the part that ends
/// the instance at `max_lifetime`.
const USER_DATA_STARTS: [&str; 4] = ["#!", "#cloud-config", "#cloud-boothook", "## template: jinja"];

/// Text, which YAML may have taken for a number or a truth value.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "serde_yaml::Value")]
pub struct Text(pub String);

impl TryFrom<serde_yaml::Value> for Text {
    type Error = &'static str;

    fn try_from(value: serde_yaml::Value) -> Result<Self, Self::Error> {
        match value {
            serde_yaml::Value::String(text) => Ok(Self(text)),
            serde_yaml::Value::Number(number) => Ok(Self(number.to_string())),
            serde_yaml::Value::Bool(truth) => Ok(Self(truth.to_string())),
            _ => Err("expected text"),
        }
    }
}

/// One name, or a list of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "serde_yaml::Value")]
pub struct Names(pub Vec<String>);

impl TryFrom<serde_yaml::Value> for Names {
    type Error = &'static str;

    fn try_from(value: serde_yaml::Value) -> Result<Self, Self::Error> {
        let items = value.as_sequence().cloned().unwrap_or_else(|| vec![value]);
        let name = |item| Text::try_from(item).ok().map(|text| text.0.trim().to_owned());
        let names: Option<Vec<String>> = items.into_iter().map(name).collect();
        let is_one_word = |name: &String| !name.is_empty() && !name.contains([' ', '\t', '\n', ',', ';']);
        names.filter(|names| names.iter().all(is_one_word)).map(Self).ok_or("expected a name, or a list such as [a, b]")
    }
}

/// Added to the user's own SSH configuration.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with keys such as `user:` and `identity_file:`")]
pub struct SshPlan {
    pub user: Option<String>,
    pub port: Option<u16>,
    pub identity_file: Option<PathBuf>,
    /// Read instead of `~/.ssh/config`.
    pub config: Option<PathBuf>,
    /// Such as `ProxyJump: bastion`.
    pub options: BTreeMap<String, Text>,
    /// Run everything there as root, through `sudo`.
    pub sudo: bool,
    /// Where runs keep their files on the other machine, from its home folder.
    pub dir: Option<String>,
}

/// How the epumgmt binary reaches another machine. With no key, this very binary is copied.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with `copy:`, `url:` and `sha256:`, or `installed:`")]
pub struct BinaryPlan {
    pub copy: Option<PathBuf>,
    pub url: Option<SecretUrl>,
    pub sha256: Option<String>,
    pub installed: Option<String>,
}

impl BinaryPlan {
    pub fn is_copied(&self) -> bool {
        self.url.is_none() && self.installed.is_none()
    }

    fn flaw(&self) -> Option<Flaw> {
        let ways = [self.copy.is_some(), self.url.is_some(), self.installed.is_some()];
        let is_digest = |digest: &String| digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_web = |url: &SecretUrl| ["http://", "https://"].iter().any(|start| url.expose().starts_with(start));
        first_flaw([
            (ways.iter().filter(|&&way| way).count() > 1, "pool.binary", "give one of `copy`, `url` and `installed`"),
            (self.url.is_some() != self.sha256.is_some(), "pool.binary", "`url` and `sha256` go together"),
            (!self.url.as_ref().is_none_or(is_web), "pool.binary.url", "it must start with http:// or https://"),
            (!self.sha256.as_ref().is_none_or(is_digest), "pool.binary.sha256", "it must be 64 hexadecimal digits"),
        ])
    }
}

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

    pub(super) fn flaw(&self) -> Option<Flaw> {
        first_flaw([
            (self.hosts.0.is_empty(), "pool.hosts", "list at least one host, as `ssh` would take it"),
            (self.hosts.0.len() > MAX_HOSTS, "pool.hosts", &format!("the limit is {MAX_HOSTS} hosts")),
            (self.hosts.0.iter().any(|host| host.starts_with('-')), "pool.hosts", "a host cannot start with `-`"),
            (self.workers_per_host == Some(0), "pool.workers_per_host", "it must be at least 1"),
        ])
        .or_else(|| self.binary.flaw())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Market {
    #[default]
    OnDemand,
    Spot,
}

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
    pub(super) price_per_hour: Option<f64>,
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

    pub(super) fn flaw(&self) -> Option<Flaw> {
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

    /// `section` is the plan's name for these keys.
    pub(super) fn live_flaw(&self, section: &str) -> Option<Flaw> {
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

impl Plan {
    /// What the user must know before a launch that shows the broker's password to others.
    pub fn password_warning(&self) -> Option<&'static str> {
        let is_in_user_data = matches!(&self.pool, PoolPlan::Ec2(pool) if pool.start_by == StartBy::UserData);
        (is_in_user_data && matches!(self.queue.kind(), QueueKind::Amqp | QueueKind::Http)).then_some(
            "pool.start_by is user-data, so the broker's password is in each instance's user data; every process \
             there can read it, and so can anyone with ec2:DescribeInstanceAttribute",
        )
    }
}
