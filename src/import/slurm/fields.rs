//! `Key=value` pairs that know where they were written, and Slurm's spellings of their values.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::Result;

use crate::engine::model::Span;
use crate::hpc::slurm::hostlist;
use crate::sys::exit::Exit;
use crate::sys::textfile::{error_at, excerpt};

/// Other names of a key, in lower case.
const ALIASES: [(&str, &str); 5] = [
    ("procs", "cpus"),
    ("cputot", "cpus"),
    ("feature", "features"),
    ("availablefeatures", "features"),
    ("shared", "oversubscribe"),
];
/// Giving one takes the other back.
const RIVALS: [[&str; 2]; 2] = [["defmempercpu", "defmempernode"], ["maxmempercpu", "maxmempernode"]];

#[derive(Clone, Debug)]
pub enum Place {
    Line(Arc<str>, u64),
    /// The text of a `--set`.
    Change(Arc<str>),
}

#[derive(Clone, Debug)]
pub struct Value {
    pub key: String,
    pub text: String,
    pub place: Place,
}

/// Keys ignore case, and the last value of each holds.
#[derive(Clone, Debug, Default)]
pub struct Fields(BTreeMap<String, Value>);

impl Place {
    pub fn error(&self, cause: impl Display) -> anyhow::Error {
        match self {
            Self::Line(file, line) => error_at(file, *line, cause),
            Self::Change(text) => Exit::Usage.because(format!("--set {text}: {cause}")),
        }
    }

    pub fn value(&self, key: &str, text: &str) -> Value {
        Value { key: key.into(), text: text.into(), place: self.clone() }
    }
}

impl Value {
    pub fn is(&self, key: &str) -> bool {
        self.key.eq_ignore_ascii_case(key)
    }

    pub fn is_change(&self) -> bool {
        matches!(self.place, Place::Change(_))
    }

    /// As `scontrol` says that there is none.
    pub fn is_blank(&self) -> bool {
        ["", "(null)", "N/A", "NONE"].iter().any(|blank| self.text.eq_ignore_ascii_case(blank))
    }

    pub fn is_endless(&self) -> bool {
        ["INFINITE", "UNLIMITED", "-1"].iter().any(|word| self.text.eq_ignore_ascii_case(word))
    }

    /// `what` is what the value should have been.
    pub fn parse<T>(&self, parse: impl FnOnce(&str) -> Option<T>, what: &str) -> Result<T> {
        parse(&self.text)
            .ok_or_else(|| self.place.error(format!("{}: `{}` is not {what}", self.key, excerpt(&self.text, 60))))
    }

    pub fn list(&self) -> impl Iterator<Item = &str> {
        self.text.split(',').map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn hosts(&self) -> Result<Vec<String>> {
        let whole = |names: &Vec<String>| !names.iter().any(|name| name.contains(['[', ']']));
        self.parse(|text| Some(hostlist::expand(text)).filter(whole), "a list of names such as n[01-16],gpu1")
    }

    /// Slurm counts it in whole minutes.
    pub fn minutes(&self) -> Result<Span> {
        let read = |text: &str| {
            let (days, clock) = text.split_once('-').map_or((None, text), |(days, clock)| (Some(days), clock));
            let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
            let parts: Vec<u64> = clock.split(':').map(number).collect::<Option<_>>()?;
            let units = &[3600, 60, 1][usize::from(days.is_none() && parts.len() < 3)..];
            let seconds = parts.iter().zip(units).map(|(part, unit)| part * unit).sum::<u64>();
            let minutes = (number(days.unwrap_or("0"))? * 86_400 + seconds).div_ceil(60);
            (parts.len() <= 3 && minutes <= Span::LONGEST.0 as u64 / 60_000_000)
                .then(|| Span::secs(minutes as i64 * 60))
        };
        self.parse(read, "a time such as 30, 4:00:00 or 2-12")
    }
}

impl Fields {
    /// Of a value such as `bf_window=60,bf_continue`. Slurm searches it, so the first holds, and a stray `=` is harmless.
    pub fn of_list(list: Option<&Value>) -> Self {
        let mut fields = Self::default();
        for (list, item) in list.iter().flat_map(|list| list.text.rsplit(',').map(move |item| (list, item.trim()))) {
            let item = item.trim_start_matches('=');
            let (key, text) = item.split_once('=').unwrap_or((item, "yes"));
            if !key.is_empty() {
                fields.set(list.place.value(key, text));
            }
        }
        fields
    }

