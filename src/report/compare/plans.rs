//! Where the runs' plans differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_yaml::Value;

use super::{Entry, headed, row};
use crate::engine::model::Span;
use crate::plan::PlanFile;
use crate::plan::masking::Masking;
use crate::plan::settings::Assignment;
use crate::report::table::Table;

/// What one plan has for a key.
enum Setting<'a> {
    Stated(&'a Value),
    Default(Value),
    /// Its type of policy or queue has no such key.
    Foreign,
}

fn flatten<'a>(path: &str, value: &'a Value, settings: &mut BTreeMap<String, &'a Value>) {
    match value {
        Value::Mapping(fields) => {
            for (key, field) in fields.iter().filter_map(|(key, field)| Some((key.as_str()?, field))) {
                flatten(format!("{path}.{key}").trim_start_matches('.'), field, settings);
            }
        }
        Value::Null => {}
        other => _ = settings.insert(path.to_owned(), other),
    }
}

fn time_with_unit(value: &Value) -> Option<Span> {
    value.as_str().filter(|text| text.contains(char::is_alphabetic))?.parse().ok()
}

impl Setting<'_> {
    fn value(&self) -> Option<&Value> {
        match self {
            Self::Stated(value) => Some(value),
            Self::Default(value) => Some(value),
            Self::Foreign => None,
        }
    }

    /// `1m` is the same as `60`.
    fn is_same(&self, other: &Self) -> bool {
        let number = |value: &Value| value.as_f64().or(time_with_unit(value).map(Span::seconds));
        let numbers = self.value().and_then(number).zip(other.value().and_then(number));
        numbers.map_or(self.value() == other.value(), |(a, b)| a == b)
    }

    /// `is_time` says that another plan writes the key with a unit.
    fn cell(&self, key: &str, is_time: bool, masking: Masking) -> String {
        let shown = |value: &Value| Assignment { key: key.to_owned(), value: masking.value(key, value) }.value_text();
        match self {
            Self::Stated(value) => shown(value),
            Self::Default(Value::Null) => "not set".to_owned(),
            Self::Default(value) => match value.as_f64() {
                Some(seconds) if is_time => format!("{} (default)", Span::from_seconds(seconds)),
                Some(number) => format!("{number} (default)"),
                None => format!("{} (default)", shown(value)),
            },
            Self::Foreign => "does not apply".to_owned(),
        }
    }
}

/// Values that differ only in what is masked get a row too.
pub fn table(entries: &[Entry], masking: Masking) -> Table {
    let mut plans: Vec<(&PlanFile, BTreeMap<String, &Value>)> = Vec::new();
    for file in entries.iter().filter_map(|entry| entry.plan.as_ref()) {
        flatten("", file.document.root(), &mut plans.push_mut((file, BTreeMap::new())).1);
    }
    let labels = entries.iter().filter(|entry| entry.plan.is_some()).map(|entry| &entry.label);
    let mut table = headed("Where the plans differ", labels);
    for key in plans.iter().flat_map(|(_, stated)| stated.keys()).collect::<BTreeSet<_>>() {
        let default = |file: &PlanFile| file.default_of(key).and_then(|value| serde_yaml::to_value(value).ok());
        let settings = plans.iter().map(|(file, stated)| match stated.get(key) {
            Some(value) => Setting::Stated(value),
            None => default(file).map_or(Setting::Foreign, Setting::Default),
        });
        let settings: Vec<Setting<'_>> = settings.collect();
        if settings.array_windows().any(|[a, b]| !a.is_same(b)) {
            let is_time = settings.iter().filter_map(Setting::value).any(|value| time_with_unit(value).is_some());
            table.push(row(key, settings.iter().map(|setting| setting.cell(key, is_time, masking))));
        }
    }
    table
}
