//! Reads users' YAML into types, with errors that give the file, the line, the cause and the likely fix.
//!
//! A section such as `{type: amqp, url: …}` is read as the enum variant `amqp`. Serde's own `tag = "type"` would
//! buffer the section and so lose the path to a bad key.

mod bounds;
mod locate;

use std::fmt;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::{Mapping, Value};

use crate::spelling::suggestion;

/// A parsed file that remembers its text, so that later checks can point at a line too.
#[derive(Clone, Debug)]
pub struct Document {
    origin: String,
    text: String,
    root: Value,
}

impl Document {
    /// `origin` names the text in errors. An empty text is an empty mapping.
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        bounds::check(text).map_err(|cause| anyhow!("{origin}: {cause}"))?;
        let parsed = serde_yaml::from_str::<Value>(text).and_then(|mut root| root.apply_merge().map(|()| root));
        let root = parsed.map_err(|error| {
            let line = error.location().map(|location| location.line());
            let indented_by_tab = line
                .and_then(|line| text.lines().nth(line - 1))
                .is_some_and(|line| line.trim_start_matches(' ').starts_with('\t'));
            let fix = if indented_by_tab { "; indent with spaces, not tabs" } else { "" };
            anyhow!("{}: this is not valid YAML: {error}{fix}", place(origin, line))
        })?;
        let root = if root.is_null() { Value::Mapping(Mapping::new()) } else { root };
        Ok(Self { origin: origin.to_owned(), text: text.to_owned(), root })
    }

    pub fn root(&self) -> &Value {
        &self.root
    }

    /// Sets the value at a dotted path, making sections on the way.
    pub fn set(&mut self, path: &str, value: Value) -> Result<()> {
        let mut section = &mut self.root;
        for key in path.split('.') {
            if !(section.is_mapping() || section.is_null()) {
                return Err(anyhow!("cannot set `{path}`: what comes before `{key}` is not a section"));
            }
            section = &mut section[key];
        }
        *section = value;
        Ok(())
    }

    /// `typed` gives the dotted path of each section that has a `type`, and the type that it has if it names none.
    /// `*` in a path stands for every item of a list or mapping.
    pub fn read<T: DeserializeOwned>(&self, typed: &[(&str, &str)]) -> Result<T> {
        let mut root = self.root.clone();
        drop_empty_keys(&mut root);
        // Inner sections first, while the paths to them still hold.
        let mut typed = typed.to_vec();
        typed.sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        for (path, default) in typed {
            tag_sections(&mut root, &path.split('.').collect::<Vec<_>>(), default);
        }
        serde_path_to_error::deserialize(root).map_err(|error| {
            let keys = error.path().iter().filter_map(|segment| match segment {
                Segment::Map { key } => Some(key.clone()),
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Enum { .. } | Segment::Unknown => None,
            });
            self.error(&keys.collect::<Vec<_>>().join("."), explain(&error.inner().to_string()))
        })
    }

    /// An error about the value at a dotted path, or about the nearest section above it that the file has.
    pub fn error(&self, path: &str, cause: impl fmt::Display) -> anyhow::Error {
        let keys: Vec<&str> = path.split('.').filter(|key| !key.is_empty()).collect();
        let line = locate::line_of(&self.text, &keys);
        let subject = if path.is_empty() { String::new() } else { format!("{path}: ") };
        anyhow!("{}: {subject}{cause}", place(&self.origin, line))
    }
}

fn place(origin: &str, line: Option<usize>) -> String {
    line.map_or_else(|| origin.to_owned(), |line| format!("{origin}:{line}"))
}

/// A top-level section with nothing under it means the defaults.
fn drop_empty_keys(root: &mut Value) {
    for value in root.as_mapping_mut().into_iter().flat_map(Mapping::values_mut).filter(|value| value.is_null()) {
        *value = Value::Mapping(Mapping::new());
    }
}

fn tag_sections(value: &mut Value, path: &[&str], default: &str) {
    let Some((&key, rest)) = path.split_first() else {
        let (kind, fields) = match std::mem::take(value) {
            Value::Mapping(mut fields) => (fields.shift_remove("type").unwrap_or_else(|| default.into()), fields),
            Value::Null => (default.into(), Mapping::new()),
            kind => (kind, Mapping::new()),
        };
        let kind = kind.as_str().map_or_else(|| "?".to_owned(), |kind| kind.trim().to_lowercase());
        let tag = serde_yaml::value::Tag::new(if kind.is_empty() { "?".to_owned() } else { kind });
        *value = Value::Tagged(Box::new(serde_yaml::value::TaggedValue { tag, value: Value::Mapping(fields) }));
        return;
    };
    let children: Vec<&mut Value> = match (key, value) {
        ("*", Value::Sequence(items)) => items.iter_mut().collect(),
        ("*", Value::Mapping(fields)) => fields.values_mut().collect(),
        (key, value) => value.get_mut(key).into_iter().collect(),
    };
    children.into_iter().for_each(|child| tag_sections(child, rest, default));
}

/// Puts serde's message in a user's words, and suggests the nearest name to an unknown one.
fn explain(message: &str) -> String {
    let message = (message.replace("unknown field", "unknown key").replace("missing field", "missing key"))
        .replace("unknown variant `?`", "the type is empty or not a word")
        .replace("unknown variant", "unknown choice")
        .replace("invalid type: unit value", "the value is empty")
        .replace("expected u32", "expected a whole number, 0 or more")
        .replace("expected u64", "expected a whole number, 0 or more")
        .replace("expected f64", "expected a number");
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| message.starts_with("unknown")) {
        Some(unknown) => format!("{message}{}", suggestion(unknown, quoted)),
        None => message,
    }
}
