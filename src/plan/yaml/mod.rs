//! Reads users' YAML into types, with errors that give the file, the line, the cause and the likely fix.
//!
//! A section such as `{type: amqp, url: …}` is read as the enum variant `amqp`. Serde's own `tag = "type"` would
//! buffer the section and so lose the path to a bad key.

mod bounds;
mod lenient;
mod locate;
#[cfg(test)]
mod tests;

use std::fmt;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::{Mapping, Value};

use self::lenient::Lenient;
use crate::engine::model::format::Format;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::wording::suggestion;

/// A parsed file that remembers its text, so that later checks can point at a line too.
#[derive(Clone, Debug)]
pub struct Document {
    origin: String,
    text: String,
    /// In its file, if that has several documents.
    lines_before: usize,
    root: Value,
}

impl Document {
    /// `origin` names the text in errors. An empty text is an empty mapping, and a newer `format` is refused.
    pub fn parse(text: &str, origin: &str) -> Result<Self> {
        let document = Self::parse_part(text, origin, 0)?;
        // Before any key is read, since a newer format may have others.
        let newest = u64::from(Format::Plan.newest());
        match u64::deserialize(Lenient(document.root["format"].clone())) {
            Ok(0) => Err(document.error("format", "formats start at 1")),
            Ok(format) if format > newest => Err(document
                .error("format", format!("{format} is newer than this epumgmt reads ({newest}); upgrade epumgmt"))),
            _ => Ok(document),
        }
    }

    /// One document of another program's file, which starts after `lines_before`.
    pub fn parse_part(text: &str, origin: &str, lines_before: usize) -> Result<Self> {
        bounds::check(text).map_err(|cause| anyhow!("{origin}: {cause}"))?;
        let parse =
            |text: &str| serde_yaml::from_str::<Value>(text).and_then(|mut root| root.apply_merge().map(|()| root));
        let root = parse(text).map_err(|error| {
            // The parser's message has lines of its own, which must be the file's too.
            let padded = "\n".repeat(lines_before) + text;
            let error = parse(&padded).err().unwrap_or(error);
            let line = error.location().map(|location| location.line());
            let fix = line.and_then(|line| padded.lines().nth(line - 1)).map_or("", likely_fix);
            anyhow!("{}: this is not valid YAML: {error}{fix}", place(origin, line))
        })?;
        let root = if root.is_null() { Value::Mapping(Mapping::new()) } else { root };
        Ok(Self { origin: origin.to_owned(), text: text.to_owned(), lines_before, root })
    }

    /// Refuses a file or a value that was left empty, as a template with an unset variable leaves it. `null` is not.
    pub fn refuse_blanks(&self) -> Result<()> {
        if serde_yaml::from_str::<Value>(&self.text).is_ok_and(|root| root.is_null()) {
            return Err(anyhow!("{}: the file is empty; write `{{}}` in it to ask for every default", self.origin));
        }
        match locate::first_blank(&self.text, &self.root) {
            Some(path) => Err(self.error(&path, "the value is empty; give it one, or remove the key")),
            None => Ok(()),
        }
    }

    pub fn root(&self) -> &Value {
        &self.root
    }

    /// Sets the value at a dotted path, making sections on the way.
    pub fn set(&mut self, path: &str, value: Value) -> Result<()> {
        if path.split('.').nth(bounds::MAX_DEPTH).is_some() {
            return Err(anyhow!("a key has more than the limit of {} parts", bounds::MAX_DEPTH));
        }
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
        // Inner sections first, while the paths to them still hold.
        let mut typed = typed.to_vec();
        typed.shared_sort_by_key(|(path, _)| std::cmp::Reverse(path.len()));
        for (path, default) in typed {
            tag_sections(&mut root, &path.split('.').collect::<Vec<_>>(), default);
        }
        self.read_value("", root)
    }

    /// `value` stands at this dotted path.
    pub fn read_value<T: DeserializeOwned>(&self, path: &str, value: Value) -> Result<T> {
        serde_path_to_error::deserialize(Lenient(value)).map_err(|error| {
            let keys = error.path().iter().filter_map(|segment| match segment {
                Segment::Map { key } => Some(key.clone()),
                Segment::Seq { index } => Some(index.to_string()),
                Segment::Enum { .. } | Segment::Unknown => None,
            });
            let keys: Vec<String> = (!path.is_empty()).then(|| path.to_owned()).into_iter().chain(keys).collect();
            self.error(&keys.join("."), explain(&error.inner().to_string()))
        })
    }

    /// An error about the value at a dotted path, or about the nearest section above it that the file has.
    pub fn error(&self, path: &str, cause: impl fmt::Display) -> anyhow::Error {
        let subject = if path.is_empty() { String::new() } else { format!("{path}: ") };
        anyhow!("{}: {subject}{cause}", self.location(path))
    }

    /// The file, and the line of this dotted path.
    pub fn location(&self, path: &str) -> String {
        let keys: Vec<&str> = path.split('.').filter(|key| !key.is_empty()).collect();
        place(&self.origin, locate::line_of(&self.text, &keys).map(|line| self.lines_before + line))
    }
}

/// For faults that cannot be seen in an editor, or that come with text copied from a page.
fn likely_fix(line: &str) -> &'static str {
    match line.trim_start_matches(' ') {
        line if line.starts_with('\t') => "; indent with spaces, not tabs",
        line if line.starts_with("```") => "; remove the lines of backquotes",
        line if line.contains('\u{a0}') => "; the line has a no-break space, so type its spaces again",
        _ => "",
    }
}

fn place(origin: &str, line: Option<usize>) -> String {
    line.map_or_else(|| origin.to_owned(), |line| format!("{origin}:{line}"))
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
        .replace("expected usize", "expected a whole number, 0 or more")
        .replace("expected f64", "expected a number");
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| message.starts_with("unknown")) {
        Some(unknown) => format!("{message}{}", suggestion(unknown, quoted)),
        None => message,
    }
}

/// Null if there is nothing at this dotted path. A number stands for an item of a list.
pub fn value_at<'a>(value: &'a Value, path: &str) -> &'a Value {
    let step = |value: &'a Value, key: &str| match key.parse::<usize>() {
        Ok(index) if value.is_sequence() => &value[index],
        _ => &value[key],
    };
    path.split('.').filter(|key| !key.is_empty()).fold(value, step)
}
