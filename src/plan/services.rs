//! The plan's `services` section: levels of things that must run before the workers do.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_yaml::Value;

use super::machines::{SshPlan, Text};
use super::pool::ec2::InstancePlan;
use super::pool::{PoolKind, PoolPlan};
use super::references::is_name;
use super::yaml::value_at;
use super::{Flaw, Plan, first_flaw, is_no_amount, references};
use crate::engine::model::Span;

/// The parts of a plan, beside the services, that may hold references.
pub const REFERRING: [&str; 4] = ["queue", "worker.command", "job.command", "pool.user_data"];
const RUN_VALUES: [&str; 3] = ["run.name", "run.id", "run.secret"];

/// Services that boot together, by name.
pub type Level = BTreeMap<String, ServicePlan>;

/// With none of `ec2`, `host` and `beside`, it runs on the driver's machine.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a service, with keys such as `boot:` and `ready:`")]
pub struct ServicePlan {
    pub ec2: Option<InstancePlan>,
    pub host: Option<String>,
    /// A service of an earlier level, whose machine this one shares.
    pub beside: Option<String>,
    /// Instead of the pool's.
    pub ssh: Option<SshPlan>,
    pub attributes: BTreeMap<String, Text>,
    pub boot: Option<String>,
    /// Repeated until it succeeds.
    pub ready: Option<String>,
    pub terminate: Option<String>,
    /// Real time for getting ready, and again for terminating.
    pub timeout: Span,
}

impl Default for ServicePlan {
    fn default() -> Self {
        Self {
            ec2: None,
            host: None,
            beside: None,
            ssh: None,
            attributes: BTreeMap::new(),
            boot: None,
            ready: None,
            terminate: None,
            timeout: Span::secs(600),
        }
    }
}

impl ServicePlan {
    /// Each reference, and the key that holds it.
    pub fn references(&self, name: &str) -> Vec<(&'static str, String)> {
        let commands = [("boot", &self.boot), ("ready", &self.ready), ("terminate", &self.terminate)];
        let texts = commands.into_iter().filter_map(|(key, text)| Some((key, text.as_ref()?)));
        let texts = texts.chain(self.attributes.values().map(|text| ("attributes", &text.0)));
        texts.flat_map(|(key, text)| references::find(text, name).into_iter().map(move |found| (key, found))).collect()
    }
}

pub fn texts_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Sequence(items) => items.iter_mut().flat_map(texts_in).collect(),
        Value::Mapping(fields) => fields.values_mut().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

/// Each reference outside the services, and the part of the plan that holds it.
pub fn outside_references(root: &Value) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    for path in REFERRING {
        for text in texts_in(&mut value_at(root, path).clone()) {
            found.extend(references::find(text, "").into_iter().map(|reference| (path, reference)));
        }
    }
    found
}

fn reference_flaw(path: String, reference: &str, known: &[&str]) -> Option<Flaw> {
    let (source, _) = reference.split_once('.')?;
    let cause = match source {
        "run" if !RUN_VALUES.contains(&reference) => format!("the run's values are {}", RUN_VALUES.join(", ")),
        "run" | "env" => return None,
        _ if known.contains(&source) => return None,
        _ => format!("no service `{source}` comes before this; write $${{{reference}}} for the plain text"),
    };
    Some((path, format!("${{{reference}}}: {cause}")))
}

impl Plan {
    pub fn service(&self, name: &str) -> Option<&ServicePlan> {
        self.services.iter().find_map(|level| level.get(name))
    }

    /// The service whose machine the named one runs on, which may be itself.
    pub fn landlord(&self, name: &str) -> Option<(&str, &ServicePlan)> {
        let (name, service) = self.services.iter().find_map(|level| level.get_key_value(name))?;
        service.beside.as_ref().map_or(Some((name, service)), |other| self.landlord(other))
    }

    /// The services that have an instance of their own, and its hourly price if the plan gives one.
    pub fn service_instances(&self) -> impl Iterator<Item = (&str, Option<f64>)> {
        self.services.iter().flatten().filter_map(|(name, service)| match (&self.pool, &service.ec2) {
            (PoolPlan::Ec2(pool), Some(own)) => Some((name.as_str(), pool.for_service(own).shared().price_per_hour)),
            _ => None,
        })
    }

    pub(super) fn services_flaw(&self, root: &Value) -> Option<Flaw> {
        let mut earlier: Vec<&str> = Vec::new();
        for (number, level) in self.services.iter().enumerate() {
            let flaw = |(name, service): (&String, _)| self.service_flaw(number, name, service, &earlier);
            if let Some(flaw) = level.iter().find_map(flaw) {
                return Some(flaw);
            }
            earlier.extend(level.keys().map(String::as_str));
        }
        let is_unknown = self.controller.service.as_deref().is_some_and(|name| !earlier.contains(&name));
        let mut outside = outside_references(root).into_iter();
        first_flaw([(is_unknown, "controller.service", "the plan has no such service")])
            .or_else(|| outside.find_map(|(path, reference)| reference_flaw(path.to_owned(), &reference, &earlier)))
    }

    fn service_flaw(&self, level: usize, name: &str, service: &ServicePlan, earlier: &[&str]) -> Option<Flaw> {
        let path = format!("services.{level}.{name}");
        let places = [service.ec2.is_some(), service.host.is_some(), service.beside.is_some()];
        let (known, price) = ([earlier, &[name]].concat(), service.ec2.as_ref().and_then(|own| own.price_per_hour));
        first_flaw([
            (!is_name(name) || name.len() > 40, &path, "a service's name has up to 40 letters, digits, `-` and `_`"),
            (earlier.contains(&name) || name == "run" || name == "env", &path, "this name is taken"),
            (places.iter().filter(|&&place| place).count() > 1, &path, "give one of `ec2`, `host` and `beside`"),
            (
                service.ec2.is_some() && !matches!(self.pool, PoolPlan::Ec2(_)),
                &path,
                "an instance takes its region and key from the pool, so `ec2` needs `pool: {type: ec2}`",
            ),
            (
                service.beside.as_deref().is_some_and(|other| !earlier.contains(&other)),
                &path,
                "`beside` must name a service of an earlier level",
            ),
            (is_no_amount(price), &path, "a price is a number, 0 or more"),
            (!service.attributes.keys().all(|key| is_name(key)), &path, "an attribute's name is a single word"),
        ])
        .or_else(|| match (&self.pool, &service.ec2) {
            (PoolPlan::Ec2(pool), Some(own)) if pool.live_flaw("").is_none() => {
                pool.for_service(own).live_flaw(&format!("{path}.ec2"))
            }
            _ => None,
        })
        .or_else(|| {
            let mut references = service.references(name).into_iter();
            references.find_map(|(key, reference)| reference_flaw(format!("{path}.{key}"), &reference, &known))
        })
    }
}
