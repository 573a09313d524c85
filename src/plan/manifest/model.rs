//! Makes the `kubernetes` policy's model of a manifest, and refuses what a pool of workers cannot stand for.

use anyhow::Result;

use super::{DEPLOYMENT, Manifest, Object, Scaling};
use crate::engine::control::kubernetes::autoscaler::{Kind, Target};
use crate::engine::control::kubernetes::quantity::Quantity;
use crate::engine::control::policy::{Counts, Kubernetes, Model};
use crate::plan::yaml::Document;

impl Manifest {
    /// Fills the policy's `model` and `notes`. `pools` is the pool's own Deployment, for a manifest that has none.
    pub(super) fn describe_to(&self, policy: &mut Kubernetes, pools: Option<&Object>, plan: &Document) -> Result<()> {
        let scaling = self.scaling()?;
        let (Some(scaler), workload) = (self.scaler(), self.workload().or(pools)) else { return Ok(()) };
        if scaler.target_kind() != DEPLOYMENT {
            let what = format!("how a {} removes pods", scaler.target_kind());
            return Err(scaler.not_modelled("spec.scaleTargetRef.kind", what));
        }
        self.refuse_other_scalers(scaler, scaling.autoscaler.max)?;
        policy.queues = scaling.sources.iter().filter_map(|source| source.queue.clone()).collect();
        let (counts, autoscaler) = (counts(&scaling, scaler, policy, plan)?, scaling.autoscaler);
        let replicas = workload.map_or(Ok(autoscaler.min), Object::replicas)?;
        let has_hook = |container: &serde_yaml::Value| !container["lifecycle"]["preStop"].is_null();
        match workload {
            None => policy.notes.push(format!(
                "the manifest has no Deployment `{}`, so its pods get the default grace period of {}",
                scaler.target_name(),
                Model::DEFAULT_GRACE
            )),
            Some(workload) if replicas == 0 && autoscaler.kind == Kind::Hpa => {
                return Err(workload.error("spec.replicas", "an HPA does nothing to a Deployment at 0; give 1 or more"));
            }
            Some(workload) if workload.containers().iter().any(has_hook) => {
                policy.notes.push(
                    "the pods' preStop hook is left out: a pod gets SIGTERM at once, and its whole grace period"
                        .to_owned(),
                );
            }
            Some(_) => {}
        }
        let grace = workload.map_or(Ok(Model::DEFAULT_GRACE), Object::grace)?;
        policy.model = Some(Model { autoscaler, cluster: policy.cluster(), counts, replicas, grace });
        Ok(())
    }

    /// Objects beside the autoscaler that would hold back its pods, or take them away.
    fn refuse_other_scalers(&self, scaler: &Object, most: u32) -> Result<()> {
        for object in &self.objects {
            let evicts = !["Off", "Initial"].contains(&object.text("spec.updatePolicy.updateMode"));
            if object.kind() == "VerticalPodAutoscaler"
                && evicts
                && object.text("spec.targetRef.name") == scaler.target_name()
            {
                return Err(object.not_modelled("spec.targetRef", "a VerticalPodAutoscaler that evicts the pods"));
            }
            for path in ["spec.hard.pods", "spec.hard.count/pods"].iter().filter(|_| object.kind() == "ResourceQuota") {
                if object.read::<Option<Quantity>>(path)?.is_some_and(|pods| pods.0 < most.into()) {
                    let what = format!("a ResourceQuota below the autoscaler's maximum of {most}");
                    return Err(object.not_modelled(path, what));
                }
            }
        }
        Ok(())
    }
}

/// What each metric measures: as the plan says, or else as KEDA counts.
fn counts(scaling: &Scaling, scaler: &Object, policy: &Kubernetes, plan: &Document) -> Result<Vec<Counts>> {
    let mut stated = vec![None; scaling.sources.len()];
    for (name, &counts) in &policy.metrics {
        let places = scaling.find(name).map_err(|cause| plan.error("controller.policy.metrics", cause))?;
        places.into_iter().for_each(|place| stated[place] = Some(counts));
    }
    let watched = || scaling.sources.iter().zip(&stated).filter(|(_, stated)| **stated != Some(Counts::Nothing));
    let judge = |place: usize| {
        let (source, metric) = (&scaling.sources[place], &scaling.autoscaler.metrics[place]);
        let refuse = |cause: &str, example: &str| {
            let fix = format!(
                "say what stands for it, as in `metrics: {{{}: {example}}}` under controller.policy",
                metric.name
            );
            Err(scaler.error(&source.path, format!("{cause}; {fix}")))
        };
        let is_share = matches!(metric.target, Target::Utilization(_));
        let differs = |other: &Option<String>| source.queue.is_some() && other.is_some() && *other != source.queue;
        match (stated[place], &source.counts) {
            (Some(Counts::Waiting | Counts::Jobs | Counts::Unacknowledged), _) if is_share => {
                refuse("a Utilization is a percentage, and no count of jobs", "utilization")
            }
            (Some(counts), _) => Ok(counts),
            (None, Err(cause)) => refuse(cause, if is_share { "utilization" } else { "jobs" }),
            (None, Ok(_)) if watched().any(|(other, _)| differs(&other.queue)) => {
                refuse("the triggers watch several queues, and a run has one", "nothing")
            }
            (None, Ok(counts)) => Ok(*counts),
        }
    };
    (0..stated.len()).map(judge).collect()
}
