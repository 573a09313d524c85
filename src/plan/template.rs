//! `${job.id}` and the like in a job's arguments and message. A value stays a value: a number is a number, and text
//! that lands in JSON is escaped.

use serde_json::Value;

use crate::engine::model::wording::suggestion;

const OPENING: &str = "${job.";
/// The last two are made from the others, so only a message may refer to them.
const FIELDS: [&str; 7] = ["id", "key", "seconds", "fails", "task", "args", "kwargs"];

/// Gives the value of one of `FIELDS`.
pub type Fields<'a> = &'a dyn Fn(&str) -> Value;

enum Part<'a> {
    Text(&'a str),
    Field(&'a str),
}

/// `$${job.id}` is plain `${job.id}`.
fn parts(text: &str) -> Vec<Part<'_>> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some((before, (name, after))) =
        rest.split_once(OPENING).and_then(|(before, inside)| Some((before, inside.split_once('}')?)))
    {
        parts.extend(match before.strip_suffix('$') {
            Some(before) => [Part::Text(before), Part::Text(&rest[before.len() + 1..rest.len() - after.len()])],
            None => [Part::Text(before), Part::Field(name)],
        });
        rest = after;
    }
    parts.push(Part::Text(rest));
    parts.retain(|part| !matches!(part, Part::Text("")));
    parts
}

/// Names a reference that has no value.
pub(super) fn flaw(value: &Value, is_message: bool) -> Option<String> {
    let known = &FIELDS[..if is_message { 7 } else { 5 }];
    match value {
        Value::String(text) => parts(text).into_iter().find_map(|part| match part {
            Part::Field(name) if !known.contains(&name) => Some(format!(
                "${{job.{name}}} has no value here; a job has {}{}",
                known.join(", "),
                suggestion(name, known.iter().copied())
            )),
            _ => None,
        }),
        Value::Array(items) => items.iter().find_map(|item| flaw(item, is_message)),
        Value::Object(fields) => fields.values().find_map(|field| flaw(field, is_message)),
        _ => None,
    }
}

fn plain(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn fill_text(text: &str, fields: Fields<'_>) -> String {
    let fill = |part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Field(name) => plain(fields(name)),
    };
    parts(text).into_iter().map(fill).collect()
}

/// A text that is one reference becomes that value, with its type.
pub fn fill(value: &Value, fields: Fields<'_>) -> Value {
    match value {
        Value::String(text) => match parts(text)[..] {
            [Part::Field(name)] => fields(name),
            _ => fill_text(text, fields).into(),
        },
        Value::Array(items) => items.iter().map(|item| fill(item, fields)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, value)| (key.clone(), fill(value, fields))).collect(),
        other => other.clone(),
    }
}

/// A whole message.
#[derive(Clone, Debug)]
pub enum Template {
    /// Text that is JSON once it is filled.
    Json(String),
    Text(String),
    /// Written in the plan as YAML, and sent as JSON.
    Value(Value),
}

impl Template {
    pub(super) fn of(value: &Value) -> Self {
        match value {
            Value::String(text) if text.trim_start().starts_with(['{', '[', '"']) => Self::Json(text.clone()),
            Value::String(text) => Self::Text(text.clone()),
            other => Self::Value(other.clone()),
        }
    }

    pub fn fill(&self, fields: Fields<'_>) -> String {
        match self {
            Self::Json(text) => fill_json(text, fields),
            Self::Text(text) => fill_text(text, fields),
            Self::Value(value) => fill(value, fields).to_string(),
        }
    }
}

fn fill_json(text: &str, fields: Fields<'_>) -> String {
    let (mut filled, mut in_string, mut is_escaped) = (String::new(), false, false);
    for part in parts(text) {
        match part {
            Part::Text(text) => {
                for c in text.chars() {
                    in_string ^= c == '"' && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                }
                filled += text;
            }
            Part::Field(name) if in_string => {
                let quoted = Value::from(plain(fields(name))).to_string();
                filled += &quoted[1..quoted.len() - 1];
            }
            Part::Field(name) => filled += &fields(name).to_string(),
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn field(name: &str) -> Value {
        match name {
            "id" => json!(7),
            "seconds" => json!(0.5),
            _ => json!("a\"b\\\n${job.id}"),
        }
    }

    #[test]
    fn a_lone_reference_keeps_its_type_and_others_become_text() {
        let args = json!(["${job.id}", {"s": "${job.seconds}"}, "n${job.id}", "$${job.id}", "${HOME}", true]);
        assert_eq!(fill(&args, &field), json!([7, {"s": 0.5}, "n7", "${job.id}", "${HOME}", true]));
    }

    #[test]
    fn text_is_escaped_in_json_and_only_there() {
        let message = |text: &str| Template::of(&text.into()).fill(&field);
        let json = message(r#"{"id": ${job.id}, "a\"": ${job.task}, "b": "<${job.task}> ${job.id}"}"#);
        let task = field("task");
        let expected = json!({"id": 7, "a\"": task, "b": format!("<{}> 7", task.as_str().unwrap())});
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), expected);
        assert_eq!(message("${job.id} ${job.task}"), "7 a\"b\\\n${job.id}");
    }

    #[test]
    fn a_reference_without_a_value_is_named() {
        assert!(flaw(&json!([["${job.second}"]]), false).unwrap().ends_with("did you mean `seconds`?"));
        assert!(flaw(&json!("${job.args}"), false).is_some());
        assert_eq!(flaw(&json!("${job.args}"), true), None);
    }
}
