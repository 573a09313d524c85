//! The keys of the Kubernetes pool.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::capabilities::{Capabilities, Lack};
use super::kind::{PoolKind, Touch, pool_plan};
use crate::engine::model::Span;
use crate::engine::model::wording::printable;
use crate::plan::{Flaw, first_flaw};

/// The programs that may be a container's first process without being its worker.
pub const INITS: &str = "pause tini tini-static dumb-init docker-init catatonit s6-svscan sh bash dash ash";

pool_plan! {
    /// The pods of a Deployment that the run makes from a manifest, or that exists.
    pub struct KubernetesPlan {
        pub context: String,
        pub namespace: String,
        /// The plan reads it, and fills `contents`.
        manifest: Option<IgnoredAny>,
        /// With a manifest, this chooses among its Deployments.
        pub deployment: Option<String>,
        /// The worker's, where a pod has several.
        pub container: Option<String>,
        #[serde(skip)]
        pub contents: Contents,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scaler {
    /// One of our policies.
    #[default]
    Controller,
    /// The `kubernetes` policy's autoscaler, or the one that a Deployment that exists has already.
    Described,
    /// Whatever the manifest or the cluster has.
    Unknown,
}

/// What follows from the manifests, and from the rest of the plan.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    pub scaler: Scaler,
    /// In the order in which they are made.
    pub objects: Vec<Value>,
    pub left_out: Vec<Value>,
    /// The name of what makes the workers' pods, and its place among the objects if it is there.
    pub name: String,
    pub workload: Option<usize>,
    /// Given to the worker's container, unless it has them.
    pub variables: Vec<(&'static str, &'static str)>,
    /// As the pods' template has it.
    pub grace: Option<Span>,
    /// The most pods that the manifests let the cluster make.
    pub most: Option<u32>,
    /// Whether the template shows that the worker is its container's first process.
    pub is_worker_first: bool,
    /// Whether the plan changes the policy's manifest.
    pub is_changed: bool,
    /// Whether a Deployment that exists gets its size back. Not while its autoscaler answers to others' jobs too.
    pub restores_size: bool,
    /// Why the cluster may not scale as the plan means it to.
    pub caution: Option<String>,
    /// Why the objects could not run.
    pub flaw: Option<Flaw>,
}

impl KubernetesPlan {
    /// Whether the Deployment is someone else's.
    pub fn attaches(&self) -> bool {
        self.manifest.is_none()
    }
}

fn is_dns_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.starts_with(is_plain) && name.chars().all(|c| is_plain(c) || "-.".contains(c))
}

impl PoolKind for KubernetesPlan {
    fn capabilities(&self) -> Capabilities {
        let sharing =
            "`shareProcessNamespace: true` in the pods' spec, as a container's first process cannot be stopped";
        Capabilities {
            owns_workers: !self.attaches(),
            sees_workers: true,
            instructs_workers: false,
            launches: self.contents.scaler == Scaler::Controller,
            kill: Ok(()),
            signal: Ok(()),
            pause: if self.contents.is_worker_first { Err(Lack::Setup(sharing)) } else { Ok(()) },
            is_on_this_machine: false,
            can_log_in: false,
            shares_machines: true,
            rents_machines: false,
            password_warning: None,
        }
    }

    fn machines(&self) -> String {
        printable(&format!("pods in namespace `{}` of context `{}`", self.namespace, self.context))
    }

    fn room(&self) -> Option<u32> {
        self.contents.most
    }

    fn touches(&self) -> Vec<Touch> {
        let Contents { scaler, objects, left_out, name, restores_size, .. } = &self.contents;
        let touch = |object: &Value, action| {
            let text = |value: &Value| printable(value.as_str().unwrap_or_default());
            Touch { kind: text(&object["kind"]), name: text(&object["metadata"]["name"]), action }
        };
        let borrowing = match (scaler, restores_size) {
            (Scaler::Controller, _) => "label and scale it, strike its pods, and restore its size and labels",
            (_, true) => "label it, strike its pods, and restore its size and labels",
            (_, false) => "label it, strike its pods, and restore its labels",
        };
        let making = match self.attaches() {
            true => "create and delete it, unless the Deployment has an autoscaler",
            false => "create and delete it",
        };
        let borrowed = Touch { kind: "Deployment".to_owned(), name: name.clone(), action: borrowing };
        (self.attaches().then_some(borrowed).into_iter())
            .chain(objects.iter().map(|object| touch(object, making)))
            .chain(left_out.iter().map(|object| touch(object, "leave it out")))
            .collect()
    }

    fn live_flaw(&self, _section: &str) -> Option<Flaw> {
        let is_named = |name: &Option<String>| name.as_deref().is_none_or(is_dns_name);
        let spelling = "a name in Kubernetes has lower-case letters, digits, `-` and `.`";
        first_flaw([
            (
                self.context.trim().is_empty(),
                "pool",
                "a live run needs `context`, and never takes the current one; `kubectl config get-contexts` lists them",
            ),
            (self.namespace.is_empty(), "pool", "a live run needs `namespace`, and never takes the context's"),
            (!is_dns_name(&self.namespace), "pool.namespace", spelling),
            (!is_named(&self.deployment), "pool.deployment", spelling),
            (!is_named(&self.container), "pool.container", spelling),
            (
                self.contents.most > Some(self.shared().max_nodes),
                "pool",
                "the manifest allows more pods than `max_nodes`, which the cluster would not keep to; raise that",
            ),
            (
                self.attaches() && self.deployment.is_none(),
                "pool",
                "give `manifest`, whose objects the run makes and removes, or `deployment`, one that exists",
            ),
        ])
        .or_else(|| self.contents.flaw.clone())
    }
}

/// The place of the worker's container in a pod or its template: the one that is `named`, or else kubectl's choice.
pub fn workers_container(pod: &Value, named: Option<&str>) -> Option<usize> {
    let default = pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].as_str();
    let is_chosen = |container: &Value| named.or(default).is_none_or(|name| container["name"] == name);
    pod["spec"]["containers"].as_array()?.iter().position(is_chosen)
}

/// The JSON pointer to the template of the pods that an object makes.
pub fn template_of(object: &Value) -> Option<&'static str> {
    let places = ["/spec/template", "/spec/jobTargetRef/template", "/spec/jobTemplate/spec/template"];
    places.into_iter().find(|place| object.pointer(place).is_some_and(|pod| pod["spec"]["containers"].is_array()))
}
