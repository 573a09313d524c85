//! Manifests, the model of their autoscalers, and pools on a real control plane.

pub mod cluster;
mod manifests;
mod pool;
mod recordings;
mod try_scaler;
mod users_workers;

const DEPLOYMENT: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  template:
    spec:
      containers: [{name: worker, image: worker, resources: {requests: {cpu: 500m}}}]
";

/// `spec` has further keys, in flow style.
fn hpa(spec: &str) -> String {
    format!(
        "apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{name: scaler}}
spec: {{scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: worker}}, maxReplicas: 20, {spec}}}
"
    )
}

fn external_metric(average: u32) -> String {
    format!(
        "metrics: [{{type: External, external: {{metric: {{name: queue}}, target: {{type: AverageValue, averageValue: {average}}}}}}}]"
    )
}

fn scaled_object(spec: &str, trigger: &str) -> String {
    format!(
        "apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{name: scaler}}
spec: {{scaleTargetRef: {{name: worker}}, triggers: [{trigger}], {spec}}}
"
    )
}
