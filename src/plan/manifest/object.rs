//! One object of a manifest, with errors that point at its lines.

use std::fmt;
use std::rc::Rc;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_yaml::Value;

use super::{DEPLOYMENT, HPA, SCALED_JOB, SCALED_OBJECT};
use crate::engine::control::policy::Model;
use crate::engine::model::Span;
use crate::plan::yaml::{Document, value_at};

#[derive(Clone)]
pub struct Object {
    document: Rc<Document>,
    /// Its dotted path in the document, if that is a list.
    place: String,
    pub value: Value,
}

impl Object {
    pub(super) fn all_in(document: &Rc<Document>) -> Result<Vec<Self>> {
        let at = |place: String| Self {
            document: document.clone(),
            value: value_at(document.root(), &place).clone(),
            place,
        };
        let whole = at(String::new());
        let objects: Vec<Self> = match &whole.value {
            Value::Mapping(keys) if keys.is_empty() => Vec::new(),
            _ if whole.kind().ends_with("List") && whole.at("items").is_sequence() => {
                (0..whole.items("items").len()).map(|index| at(format!("items.{index}"))).collect()
            }
            _ => vec![whole],
        };
        for object in &objects {
            if object.kind().is_empty() {
                return Err(object.error("kind", "a manifest is made of objects, each with a `kind`"));
            }
            if (object.is_scaler() || object.kind() == DEPLOYMENT) && object.name().is_empty() {
                return Err(object.error("metadata.name", format!("the {} needs a name", object.kind())));
            }
        }
        Ok(objects)
    }

    /// Its file and line.
    pub fn location(&self) -> String {
        self.document.location(&format!("{}.kind", self.place))
    }

    pub fn at(&self, path: &str) -> &Value {
        value_at(&self.value, path)
    }

    /// Empty if there is none.
    pub fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    pub fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_sequence().map_or(&[], Vec::as_slice)
    }

    pub fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.document.read_value(&self.path(path), self.at(path).clone())
    }

    pub fn error(&self, path: &str, cause: impl fmt::Display) -> anyhow::Error {
        self.document.error(&self.path(path), cause)
    }

    pub fn require(&self, holds: bool, path: &str, cause: impl fmt::Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(path, cause)) }
    }

    /// For something that would change the scaling.
    pub fn not_modelled(&self, path: &str, what: impl fmt::Display) -> anyhow::Error {
        self.error(path, format!("{what} is not modelled"))
    }

    fn path(&self, path: &str) -> String {
        format!("{}.{path}", self.place).trim_matches('.').to_owned()
    }

    pub fn kind(&self) -> &str {
        self.text("kind")
    }

    pub fn name(&self) -> &str {
        self.text("metadata.name")
    }

    pub fn is_scaler(&self) -> bool {
        [HPA, SCALED_OBJECT, SCALED_JOB].contains(&self.kind())
    }

    /// Of what it scales, or else its own.
    pub fn target_name(&self) -> &str {
        self.at("spec.scaleTargetRef.name").as_str().unwrap_or(self.name())
    }

    pub fn target_kind(&self) -> &str {
        self.at("spec.scaleTargetRef.kind").as_str().unwrap_or(DEPLOYMENT)
    }

    pub fn scales(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|object| object.text("metadata.namespace"));
        let is_beside = own == others || own.is_empty() || others.is_empty();
        is_beside && self.target_kind() == other.kind() && self.text("spec.scaleTargetRef.name") == other.name()
    }

    /// The path of the template of its pods.
    pub fn template(&self) -> &'static str {
        if self.kind() == SCALED_JOB { "spec.jobTargetRef.template" } else { "spec.template" }
    }

    pub fn containers(&self) -> &[Value] {
        self.items(&format!("{}.spec.containers", self.template()))
    }

    pub fn grace(&self) -> Result<Span> {
        let path = format!("{}.spec.terminationGracePeriodSeconds", self.template());
        Ok(self.read::<Option<Span>>(&path)?.unwrap_or(Model::DEFAULT_GRACE))
    }

    /// A Deployment's size when it is made.
    pub fn replicas(&self) -> Result<u32> {
        Ok(self.read::<Option<u32>>("spec.replicas")?.unwrap_or(1))
    }

    /// The least time for which its probes keep a new pod unready.
    pub fn ready_after(&self) -> Result<Span> {
        let probes =
            (0..self.containers().len()).flat_map(|index| [(index, "startupProbe"), (index, "readinessProbe")]);
        let mut paths = probes
            .map(|(index, probe)| format!("{}.spec.containers.{index}.{probe}.initialDelaySeconds", self.template()));
        paths.try_fold(Span::ZERO, |longest, path| {
            Ok(self.read::<Option<Span>>(&path)?.unwrap_or_default().max(longest))
        })
    }
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} `{}`", self.kind(), self.name())
    }
}
