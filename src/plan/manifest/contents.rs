//! Which of the manifests' objects a Kubernetes pool makes.

use anyhow::Result;
use serde_json::{Value, json};

use super::{HPA, Manifest, Object, SCALED_JOB};
use crate::engine::control::kubernetes::autoscaler::Autoscaler;
use crate::engine::model::Span;
use crate::plan::first_flaw;
use crate::plan::pool::kubernetes::{Contents, INITS, KubernetesPlan, Scaler, template_of, workers_container};

fn as_json(object: &Object) -> Result<Value> {
    let mut value = object.value.clone();
    value.apply_merge().map_err(|error| object.error("", error))?;
    let mut json = serde_json::to_value(value).map_err(|error| object.error("", error))?;
    if let Some(volumes) = template_of(&json).and_then(|place| json.pointer_mut(&format!("{place}/spec/volumes"))) {
        read_file_modes(volumes);
    }
    Ok(json)
}

/// To Kubernetes `0440` is an octal number, and to our reader of YAML a text.
fn read_file_modes(volumes: &mut Value) {
    match volumes {
        Value::Array(items) => items.iter_mut().for_each(read_file_modes),
        Value::Object(fields) => {
            for (key, value) in fields.iter_mut().filter(|(key, _)| *key != "csi") {
                let digits = value.as_str().filter(|_| ["mode", "defaultMode"].contains(&key.as_str()));
                match digits.and_then(|digits| u32::from_str_radix(digits.strip_prefix('0')?, 8).ok()) {
                    Some(mode) => *value = mode.into(),
                    None => read_file_modes(value),
                }
            }
        }
        _ => {}
    }
}

/// `own` is the pool's manifest, and `described` the `kubernetes` policy's. `grace` is the plan's `worker.grace`.
pub(super) fn read(
    pool: &KubernetesPlan,
    scaler: Scaler,
    [own, described]: [Option<&Manifest>; 2],
    grace: Option<Span>,
) -> Result<Contents> {
    let (own_scaler, workload) = (own.and_then(Manifest::scaler), own.and_then(Manifest::workload));
    let autoscaler = match scaler {
        Scaler::Controller => None,
        Scaler::Described => described.and_then(Manifest::scaler),
        Scaler::Unknown => own_scaler,
    };
    let name = workload.map_or(pool.deployment.as_deref().unwrap_or_default(), Object::name);
    let mut contents = Contents { scaler, name: name.to_owned(), ..Contents::default() };
    let is = |one: &Object, other: Option<&Object>| other.is_some_and(|other| one.value == other.value);
    for object in own.iter().flat_map(|manifest| &manifest.objects) {
        if is(object, workload) || is(object, autoscaler) {
            continue;
        }
        // Deleting a namespace would take all that is in it.
        let is_left_out = is(object, own_scaler) || object.kind() == "Namespace";
        if is_left_out { &mut contents.left_out } else { &mut contents.objects }.push(as_json(object)?);
    }
    let mut has_container = true;
    if let Some(workload) = workload {
        let mut object = as_json(workload)?;
        if scaler == Scaler::Controller && object["spec"].is_object() {
            object["spec"]["replicas"] = 0.into();
        }
        let template = template_of(&object).and_then(|place| object.pointer_mut(place));
        let container = template.as_ref().and_then(|template| workers_container(template, pool.container.as_deref()));
        has_container = container.is_some();
        if let Some((template, container)) = template.zip(container) {
            contents.is_worker_first = is_worker_first(&template["spec"], container);
            if let Some(grace) = grace {
                template["spec"]["terminationGracePeriodSeconds"] = json!(grace.seconds().ceil() as u64);
            }
        }
        (contents.workload, contents.grace) = (Some(contents.objects.len()), Some(workload.grace()?));
        contents.objects.push(object);
    }
    contents.objects.extend(autoscaler.filter(|object| !is(object, workload)).map(as_json).transpose()?);
    contents.most = match (autoscaler, workload) {
        (Some(hpa), _) if hpa.kind() == HPA => hpa.read("spec.maxReplicas")?,
        (Some(keda), _) => keda.read::<Option<u32>>("spec.maxReplicaCount")?.or(Some(Autoscaler::DEFAULT_MAX)),
        (None, Some(workload)) if scaler != Scaler::Controller => Some(workload.replicas()?),
        (None, _) => None,
    };
    let makes_jobs = |object: Option<&Object>| object.is_some_and(|object| object.kind() == SCALED_JOB);
    contents.flaw = first_flaw([
        (
            own.is_some() && workload.is_none(),
            "pool.manifest",
            "it has no Deployment or ScaledJob for the workers; for a Deployment that exists, write `deployment` instead",
        ),
        (!has_container, "pool", "the workers' pods have no such container; name one of theirs as `container`"),
        (
            (makes_jobs(workload) || makes_jobs(autoscaler)) && !autoscaler.is_some_and(|object| is(object, workload)),
            "controller.policy",
            "a ScaledJob makes its own pods, so it must be the pool's manifest, under the kubernetes or external policy",
        ),
        (
            autoscaler.is_some_and(|object| object.target_name() != name),
            "controller.policy",
            &format!("its autoscaler does not scale the pool's Deployment, `{}`", name.escape_debug()),
        ),
    ]);
    Ok(contents)
}

/// Without a `command`, only the image knows.
fn is_worker_first(spec: &Value, container: usize) -> bool {
    let program = spec["containers"][container]["command"][0].as_str().and_then(|path| path.rsplit('/').next());
    let is_shared = spec["shareProcessNamespace"] == true || spec["hostPID"] == true;
    !is_shared && program.is_some_and(|program| INITS.split(' ').all(|init| init != program))
}
