//! Values for plan keys that are given on the command line, one for each key or a grid of them.

use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde_yaml::Value;

use super::masking::Masking;
use super::yaml::Document;
use super::{Draft, Plan, PlanFile, manifest};
use crate::engine::model::Span;
use crate::sys::exit::{Exit, OrExit};

const MAX_SETTINGS: usize = 100_000;

/// `KEY=VALUE`, where the key is a dotted path and the value is YAML.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub key: String,
    pub value: Value,
}

/// `KEY=A,B,C`, where any of the values may be a range `LOW..HIGH[:STEP]`.
#[derive(Clone, Debug)]
pub struct Choices {
    pub key: String,
    pub values: Vec<Value>,
}

impl Assignment {
    /// On one line, as it can be typed.
    pub fn value_text(&self) -> String {
        flow(&self.value, true)
    }

    pub fn masked(&self, masking: Masking) -> Self {
        Self { key: self.key.clone(), value: masking.value(&self.key, &self.value) }
    }
}

fn flow(value: &Value, outermost: bool) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Mapping(fields) => {
            let field = |(key, value)| format!("{}: {}", flow(key, false), flow(value, false));
            format!("{{{}}}", list(fields.iter().map(field).collect()))
        }
        Value::Sequence(items) => format!("[{}]", list(items.iter().map(|item| flow(item, false)).collect())),
        Value::String(text) if is_plain(text, outermost) => text.clone(),
        other => serde_json::to_string(other).unwrap_or_default(),
    }
}

/// Whether the text reads back as itself without quotes.
fn is_plain(text: &str, outermost: bool) -> bool {
    (outermost || !text.contains([',', '[', ']', '{', '}']))
        && serde_yaml::from_str::<Value>(text).is_ok_and(|value| value == text)
}

fn split(text: &str) -> Result<(String, &str), String> {
    match text.split_once('=').map(|(key, value)| (key.trim(), value.trim())) {
        Some((key, value)) if !value.is_empty() && key.split('.').all(|part| !part.is_empty()) => {
            // An item of a list may also be written as in kubectl: `triggers[0]`.
            Ok((key.replace('[', ".").replace(']', ""), value))
        }
        _ => Err("write KEY=VALUE, as in controller.policy.n=8".into()),
    }
}

fn not_yaml(error: serde_yaml::Error) -> String {
    format!("the value is not valid YAML: {error}")
}

impl FromStr for Assignment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = split(text)?;
        Ok(Self { key, value: serde_yaml::from_str(value).map_err(not_yaml)? })
    }
}

impl fmt::Display for Assignment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}={}", self.key, self.value_text())
    }
}

impl FromStr for Choices {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, list) = split(text)?;
        let mut values = Vec::new();
        for item in serde_yaml::from_str::<Vec<Value>>(&format!("[{list}]")).map_err(not_yaml)? {
            let is_range = |text: &&str| text.starts_with(|c: char| c.is_ascii_digit());
            match item.as_str().filter(is_range).and_then(|text| text.split_once("..")) {
                Some((low, rest)) => values.extend(range(low, rest)?),
                None => values.push(item),
            }
            if values.len() > MAX_SETTINGS {
                return Err(format!("the list has more than the limit of {MAX_SETTINGS} values"));
            }
        }
        Ok(Self { key, values })
    }
}

/// Numbers are read as durations, whose whole microseconds make steps such as 0.1 exact.
fn range(low: &str, rest: &str) -> Result<Vec<Value>, String> {
    let (high, step) = rest.split_once(':').map_or((rest, None), |(high, step)| (high, Some(step)));
    let has_units = [low, rest].iter().any(|text| text.contains(char::is_alphabetic));
    let form = || "a range is LOW..HIGH[:STEP], as in 2..8, 0.1..0.5:0.1 or 1m..10m:30s".to_owned();
    let read = |text: &str| text.parse::<Span>().map_err(|_| form());
    let (low, high) = (read(low)?, read(high)?);
    let step = step.or((!has_units).then_some("1")).ok_or("a range of durations needs a step, as in 1m..10m:30s")?;
    let step = read(step)?;
    if step == Span::ZERO || high < low {
        return Err("a range rises from LOW to HIGH, in steps above 0".into());
    }
    let count = (high - low).0 / step.0 + 1;
    if count > MAX_SETTINGS as i64 {
        return Err(format!("the range has {count} values; the limit is {MAX_SETTINGS}"));
    }
    let value = |span: Span| match span.seconds() {
        _ if has_units => Value::from(span.to_string()),
        whole if whole.fract() == 0.0 => Value::from(whole as u64),
        fraction => Value::from(fraction),
    };
    Ok((0..count).map(|index| value(low + Span(step.0 * index))).collect())
}

