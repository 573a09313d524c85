//! Kubernetes manifests, as users keep them or get them from `kubectl get -o yaml`.

mod changes;
mod contents;
mod files;
mod hpa;
mod keda;
mod model;
mod object;
mod scaling;
mod sections;
mod triggers;

use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use serde_yaml::Value;

use self::changes::Changes;
pub use self::changes::Patch;
pub use self::files::read_text;
use self::files::{Part, documents};
pub use self::object::Object;
pub use self::scaling::Scaling;
pub use self::sections::{embed, of_policy, patches};
use super::yaml::Document;
use crate::engine::model::wording::printable;

pub const HPA: &str = "HorizontalPodAutoscaler";
pub const SCALED_OBJECT: &str = "ScaledObject";
pub const SCALED_JOB: &str = "ScaledJob";
pub const DEPLOYMENT: &str = "Deployment";

#[derive(Clone)]
pub struct Manifest {
    origin: String,
    pub objects: Vec<Object>,
    /// The places of the chosen autoscaler, and of what makes its pods. A ScaledJob is both.
    scaler: Option<usize>,
    workload: Option<usize>,
}

impl Manifest {
    /// `name` is that of the autoscaler or of its Deployment, for a file with several.
    pub fn parse(text: &str, origin: &str, name: Option<&str>) -> Result<Self> {
        let mut objects = Vec::new();
        for Part { origin, lines_before, text } in documents(text, origin) {
            let parsed =
                Document::parse_part(text, &origin, lines_before).and_then(|part| Object::all_in(&Rc::new(part)));
            objects.extend(parsed.map_err(|error| match text.contains("{{") {
                true => anyhow!("{error:#}\nIf this is a template, render it first, as with `helm template`."),
                false => error,
            })?);
        }
        // KEDA's own HPA, a ReplicaSet and the like follow from their owners.
        let is_listed = |owner: &Value| {
            objects
                .iter()
                .any(|other: &Object| other.at("kind") == &owner["kind"] && other.at("metadata.name") == &owner["name"])
        };
        let is_derived: Vec<bool> =
            objects.iter().map(|object| object.items("metadata.ownerReferences").iter().any(is_listed)).collect();
        let objects =
            objects.into_iter().zip(is_derived).filter(|(_, is_derived)| !is_derived).map(|(object, _)| object);
        let mut manifest = Self { origin: origin.to_owned(), objects: objects.collect(), scaler: None, workload: None };
        manifest.choose(name)?;
        Ok(manifest)
    }

    pub fn scaler(&self) -> Option<&Object> {
        self.scaler.map(|place| &self.objects[place])
    }

    pub fn workload(&self) -> Option<&Object> {
        self.workload.map(|place| &self.objects[place])
    }

    pub fn scaling(&self) -> Result<Scaling> {
        let Some(scaler) = self.scaler() else {
            bail!("{}: it has no {HPA}, {SCALED_OBJECT} or {SCALED_JOB}", self.origin)
        };
        match scaler.kind() {
            HPA => hpa::read(scaler, self.workload()),
            SCALED_OBJECT => keda::read_object(scaler, self),
            _ => keda::read_job(scaler, self),
        }
    }

    fn choose(&mut self, name: Option<&str>) -> Result<()> {
        let is_named = |object: &Object| name.is_none_or(|name| object.name() == name || object.target_name() == name);
        self.scaler = self.only(|object| object.is_scaler() && is_named(object))?;
        let is_worker = |object: &Object| {
            object.kind() == DEPLOYMENT
                && self.scaler().map_or_else(|| is_named(object), |scaler| scaler.scales(object))
        };
        self.workload = match self.scaler() {
            Some(scaler) if scaler.kind() == SCALED_JOB => self.scaler,
            _ => self.only(is_worker)?,
        };
        match name.filter(|_| self.scaler.or(self.workload).is_none()) {
            Some(name) => bail!("{}: it has no autoscaler or Deployment named `{name}`", self.origin),
            None => Ok(()),
        }
    }

    fn only(&self, fits: impl Fn(&Object) -> bool) -> Result<Option<usize>> {
        let places: Vec<usize> = (0..self.objects.len()).filter(|&place| fits(&self.objects[place])).collect();
        if let [first, second, ..] = places[..] {
            let (first, second) = (&self.objects[first], &self.objects[second]);
            let fix = match first.target_name() == second.target_name() {
                true => "keep one of them",
                false => "choose one with controller.policy.name, pool.deployment or try-scaler's --name",
            };
            let both = format!("{first} ({}) and {second} ({})", first.location(), second.location());
            bail!("{}", printable(&format!("{}: it has both {both}; {fix}", self.origin)));
        }
        Ok(places.first().copied())
    }
}
