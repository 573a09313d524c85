//! The plan's two `manifest` keys. Each names a file, and may have changes to it beside the name.

use std::path::Path;

use anyhow::Result;
use serde_yaml::{Mapping, Value};

use super::{Changes, Manifest, Patch, contents, read_text};
use crate::engine::control::policy::PolicyPlan;
use crate::plan::Plan;
use crate::plan::pool::PoolPlan;
use crate::plan::pool::kubernetes::Scaler;
use crate::plan::yaml::{Document, value_at};

const POLICY: &str = "controller.policy";
const POOL: &str = "pool";

struct Section<'a> {
    file: &'a str,
    text: &'a str,
    changes: Changes,
}

fn is_kubernetes(document: &Document, section: &str) -> bool {
    value_at(document.root(), section)["type"]
        .as_str()
        .is_some_and(|kind| kind.trim().eq_ignore_ascii_case("kubernetes"))
}

/// Puts each manifest's text into the plan, so that a run keeps what it was started with. Returns whether it did.
pub fn embed(document: &mut Document) -> Result<bool> {
    let mut has_changed = false;
    for section in [POOL, POLICY] {
        let path = format!("{section}.manifest");
        let mut keys = match value_at(document.root(), &path) {
            _ if !is_kubernetes(document, section) => continue,
            Value::String(file) => Mapping::from_iter([("file".into(), file.as_str().into())]),
            Value::Mapping(keys) if !keys.contains_key("text") => keys.clone(),
            _ => continue,
        };
        let Some(file) = keys.get("file").and_then(Value::as_str) else { continue };
        let text = read_text(Path::new(file)).map_err(|error| document.error(&path, format!("{error:#}")))?;
        keys.insert("text".into(), text.into());
        document.set(&path, keys.into())?;
        has_changed = true;
    }
    Ok(has_changed)
}

/// A policy that names no file takes the pool's.
fn section<'a>(document: &'a Document, name: &str) -> Result<Option<Section<'a>>> {
    let written = |name: &str| value_at(document.root(), &format!("{name}.manifest"));
    let (own, path) = (written(name), format!("{name}.manifest"));
    let source = if own.is_null() || (own.is_mapping() && own["file"].is_null()) { written(POOL) } else { own };
    if !is_kubernetes(document, name) || (own.is_null() && source.is_null()) {
        return Ok(None);
    }
    let (Some(file), Some(text)) = (source["file"].as_str(), source["text"].as_str()) else {
        return Err(document.error(&path, "name a file, as in `manifest: worker.yaml`"));
    };
    let mut changes = own.as_mapping().cloned().unwrap_or_default();
    changes.retain(|key, _| key != "file" && key != "text");
    Ok(Some(Section { file, text, changes }))
}

/// As it is written, and with its changes. Where both keys name one file, the changes of each hold for both.
fn manifest(document: &Document, name: &str) -> Result<Option<[Manifest; 2]>> {
    let Some(own) = section(document, name)? else { return Ok(None) };
    let text_at = |path: &str| value_at(document.root(), path).as_str();
    let chosen = text_at("controller.policy.name").filter(|_| name == POLICY || text_at("pool.deployment").is_none());
    let original = Manifest::parse(own.text, own.file, chosen.or(text_at("pool.deployment")))?;
    let mut changed = original.clone();
    for other in [POOL, POLICY] {
        if let Some(Section { changes, .. }) = section(document, other)?.filter(|other| other.text == own.text) {
            changed
                .change(&changes, other == POOL)
                .map_err(|error| document.error(&format!("{other}.manifest"), error))?;
        }
    }
    Ok(Some([original, changed]))
}

/// The `kubernetes` policy's manifest, with the plan's changes.
pub fn of_policy(document: &Document) -> Option<Manifest> {
    manifest(document, POLICY).ok()?.map(|[_, changed]| changed)
}

/// What the plan changes in the `kubernetes` policy's manifest.
pub fn patches(document: &Document) -> Result<Vec<Patch>> {
    Ok(manifest(document, POLICY)?.map_or_else(Vec::new, |[original, changed]| changed.patches(&original)))
}

impl Plan {
    /// `document` is the plan's own, after `embed`.
    pub(in crate::plan) fn read_manifests(&mut self, document: &Document) -> Result<()> {
        let (of_pool, of_policy) = (manifest(document, POOL)?.map(|[_, changed]| changed), manifest(document, POLICY)?);
        let scaler = match (&mut self.controller.policy, &of_policy) {
            (PolicyPlan::Kubernetes(policy), Some([_, manifest])) => {
                manifest.describe_to(policy, of_pool.as_ref().and_then(Manifest::workload), document)?;
                Scaler::Described
            }
            (PolicyPlan::Kubernetes(_), None) => {
                return Err(document.error(POLICY, "the kubernetes policy needs `manifest: FILE`"));
            }
            (PolicyPlan::External(_), _) => Scaler::Unknown,
            _ => Scaler::Controller,
        };
        let (variables, unwatched) = (self.pods_variables(), self.unwatched_queue());
        if let PolicyPlan::Kubernetes(policy) = &mut self.controller.policy {
            policy.notes.extend(unwatched.clone());
        }
        if let PoolPlan::Kubernetes(pool) = &mut self.pool {
            let manifests = [of_pool.as_ref(), of_policy.as_ref().map(|[_, changed]| changed)];
            pool.contents = contents::read(pool, scaler, manifests, self.worker.grace)?;
            (pool.contents.variables, pool.contents.caution) = (variables, unwatched);
            pool.contents.is_changed =
                of_policy.is_some_and(|[original, changed]| !changed.patches(&original).is_empty());
            pool.contents.restores_size = scaler == Scaler::Controller || !self.queue.capabilities().is_shared;
        }
        Ok(())
    }
}
