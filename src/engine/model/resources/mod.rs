//! Resources in Mesos's syntax: `cpus:24;mem(physics):4096;ports:[31000-32000];disks:{sda,sdb}`.

mod parse;
mod ranges;
mod scalar;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::rc::Rc;

pub use parse::check_role;
use ranges::Ranges;
pub use scalar::Scalar;

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";

/// Immutable, so a copy costs nothing. Items are in order of their keys, and none is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources(Option<Rc<[Item]>>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Item {
    name: Cow<'static, str>,
    /// The role that it is reserved for.
    role: Option<Rc<str>>,
    value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Value {
    Scalar(Scalar),
    Ranges(Ranges),
    Set(BTreeSet<String>),
}

/// Mesos and Storm spell the same resources differently. The usual names are shared, so comparing them stays in the cache.
fn canonical(name: &str) -> Cow<'static, str> {
    match name.to_lowercase().as_str() {
        "cpu" | "cpus" => CPU.into(),
        "memory" | "mem" => MEMORY.into(),
        "gpu" | "gpus" => "gpus".into(),
        "disk" => "disk".into(),
        "ports" => "ports".into(),
        other => other.to_owned().into(),
    }
}

/// Whether `role` is `ancestor` or nested in it.
pub fn is_within(role: &str, ancestor: &str) -> bool {
    role.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Resources {
    /// Unreserved.
    pub fn of_scalars<'a>(scalars: impl IntoIterator<Item = (&'a str, Scalar)>) -> Self {
        let item = |(name, amount)| Item { name: canonical(name), role: None, value: Value::Scalar(amount) };
        Self::of_items(scalars.into_iter().map(item).collect())
    }

    fn of_items(mut items: Vec<Item>) -> Self {
        items.retain(|item| !item.value.is_empty());
        items.sort_by(|a, b| a.key().cmp(&b.key()));
        items.dedup_by(|later, earlier| {
            let repeated = later.key() == earlier.key();
            if repeated {
                earlier.value = earlier.value.plus(&later.value);
            }
            repeated
        });
        Self::of_ordered(items)
    }

    fn of_ordered(items: Vec<Item>) -> Self {
        Self((!items.is_empty()).then(|| items.into()))
    }

    fn items(&self) -> &[Item] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn counterpart(&self, wanted: &Item) -> Option<&Value> {
        self.items().binary_search_by(|item| item.key().cmp(&wanted.key())).ok().map(|index| &self.items()[index].value)
    }

    pub fn contains(&self, other: &Self) -> bool {
        let mut own = self.items().iter();
        std::ptr::eq(self.items(), other.items())
            || other.items().iter().all(|wanted| {
                own.find(|item| item.key() == wanted.key()).is_some_and(|item| item.value.contains(&wanted.value))
            })
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => Self::of_items([self.items(), other.items()].concat()),
        }
    }

    /// What `other` has beyond these resources is ignored.
    pub fn minus(&self, other: &Self) -> Self {
        if other.contains(self) {
            return Self::default();
        }
        let left = self.items().iter().map(|item| match other.counterpart(item) {
            Some(taken) => item.with(item.value.minus(taken)),
            None => item.clone(),
        });
        Self::of_ordered(left.filter(|item| !item.value.is_empty()).collect())
    }

    fn only(&self, wanted: impl Fn(&Item) -> bool) -> Self {
        if self.items().iter().all(&wanted) {
            return self.clone();
        }
        Self::of_ordered(self.items().iter().filter(|item| wanted(item)).cloned().collect())
    }

    /// What is unreserved, or reserved for `role` or a role above it.
    pub fn available_to(&self, role: &str) -> Self {
        self.only(|item| item.role.as_ref().is_none_or(|owner| is_within(role, owner)))
    }

    /// The role of each reserved item.
    pub fn reservations(&self) -> impl Iterator<Item = &str> {
        self.items().iter().filter_map(|item| item.role.as_deref())
    }

    /// A name comes once for each role that has some of it.
    pub fn scalars(&self) -> impl Iterator<Item = (&str, Scalar)> {
        self.items().iter().filter_map(|item| match item.value {
            Value::Scalar(amount) => Some((&*item.name, amount)),
            _ => None,
        })
    }

    /// The sum over all roles.
    pub fn scalar(&self, name: &str) -> Scalar {
        self.scalars().filter(|(own, _)| *own == name).fold(Scalar::ZERO, |sum, (_, amount)| sum + amount)
    }

    /// How many tasks that each need the scalars of `task` fit, whatever the roles.
    pub fn room_for(&self, task: &Self) -> u32 {
        task.scalars().map(|(name, amount)| self.scalar(name).room_for(amount)).min().unwrap_or(u32::MAX)
    }

    /// The part that `count` tasks use. Reservations go first, which leaves the most for other roles.
    pub fn portion(&self, task: &Self, count: u32) -> Self {
        let mut used = Vec::new();
        for (name, amount) in task.scalars() {
            let mut missing = amount.times(count);
            for item in self.items().iter().rev().filter(|item| item.name == name) {
                if let Value::Scalar(available) = item.value {
                    used.push(item.with(Value::Scalar(missing.min(available))));
                    missing = missing - available;
                }
            }
        }
        Self::of_items(used)
    }
}

impl Item {
    fn key(&self) -> (&str, Option<&str>, &'static str) {
        (&self.name, self.role.as_deref(), self.value.kind())
    }

    fn with(&self, value: Value) -> Self {
        Self { name: self.name.clone(), role: self.role.clone(), value }
    }
}

/// The kind is part of an item's key, so values of different kinds never meet.
impl Value {
    fn kind(&self) -> &'static str {
        match self {
            Self::Scalar(_) => "a number",
            Self::Ranges(_) => "ranges",
            Self::Set(_) => "a set",
        }
    }

    fn is_empty(&self) -> bool {
        match self {
            Self::Scalar(amount) => *amount == Scalar::ZERO,
            Self::Ranges(ranges) => ranges.is_empty(),
            Self::Set(members) => members.is_empty(),
        }
    }

    fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Scalar(own), Self::Scalar(other)) => own >= other,
            (Self::Ranges(own), Self::Ranges(other)) => own.contains(other),
            (Self::Set(own), Self::Set(other)) => own.is_superset(other),
            _ => false,
        }
    }

    fn plus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Scalar(own), Self::Scalar(other)) => Self::Scalar(*own + *other),
            (Self::Ranges(own), Self::Ranges(other)) => Self::Ranges(own.plus(other)),
            (Self::Set(own), Self::Set(other)) => Self::Set(own | other),
            _ => self.clone(),
        }
    }

    fn minus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Scalar(own), Self::Scalar(other)) => Self::Scalar(*own - *other),
            (Self::Ranges(own), Self::Ranges(other)) => Self::Ranges(own.minus(other)),
            (Self::Set(own), Self::Set(other)) => Self::Set(own - other),
            _ => self.clone(),
        }
    }
}

/// Read back by `from_str`.
impl fmt::Display for Resources {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Item { name, role, value }) in self.items().iter().enumerate() {
            write!(out, "{}{name}", if index == 0 { "" } else { ";" })?;
            if let Some(role) = role {
                write!(out, "({role})")?;
            }
            match value {
                Value::Scalar(amount) => write!(out, ":{amount}")?,
                Value::Ranges(ranges) => write!(out, ":{ranges}")?,
                Value::Set(members) => write!(out, ":{{{}}}", Vec::from_iter(members.iter().cloned()).join(","))?,
            }
        }
        Ok(())
    }
}