    pub fn set(&mut self, value: Value) {
        let key = value.key.to_lowercase();
        let key = ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| (*name).to_owned());
        RIVALS.iter().filter(|rivals| rivals.contains(&key.as_str())).flatten().for_each(|rival| self.remove(rival));
        self.0.insert(key, value);
    }

    pub fn remove(&mut self, key: &str) {
        self.0.remove(&key.to_lowercase());
    }

    /// Those that are not blank.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.values().filter(|value| !value.is_blank())
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(&key.to_lowercase()).filter(|value| !value.is_blank())
    }

    /// Absent for `INFINITE` too.
    pub fn finite(&self, key: &str) -> Option<&Value> {
        self.get(key).filter(|value| !value.is_endless())
    }

    pub fn text(&self, key: &str) -> &str {
        self.get(key).map_or("", |value| &value.text)
    }

    /// The items of a list, in capitals.
    pub fn words(&self, key: &str) -> Vec<String> {
        self.get(key).iter().flat_map(|value| value.list()).map(str::to_uppercase).collect()
    }

    pub fn parse<T>(&self, key: &str, parse: impl FnOnce(&str) -> Option<T>, what: &str) -> Result<Option<T>> {
        self.get(key).map(|value| value.parse(parse, what)).transpose()
    }

    /// `T` is unsigned.
    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        self.finite(key).map(|value| value.parse(|text| text.parse().ok(), "a whole number in its range")).transpose()
    }

    pub fn positive(&self, key: &str) -> Result<Option<u32>> {
        self.parse(
            key,
            |text| text.parse().ok().filter(|it| (1..=1_000_000).contains(it)),
            "a number from 1 to 1000000",
        )
    }

    pub fn seconds(&self, key: &str) -> Result<Option<Span>> {
        Ok(self.number::<u32>(key)?.map(|seconds| Span::secs(seconds.into())))
    }

    pub fn minutes(&self, key: &str) -> Result<Option<Span>> {
        self.finite(key).map(Value::minutes).transpose()
    }

    pub fn is_on(&self, key: &str) -> Result<bool> {
        let read = |text: &str| match text.to_lowercase().as_str() {
            "yes" | "true" | "up" | "1" => Some(true),
            "no" | "false" | "down" | "0" => Some(false),
            _ => None,
        };
        Ok(self.parse(key, read, "YES or NO")?.unwrap_or(false))
    }
}

/// Splits at spaces, or at `mark`, outside quotes, and drops the quotes. Absent if one is not closed.
pub fn split(line: &str, mark: Option<char>, quotes: &[char]) -> Option<Vec<String>> {
    let (mut words, mut open) = (vec![String::new()], None);
    for c in line.chars() {
        match open {
            Some(quote) if c == quote => open = None,
            None if quotes.contains(&c) => open = Some(c),
            None if mark.map_or(c.is_whitespace(), |mark| c == mark) => words.push(String::new()),
            _ => words.last_mut()?.push(c),
        }
    }
    words.retain(|word| !word.is_empty());
    open.is_none().then_some(words)
}

/// Joins `Key`, `=` and `value` where spaces divide them.
pub fn join_pairs(words: Vec<String>) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    for word in words {
        match joined.last_mut() {
            Some(last) if word.starts_with('=') && !last.contains('=') => last.push_str(&word),
            // A list of parameters has `=` in it, but so has the next pair after an empty value.
            Some(last)
                if last.ends_with('=') && (!word.contains('=') || last.to_lowercase().ends_with("parameters=")) =>
            {
                last.push_str(&word);
            }
            _ => joined.push(word),
        }
    }
    joined
}
