//! A plan as others may see it.

use serde_yaml::Value;

use crate::sys::secret::{MASK, names_a_secret, redact, redact_command};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Masking {
    /// Whatever looks like a secret is masked.
    Patterns,
    /// No pattern finds every secret, so for pages, which get passed on, commands lose their arguments too.
    Arguments,
}

/// What a key's text is.
enum Kind {
    Secret,
    Command,
    /// Handed to a command, as a flag or a value.
    Argument,
    Url,
    Plain,
}

fn kind(keys: &[&str]) -> Kind {
    match keys {
        // A service may have any name.
        ["services", _, "boot" | "ready" | "terminate"] => Kind::Command,
        ["faults", _, "undo"] => Kind::Command,
        [.., last] if names_a_secret(last) => Kind::Secret,
        // A manifest may hold a Secret, or a password under any name.
        [.., "env", _] | [.., "manifest", "text"] => Kind::Secret,
        [.., "attributes" | "options", _] | [.., "flags"] | ["job", "args" | "kwargs" | "message", ..] => {
            Kind::Argument
        }
        [.., "command" | "kill" | "restart" | "list" | "daemon" | "user_data"] => Kind::Command,
        [.., "url" | "producer"] => Kind::Url,
        _ => Kind::Plain,
    }
}

impl Masking {
    /// `path` is the value's dotted path from the top of the plan.
    pub fn value(self, path: &str, value: &Value) -> Value {
        self.inside(&Vec::from_iter(path.split('.').filter(|key| !key.is_empty())), value)
    }

    /// Written anew, since a comment may hold anything.
    pub fn text(self, plan: &Value) -> String {
        serde_yaml::to_string(&self.value("", plan)).unwrap_or_default()
    }

    fn inside(self, keys: &[&str], value: &Value) -> Value {
        let field = |(key, value): (&Value, _)| {
            (key.clone(), self.inside(&[keys, &[key.as_str().unwrap_or_default()]].concat(), value))
        };
        match (value, kind(keys), self) {
            (Value::Mapping(fields), ..) => Value::Mapping(fields.iter().map(field).collect()),
            (Value::Tagged(tagged), ..) => self.inside(keys, &tagged.value),
            (Value::Sequence(items), ..) => items.iter().map(|item| self.inside(keys, item)).collect(),
            (Value::Null, ..) => Value::Null,
            (_, Kind::Secret, _) | (_, Kind::Argument, Self::Arguments) => MASK.into(),
            (Value::String(text), Kind::Command, Self::Arguments) => program(text).into(),
            (Value::String(text), Kind::Command, Self::Patterns) => redact_command(text).into(),
            (Value::String(text), Kind::Url, _) => without_query(&redact(text)).into(),
            (Value::String(text), ..) => redact(text).into(),
            (other, ..) => other.clone(),
        }
    }
}

/// The first word, if that is plainly a program's name.
fn program(command: &str) -> String {
    let is_plain = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "_-./~".contains(c));
    match (command.split_whitespace().next().filter(is_plain), command.split_whitespace().nth(1)) {
        (Some(program), None) => program.to_owned(),
        (Some(program), Some(_)) => format!("{program} …"),
        (None, _) => "…".to_owned(),
    }
}

/// A signed URL has its key there.
fn without_query(url: &str) -> String {
    url.split_once('?').map_or_else(|| url.to_owned(), |(address, _)| format!("{address}?{MASK}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAN: &str = "# was: amqp://u1:s3cret@h
services:
- token-server: {boot: start s3cret, attributes: {a: s3cret}, ssh: {options: {ProxyCommand: hop s3cret}}}
queue: {url: 'amqp://u1:s3cret@h/', env: {A: s3cret}, flags: [-x, s3cret], daemon: A=s3cret run}
pool: {boot: 90s, list: ls s3cret, kill: rm s3cret, user_data: \"#!/bin/sh\\ns3cret\", binary: {url: 'http://h/e?sig=s3cret'}}
controller: {kill: a s3cret, restart: b s3cret, scale_in: kill, policy: {command: ./scale s3cret}}
job: {command: ./job.sh}
";

    #[test]
    fn a_page_shows_no_argument_of_any_command() {
        let shown = Masking::Arguments.text(&serde_yaml::from_str(PLAN).unwrap());
        assert!(!shown.contains("s3cret"), "{shown}");
        for kept in
            ["boot: 90s", "boot: start …", "scale_in: kill", "command: ./scale …", "command: ./job.sh", "u1:***@h/"]
        {
            assert!(shown.contains(kept), "{kept} in {shown}");
        }
    }
}
