//! One difference from the run as it was.

use serde_yaml::Value;

use crate::engine::model::event::StepKind;
use crate::engine::workload::Step;
use crate::plan::settings::{Assignment, describe};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub set: Vec<Assignment>,
    pub without: Option<Faults>,
    /// As in "with 12 workers".
    pub words: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Faults {
    All,
    OfKind(StepKind),
    One(Step),
}

pub fn assignment(key: &str, value: impl Into<Value>) -> Assignment {
    Assignment { key: key.to_owned(), value: value.into() }
}

impl Change {
    pub fn setting(set: Vec<Assignment>) -> Self {
        Self { words: format!("with {}", describe(&set)), set, without: None }
    }

    /// `what` says in words what the keys do.
    pub fn called(what: &str, set: Vec<Assignment>) -> Self {
        Self { words: format!("with {what} ({})", describe(&set)), set, without: None }
    }

    pub fn without(faults: Faults, what: &str) -> Self {
        Self { set: Vec::new(), without: Some(faults), words: format!("without {what}") }
    }

    pub fn together<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self {
            set: parts.clone().flat_map(|part| part.set.clone()).collect(),
            without: parts.clone().find_map(|part| part.without),
            words: parts.map(|part| part.words.as_str()).collect::<Vec<_>>().join(" and "),
        }
    }
}

impl Faults {
    pub fn include(self, step: &Step) -> bool {
        match self {
            Self::All => step.action.fault().is_some(),
            Self::OfKind(kind) => step.action.kind() == kind,
            Self::One(own) => *step == own,
        }
    }
}