/// Every combination, with the last key changing fastest.
pub fn grid(choices: &[Choices]) -> Result<Vec<Vec<Assignment>>> {
    let mut settings = vec![Vec::new()];
    for (index, Choices { key, values }) in choices.iter().enumerate() {
        if choices[..index].iter().any(|earlier| earlier.key == *key) {
            return Err(Exit::Usage.because(format!("{key} is set twice; list its values in one --set, with commas")));
        }
        let is_inside = |earlier: &&Choices| earlier.key.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'));
        if let Some(Choices { key: inner, .. }) = choices[..index].iter().find(is_inside) {
            return Err(Exit::Usage.because(format!("{key} would undo {inner}; give its --set first")));
        }
        if settings.len().saturating_mul(values.len()) > MAX_SETTINGS {
            return Err(Exit::Usage.because(format!("the grid has more than the limit of {MAX_SETTINGS} settings")));
        }
        let extend = |setting: &[Assignment], value: &Value| {
            setting.iter().cloned().chain([Assignment { key: key.clone(), value: value.clone() }]).collect()
        };
        settings = settings.iter().flat_map(|setting| values.iter().map(move |value| extend(setting, value))).collect();
    }
    Ok(settings)
}

/// The document with these values, not yet checked.
pub fn assign(document: &Document, assignments: &[Assignment]) -> Result<Document> {
    let mut document = document.clone();
    for Assignment { key, value } in assignments {
        // First, as the key may reach into a manifest that the one before it named. Or it may name a better one.
        let embedded = manifest::embed(&mut document);
        document.set(key, value.clone()).or_else(|error| embedded.and(Err(error))).or_exit(Exit::Usage)?;
    }
    manifest::embed(&mut document).or_exit(Exit::Usage)?;
    Ok(document)
}

pub fn plan_with(document: &Document, assignments: &[Assignment]) -> Result<Plan> {
    let plan = Plan::from_document(&assign(document, assignments)?);
    if assignments.is_empty() {
        return plan;
    }
    plan.map_err(|error| {
        let cause = format!("{error:#}");
        if plan_with(document, &[]).is_err_and(|own| format!("{own:#}") == cause) {
            return error;
        }
        let advice = assignments.iter().find_map(|assignment| advice(assignment, &cause)).unwrap_or_default();
        Exit::Usage.because(format!("with {}: {cause}{advice}", describe(assignments)))
    })
}

/// For the slips that `--set` invites, and a file does not.
fn advice(assignment: &Assignment, cause: &str) -> Option<String> {
    let (key, value) = (&assignment.key, assignment.value_text());
    let is_number = |text: &str| text.parse::<f64>().is_ok();
    let top = key.split('.').next().unwrap_or_default();
    if cause.contains(&format!(" {top}: unknown key")) {
        return Some("\nA key is a dotted path from the top of the plan, such as controller.policy.n.".to_owned());
    }
    if let Some(section) = key.strip_suffix(".type").filter(|_| cause.contains("unknown key")) {
        return Some(format!(
            "\nAnother type has other keys, so set the whole section: '{section}={{type: {value}}}'."
        ));
    }
    let (low, high) = value.split_once('-').filter(|(low, high)| is_number(low) && is_number(high))?;
    Some(format!("\nA sweep takes a range as {low}..{high}."))
}

impl PlanFile {
    pub fn with(self, assignments: &[Assignment]) -> Result<Self> {
        if assignments.is_empty() { Ok(self) } else { Draft::from(self).with(assignments) }
    }
}

/// For messages, and so without secrets.
pub fn describe(assignments: &[Assignment]) -> String {
    assignments.iter().map(|assignment| assignment.masked(Masking::Patterns).to_string()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Vec<String> {
        let settings = grid(&[text.parse().unwrap()]).unwrap();
        for setting in &settings {
            assert_eq!(setting[0].to_string().parse().as_ref(), Ok(&setting[0]));
        }
        settings.iter().map(|setting| setting[0].value_text()).collect()
    }

    #[test]
    fn lists_and_ranges_expand_to_values_that_read_back() {
        assert_eq!(values("k=1..3, 8"), ["1", "2", "3", "8"]);
        assert_eq!(values("k=0.1..0.35:0.1"), ["0.1", "0.2", "0.3"]);
        assert_eq!(values("k=30s..90s:30s"), ["30s", "1m", "1m30s"]);
        assert_eq!(values("k=uniform:1s:2s,../scale,'7'"), ["uniform:1s:2s", "../scale", "\"7\""]);
        assert_eq!(values("k={type: hpa, max: 3},{command: 'a, b'}"), ["{type: hpa, max: 3}", "{command: \"a, b\"}"]);
    }

    #[test]
    fn common_slips_get_advice() {
        let document = Document::parse("controller: {policy: {n: 4}}", "plan.yaml").unwrap();
        for (text, advice) in [
            ("n=8", "a dotted path"),
            ("policy.n=8", "a dotted path"),
            ("controller.policy.n=8-12", "as 8..12"),
            ("controller.policy.type=hpa", "'controller.policy={type: hpa}'"),
        ] {
            let error = plan_with(&document, &[text.parse().unwrap()]).unwrap_err().to_string();
            assert!(error.contains(advice), "{error}");
        }
    }

    #[test]
    fn bad_choices_name_the_cause() {
        let cases = [
            ("k", "KEY=VALUE"),
            ("a..b=1", "KEY=VALUE"),
            ("k=", "KEY=VALUE"),
            ("k=3..1", "rises"),
            ("k=1..3:0", "rises"),
            ("k=1m..3m", "needs a step"),
            ("k=1..x", "LOW..HIGH"),
            ("k=1..999999", "limit"),
            ("k={", "not valid YAML"),
        ];
        for (text, cause) in cases {
            assert!(text.parse::<Choices>().unwrap_err().contains(cause), "{text}");
        }
    }
}
