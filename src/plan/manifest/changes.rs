//! Changes to a manifest that a plan or `--set` makes, and the patch that makes them on a cluster.

use std::fmt;

use anyhow::{Result, anyhow, bail};
use serde::Serialize;
use serde_json::json;
use serde_yaml::{Mapping, Value};

use super::{DEPLOYMENT, Manifest};
use crate::engine::model::Span;
use crate::plan::yaml::{Document, value_at};
use crate::sys::remote::quote;
use crate::sys::secret::redact;

/// Under `spec` or `metadata` for the autoscaler, or under the kind of it or of its Deployment. A number stands for
/// an item of a list, and null removes a key.
pub type Changes = Mapping;

/// What a simulation reads of a Deployment, which may therefore be set where the manifest leaves it out.
const READ_OF_A_DEPLOYMENT: [&str; 2] = ["spec.replicas", "spec.template.spec.terminationGracePeriodSeconds"];

/// How the keys end that hold seconds.
const DURATIONS: [&str; 4] = ["Seconds", "cooldownPeriod", "initialCooldownPeriod", "pollingInterval"];

#[derive(Clone, Debug, Serialize)]
pub struct Patch {
    kind: String,
    name: String,
    /// Absent if the manifest names none.
    namespace: Option<String>,
    /// A JSON patch.
    operations: Vec<serde_json::Value>,
}

impl Manifest {
    /// Makes the changes of `--set`, whose keys start at the manifest.
    pub fn set<'a>(&mut self, assignments: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Result<()> {
        let mut changes = Document::parse("", "")?;
        assignments.into_iter().try_for_each(|(key, value)| changes.set(key, value.clone()))?;
        changes.root().as_mapping().map_or(Ok(()), |changes| self.change(changes, false))
    }

    /// Unless a cluster `will_check` the result, a new key of a Deployment that nothing would read is refused.
    pub fn change(&mut self, changes: &Changes, will_check: bool) -> Result<()> {
        for (key, change) in changes {
            let key = key.as_str().unwrap_or("?");
            let is_part = ["spec", "metadata"].contains(&key);
            let mut chosen = [self.scaler, self.workload].into_iter().flatten();
            let Some(place) = chosen.find(|&place| is_part || self.objects[place].kind() == key) else {
                let kinds = self
                    .scaler()
                    .into_iter()
                    .chain(self.workload())
                    .map(|object| format!(" or `{}.spec`", object.kind()));
                bail!(
                    "cannot set `{key}` in {}; a key there starts with `spec`{}",
                    self.origin,
                    String::from_iter(kinds)
                );
            };
            let object = &mut self.objects[place];
            let change = if is_part {
                Value::Mapping(Mapping::from_iter([(key.into(), change.clone())]))
            } else {
                change.clone()
            };
            let before = object.value.clone();
            let is_unread = |path: &str| value_at(&before, path).is_null() && !READ_OF_A_DEPLOYMENT.contains(&path);
            let is_strict = object.kind() == DEPLOYMENT && !will_check;
            merge(&mut object.value, &change, "", &|path| is_strict && is_unread(path))
                .map_err(|cause| anyhow!("cannot set the {}'s {cause}", object.kind()))?;
        }
        Ok(())
    }

    /// From `original`, which is this manifest before its changes.
    pub(super) fn patches(&self, original: &Self) -> Vec<Patch> {
        let patch = |(after, before): (&super::Object, &super::Object)| {
            let mut operations = Vec::new();
            differ(&before.value, &after.value, "", &mut operations);
            (!operations.is_empty()).then(|| Patch {
                kind: before.kind().into(),
                name: before.name().into(),
                namespace: before.at("metadata.namespace").as_str().map(str::to_owned),
                operations,
            })
        };
        self.objects.iter().zip(&original.objects).filter_map(patch).collect()
    }
}

fn merge(value: &mut Value, change: &Value, path: &str, is_refused: &dyn Fn(&str) -> bool) -> Result<(), String> {
    let Value::Mapping(changes) = change else {
        if is_refused(path) {
            return Err(format!("{path}: the manifest has no such key, and a simulation would not read it"));
        }
        // These are texts to Kubernetes, even if they hold a number.
        let is_text = value.is_string() || (path.starts_with("spec.triggers.") && path.contains(".metadata."));
        let seconds = change.as_str().and_then(|text| text.parse::<Span>().ok()).map(Span::seconds);
        *value = match change {
            // Kubernetes takes `5m` for five thousandths, or not at all.
            Value::String(_) if DURATIONS.iter().any(|end| path.ends_with(end)) => {
                let whole = seconds.filter(|seconds| seconds.fract() == 0.0);
                (whole.ok_or(format!("{path}: write whole seconds, such as 90 or 5m"))? as u64).into()
            }
            Value::Number(number) if is_text => number.to_string().into(),
            Value::Bool(truth) if is_text => truth.to_string().into(),
            other => other.clone(),
        };
        return Ok(());
    };
    if !value.is_sequence() && !value.is_mapping() {
        *value = Mapping::new().into();
    }
    for (key, change) in changes {
        let key = key.as_str().map_or_else(|| key.as_u64().unwrap_or_default().to_string(), str::to_owned);
        let inner = format!("{path}.{key}").trim_start_matches('.').to_owned();
        match (&mut *value, key.parse::<usize>()) {
            (Value::Sequence(items), Ok(index)) if index < items.len() => {
                merge(&mut items[index], change, &inner, is_refused)?
            }
            (Value::Sequence(items), _) => {
                return Err(format!("{inner}: that list has {}, numbered from 0", items.len()));
            }
            (_, Ok(_)) => return Err(format!("{inner}: there is no list there; set a whole one, as [{{…}}]")),
            (Value::Mapping(keys), _) if change.is_null() => _ = keys.shift_remove(&key),
            (value, _) => merge(&mut value[&key], change, &inner, is_refused)?,
        }
    }
    Ok(())
}

fn differ(before: &Value, after: &Value, pointer: &str, operations: &mut Vec<serde_json::Value>) {
    let inside =
        |key: &Value| format!("{pointer}/{}", key.as_str().unwrap_or_default().replace('~', "~0").replace('/', "~1"));
    match (before, after) {
        _ if before == after => {}
        (Value::Mapping(old), Value::Mapping(new)) => {
            let removed = old.keys().filter(|key| !new.contains_key(key));
            operations.extend(removed.map(|key| json!({"op": "remove", "path": inside(key)})));
            new.iter().for_each(|(key, value)| differ(&before[key], value, &inside(key), operations));
        }
        (Value::Sequence(old), Value::Sequence(new)) if old.len() == new.len() => {
            (0..old.len())
                .for_each(|index| differ(&old[index], &new[index], &format!("{pointer}/{index}"), operations));
        }
        _ => {
            let shown = serde_json::from_str(&redact(&serde_json::to_string(after).unwrap_or_default()));
            let (op, value) = (if before.is_null() { "add" } else { "replace" }, shown.unwrap_or(json!("***")));
            operations.push(json!({"op": op, "path": pointer, "value": value}));
        }
    }
}

/// As a command.
impl fmt::Display for Patch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, operations) = (self.kind.to_lowercase(), json!(self.operations).to_string());
        let [name, operations] = [&self.name, &operations].map(|word| quote(word).unwrap_or_default());
        write!(out, "kubectl patch {kind} {name} --type json -p {operations}")?;
        self.namespace.iter().try_for_each(|name| write!(out, " --namespace {}", quote(name).unwrap_or_default()))
    }
}
