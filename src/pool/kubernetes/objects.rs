//! A manifest's objects as a run creates them: in its namespace, and with its labels.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::engine::model::wording::printable;
use crate::plan::pool::kubernetes::{KubernetesPlan, template_of, workers_container};

/// The run's id, on all that it made, and on what those objects make.
pub const MADE_BY: &str = "epumgmt/run-id";
/// The run's id, on the workers' pods.
pub const WORKER_OF: &str = "epumgmt/worker-of";
/// The run's id, on a Deployment that is someone else's, and the size that it is to get back.
pub const BORROWED_BY: &str = "epumgmt/borrowed-by";
pub const FOUND_SIZE: &str = "epumgmt/found-replicas";
pub const RUN_NAME: &str = "epumgmt/run";

/// Each holds the pod's name, for `epumgmt worker` and for the user's own.
const NAME_VARIABLES: [&str; 2] = ["EPUMGMT_WORKER_NAME", "EPUMGMT_WORKER"];

/// As much of a run's name as a label may hold.
pub fn label_value(name: &str) -> String {
    format!("{name:.63}").trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_owned()
}

pub fn describe(object: &Value) -> String {
    let text = |value: &Value| printable(value.as_str().unwrap_or_default());
    format!("{} `{}`", text(&object["kind"]), text(&object["metadata"]["name"]))
}

/// The kinds that a run of this plan may leave, as kubectl takes them.
pub fn kinds(plan: &KubernetesPlan) -> BTreeSet<String> {
    let mut kinds = BTreeSet::from(["pod".to_owned()]);
    for object in &plan.contents.objects {
        let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
        let offspring = match kind.as_str() {
            "deployment" => Some("replicaset.apps"),
            "scaledobject" => Some("horizontalpodautoscaler.autoscaling"),
            "scaledjob" | "cronjob" => Some("job.batch"),
            _ => None,
        };
        let group = object["apiVersion"].as_str().and_then(|version| version.split_once('/'));
        kinds.insert(group.map_or(kind.clone(), |(group, _)| format!("{kind}.{group}")));
        kinds.extend(offspring.map(str::to_owned));
    }
    kinds
}

pub fn stamped(plan: &KubernetesPlan, run_id: &str, run_name: &str) -> Vec<Value> {
    let stamp = |(place, object): (usize, &Value)| {
        let mut object = as_new(object, &plan.namespace);
        put(&mut object, &["metadata", "labels", MADE_BY], run_id);
        put(&mut object, &["metadata", "labels", RUN_NAME], &label_value(run_name));
        if object["kind"] == "Deployment" {
            // Or it would share its pods with a Deployment that has the same selector.
            put(&mut object, &["spec", "selector", "matchLabels", MADE_BY], run_id);
        }
        if let Some(template) = template_of(&object).and_then(|place| object.pointer_mut(place)) {
            put(template, &["metadata", "labels", MADE_BY], run_id);
            if plan.contents.workload == Some(place) {
                put(template, &["metadata", "labels", WORKER_OF], run_id);
                add_variables(template, plan);
            }
        }
        object
    };
    plan.contents.objects.iter().enumerate().map(stamp).collect()
}

/// Without what a cluster added to an object that was read from it.
fn as_new(object: &Value, namespace: &str) -> Value {
    let (mut object, meta) = (object.clone(), &object["metadata"]);
    object["metadata"] = json!({"name": meta["name"], "namespace": namespace, "labels": meta["labels"], "annotations": meta["annotations"]});
    let mut remove = |place: &str, keys: &[&str]| {
        if let Some(Value::Object(fields)) = object.pointer_mut(place) {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
        }
    };
    remove("", &["status"]);
    remove(
        "/metadata/annotations",
        &["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"],
    );
    if object["kind"] == "Service" && object["spec"]["clusterIP"] != "None" {
        object["spec"].as_object_mut().into_iter().for_each(|spec| spec.retain(|key, _| !key.starts_with("clusterIP")));
    }
    object
}

/// Leaves it to the cluster to refuse an object whose keys are in the way.
fn put(object: &mut Value, path: &[&str], text: &str) {
    match path {
        [] => *object = text.into(),
        [key, rest @ ..] if object.is_object() || object.is_null() => put(&mut object[key], rest, text),
        _ => {}
    }
}

fn add_variables(template: &mut Value, plan: &KubernetesPlan) {
    let Some(place) = workers_container(template, plan.container.as_deref()) else { return };
    let Some(container) = template["spec"]["containers"][place].as_object_mut() else { return };
    let own = container.get("env").and_then(Value::as_array).cloned().unwrap_or_default();
    let name = |variable| json!({"name": variable, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let missing =
        plan.contents.variables.iter().filter(|(name, _)| own.iter().all(|variable| variable["name"] != *name));
    let missing = Vec::from_iter(missing.map(|(name, value)| json!({"name": name, "value": value})));
    let others = own.into_iter().filter(|variable| NAME_VARIABLES.iter().all(|name| variable["name"] != *name));
    container.insert("env".to_owned(), NAME_VARIABLES.map(name).into_iter().chain(missing).chain(others).collect());
}

pub fn as_list(objects: &[Value]) -> Vec<u8> {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string().into_bytes()
}
