//! Reads metrics over time: CSV, and the JSON of Prometheus and CloudWatch. What the values mean is the caller's affair.

mod json;
mod table;
#[cfg(test)]
mod tests;
mod value;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use jiff::Timestamp;

use crate::engine::model::trace::curve::{Curve, Sample};
use crate::engine::model::{Span, Time};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile::dates::Dates;
use crate::sys::textfile::excerpt;
use crate::sys::{memory, textfile};

const LARGEST_FILE_MIB: u64 = 128;
const MOST_SAMPLES: usize = 10_000_000;
const MOST_SERIES: usize = 100_000;
/// A sample, in a list that may have twice the room that it needs.
const BYTES_PER_CELL: usize = 2 * size_of::<Sample>();
/// In place of a series' name.
const SUM: &str = "sum";
const MOST_NAMED: usize = 10;

/// `FILE`, or `FILE#NAME` for one of its series.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub series: Option<String>,
}

impl Source {
    pub fn named(text: &str) -> Self {
        // A shell leaves a tilde alone after `rates:`.
        let expand = |path: &str| match path.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => PathBuf::from(path),
        };
        match text.rsplit_once('#').filter(|_| !expand(text).exists()) {
            Some((path, series)) => Self { path: expand(path), series: Some(series.to_owned()) },
            None => Self { path: expand(text), series: None },
        }
    }
}

/// The curve has at least one sample.
pub fn read(source: &Source, dates: Dates) -> Result<Curve> {
    read_text(&text_of(&source.path)?, source, dates)
}

/// An autoscaler's metric: values stay in the file's unit, and a row may end in thousandths as kubectl prints them.
pub fn read_metric(source: &Source, dates: Dates) -> Result<Vec<Sample>> {
    let thousandths = regex_lite::Regex::new(r#"(?mR)([,;\t][ "]*\d+)m([ "]*)$"#)?;
    let Curve { period, mut samples, .. } =
        read_text(&thousandths.replace_all(&text_of(&source.path)?, "${1}e-3$2"), source, dates)?;
    let unit = period.map_or(1.0, Span::seconds);
    samples.iter_mut().for_each(|sample| sample.value = sample.value.map(|value| value * unit));
    Ok(samples)
}

fn read_text(text: &str, source: &Source, dates: Dates) -> Result<Curve> {
    let origin = textfile::name(&source.path);
    let curves = parse(text, &origin, dates).or_exit(Exit::Input)?;
    choose(curves, source.series.as_deref(), &origin).or_exit(Exit::Input)
}

pub(super) fn text_of(path: &Path) -> Result<String> {
    let text = textfile::read(path, LARGEST_FILE_MIB)?;
    let cells = text.bytes().filter(|byte| matches!(byte, b',' | b';' | b'\t' | b'|' | b'\n')).count();
    memory::require((text.len() + cells * BYTES_PER_CELL) as u64, format_args!("reading {}", textfile::name(path)))?;
    Ok(text)
}

pub(super) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

/// Every series of the file, each with at least one sample.
pub(super) fn parse(text: &str, origin: &str, dates: Dates) -> Result<Vec<Curve>> {
    ensure!(!text.contains('\0'), "{origin} is not text; a curve is CSV, or JSON from Prometheus or CloudWatch");
    let mut curves = if is_json(text) {
        json::read(text, dates).map_err(|cause| anyhow!("{origin}: {cause:#}"))?
    } else {
        table::read(text, origin, dates)?
    };
    curves.retain(|curve| !curve.samples.is_empty());
    ensure!(!curves.is_empty(), "{origin} has no samples; check the query and its time range");
    for Curve { samples, .. } in &mut curves {
        samples.sort_by_key(|sample| (sample.at, sample.value.is_none()));
        // Exports that overlap repeat their samples.
        samples.dedup_by(|later, first| later.at == first.at && later.value.is_none_or(|it| Some(it) == first.value));
        if let Some([sample, _]) = samples.array_windows().find(|[a, b]| a.at == b.at) {
            bail!(
                "{origin} has two different values for {}; give each series a column or a name of its own, and write \
                 times with their seconds, and as Unix times or with their zone if the clocks changed",
                describe(sample.at)
            );
        }
    }
    Ok(curves)
}

fn describe(at: Time) -> String {
    let date = Timestamp::from_microsecond(at.0).ok().filter(|_| at.seconds() >= super::EARLIEST_UNIX_TIME);
    date.map_or_else(|| format!("second {}", at.seconds()), |date| date.to_string())
}

/// Series are never added up unasked: one may be the other's total, or count something else.
fn choose(mut curves: Vec<Curve>, wanted: Option<&str>, origin: &str) -> Result<Curve> {
    let places = |fits: &dyn Fn(&str) -> bool| Vec::from_iter((0..curves.len()).filter(|&at| fits(&curves[at].name)));
    let mut matches = places(&|name| wanted.is_none_or(|wanted| name == wanted));
    if let Some(wanted) = wanted.filter(|_| matches.is_empty()) {
        if wanted == SUM {
            return sum(curves, origin);
        }
        matches = places(&|name| name.contains(wanted));
    }
    if let [only] = matches[..] {
        return Ok(curves.swap_remove(only));
    }
    let names = listed(curves.iter().map(|curve| curve.name.as_str()));
    let problem = match wanted {
        None => format!("{origin} has {} series", curves.len()),
        Some(wanted) => format!("`{wanted}` fits {} of the series in {origin}", matches.len()),
    };
    bail!("{problem}: {names}; choose one with {origin}#NAME, or add them up with {origin}#{SUM}")
}

pub(super) fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let named = Vec::from_iter(names.by_ref().take(MOST_NAMED).map(|name| format!("`{}`", excerpt(name, 100))));
    named.join(", ") + if names.next().is_some() { " and more" } else { "" }
}

/// A sample is missing only where every series lacks it, since a series begins and ends with the pod that it counts.
fn sum(curves: Vec<Curve>, origin: &str) -> Result<Curve> {
    let period = curves[0].period;
    ensure!(
        curves.iter().all(|curve| curve.period.is_some() == period.is_some()),
        "only some series of {origin} are rates"
    );
    let name = curves[0].name.clone();
    let mut all: Vec<Sample> = curves.into_iter().flat_map(|curve| curve.samples).collect();
    all.sort_by_key(|sample| sample.at);
    let add = |same: &[Sample]| Sample {
        at: same[0].at,
        value: same.iter().filter_map(|sample| sample.value).reduce(|a, b| a + b),
    };
    Ok(Curve { name, period, samples: all.chunk_by(|a, b| a.at == b.at).map(add).collect() })
}
