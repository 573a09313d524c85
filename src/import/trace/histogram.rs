//! Reads how long jobs took: the buckets of a Prometheus histogram, a tally, or else the run times of a column or a trace.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use csv::StringRecord;

use super::cells::{duration_in, seconds_in, unit_name, unit_of, with_decimal_point, words};
use super::curve::Source;
use super::{Options, Purpose, curve, rows, tally};
use crate::engine::model::Span;
use crate::engine::model::sorting::SharedSort;
use crate::engine::model::trace::Trace;
use crate::engine::model::trace::curve::Curve;
use crate::hpc::slurm;
use crate::sys::textfile;
use crate::sys::textfile::error_at;

/// Buckets are not all scraped at one instant, so a count may be below the one before by this share of the total.
const SLACK: f64 = 0.001;

pub enum Histogram {
    Buckets {
        /// Ascending bounds, each with how many jobs took at most that long.
        bounded: Vec<(Span, f64)>,
        total: f64,
        /// That of the bounds, unless nothing names one and they are taken as seconds.
        unit: Option<&'static str>,
    },
    RunTimes(Trace),
}

/// A bucket of one series.
struct Bucket {
    series: String,
    /// The series without its bound.
    group: String,
    /// The seconds in the bound's unit, where that is named.
    unit: Option<f64>,
    /// Absent for `+Inf`.
    bound: Option<Span>,
    count: f64,
}

/// The file of `FILE@ms`, and the seconds in its unit.
pub fn split_unit(text: &str) -> (&str, Option<f64>) {
    let split = text.rsplit_once('@').and_then(|(file, unit)| Some((file, Some(seconds_in(unit)?))));
    split.unwrap_or((text, None))
}

pub fn read(source: &Source, options: &Options) -> Result<Histogram> {
    let (text, origin) = (curve::text_of(&source.path)?, textfile::name(&source.path));
    parse(&text, &origin, source.series.as_deref(), options).map_err(super::as_bad_input)
}

fn parse(text: &str, origin: &str, wanted: Option<&str>, options: &Options) -> Result<Histogram> {
    let is_exposed = |line: &str| {
        line.split_once('{').is_some_and(|(name, _)| name.ends_with("_bucket") && !name.contains([',', '"']))
    };
    let is_answer = curve::is_json(text) && (text.contains("\"resultType\"") || !slurm::sacct::is_json(text));
    let mut buckets = if is_answer {
        of_curves(text, origin, options)?
    } else if text.lines().any(is_exposed) {
        exposed(text, origin, wanted, options.time_unit)?
    } else if let Some(buckets) = tabled(text, origin, options)? {
        buckets
    } else {
        ensure!(
            !text.contains("quantile=\""),
            "{origin} has a summary's quantiles, and no buckets; give them as in --job-time p50=2s,p99=40s"
        );
        ensure!(wanted.is_none(), "{origin} has no buckets for `#` to choose from");
        if let Some(tally) = tally::read(text, origin, options.time_unit)? {
            let tally::Tally { steps: bounded, total, unit } = tally;
            return Ok(Histogram::Buckets { bounded, total, unit: unit.map(unit_name) });
        }
        let trace = super::parse(text.as_bytes(), origin, &Options { purpose: Purpose::RunTimes, ..options.clone() })?;
        return Ok(Histogram::RunTimes(trace));
    };
    let nothing = match wanted {
        Some(wanted) => format!("no bucket in {origin} has `{wanted}` in its name or labels"),
        None => format!("{origin} has no buckets; query `sum by (le) (increase(NAME_bucket[1d]))`"),
    };
    buckets.retain(|bucket| wanted.is_none_or(|wanted| bucket.series.contains(wanted)));
    ensure!(!buckets.is_empty(), nothing);
    add_up(&buckets).map_err(|cause| anyhow!("{origin}: {cause}"))
}

/// The metric's name of a series such as `task_seconds_bucket{le="0.5"}`.
fn metric(series: &str) -> &str {
    series.split_once('{').map_or("", |(name, _)| name)
}

/// `unit` is the seconds in the unit of a plain number.
fn bound(text: &str, unit: Option<f64>) -> Result<Option<Span>, String> {
    if text.parse() == Ok(f64::INFINITY) || text == "∞" { Ok(None) } else { duration_in(text, unit).map(Some) }
}

/// Of a series that has the label `le`, or whose whole name is a bound.
fn bucket(series: &str, count: f64, named_unit: Option<f64>) -> Option<Bucket> {
    let around = |start: &&str| {
        let (before, rest) = series.split_once(start)?;
        rest.split_once('"').map(|(bound, after)| (bound, format!("{before}{after}")))
    };
    let (text, group) = ["{le=\"", ",le=\"", " le=\""].iter().find_map(around).unwrap_or((series, String::new()));
    let unit = named_unit.or(unit_of(metric(series).trim_end_matches("_bucket")));
    // Go's runtime has bounds below zero and of nanoseconds. The next bucket counts their jobs again.
    let is_too_fine = text.parse().is_ok_and(|bound: f64| bound != 0.0 && bound * unit.unwrap_or(1.0) < 1e-6);
    let (bound, count) = if is_too_fine { (Some(Span::ZERO), 0.0) } else { (bound(text, unit).ok()?, count) };
    Some(Bucket { series: series.to_owned(), group, unit: unit.or(own_unit(text)), bound, count })
}

/// Of a bound that is written with one, as `250ms` is.
fn own_unit(bound: &str) -> Option<f64> {
    seconds_in(bound.trim_start_matches(|c: char| !c.is_alphabetic()))
}

/// The text that an application serves at `/metrics`.
fn exposed(text: &str, origin: &str, wanted: Option<&str>, unit: Option<f64>) -> Result<Vec<Bucket>> {
    let mut buckets = Vec::new();
    let is_wanted = |line: &str| metric(line).ends_with("_bucket") && wanted.is_none_or(|wanted| line.contains(wanted));
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| is_wanted(line)) {
        // An exemplar follows a `#`.
        let sample = line.split(" # ").next().and_then(|line| line.rsplit_once('}'));
        let read = sample
            .and_then(|(series, rest)| bucket(series.trim(), rest.split_whitespace().next()?.parse().ok()?, unit));
        match read {
            _ if line.trim_start().starts_with('#') => {}
            Some(bucket) => buckets.push(bucket),
            // A histogram of bytes may have bounds that no time has, and must not stand in another's way.
            None if !metric(line).contains("bytes") => {
                return Err(error_at(origin, number, "a bucket is written `NAME_bucket{le=\"0.5\"} 24`"));
            }
            None => {}
        }
    }
    Ok(buckets)
}

/// A series for each bucket: a counter, whose last value has all jobs, or what a query made of each step.
fn of_curves(text: &str, origin: &str, options: &Options) -> Result<Vec<Bucket>> {
    let count = |curve: &Curve| {
        let mut values = curve.samples.iter().filter_map(|sample| sample.value);
        if metric(&curve.name).is_empty() { values.sum() } else { values.next_back().unwrap_or(0.0) }
    };
    let curves = curve::parse(text, origin, options.dates())?;
    Ok(curves.iter().filter_map(|curve| bucket(&curve.name, count(curve), options.time_unit)).collect())
}

/// Rows of `le,count`, or a dashboard's column for each bucket. Absent if the text is neither.
fn tabled(text: &str, origin: &str, options: &Options) -> Result<Option<Vec<Bucket>>> {
    let Some((mut rows, delimiter)) = rows::of_text(text, origin)? else { return Ok(None) };
    let is_infinite = |cell: &str| cell.contains("+Inf") || bound(cell, None) == Ok(None);
    let (mut row, mut buckets, mut layout) = (StringRecord::new(), Vec::new(), None);
    let is_headless = text.lines().any(|line| line.split_once(delimiter).is_some_and(|(first, _)| is_infinite(first)));
    for index in 0.. {
        if layout.is_none() && !is_headless && index > rows::MOST_TITLE_LINES || !rows.read(&mut row)? {
            break;
        }
        row.trim();
        let is_of_bounds = |cell: &str| words(cell).first().is_some_and(|word| ["le", "upper"].contains(&&**word));
        let cells = row.iter().filter(|cell| !cell.is_empty()).count();
        if layout.is_none() && cells > 1 {
            if row.iter().skip(1).any(is_infinite) {
                return of_curves(text, origin, options).map(Some);
            } else if let Some(place) = row.iter().position(is_of_bounds) {
                let others = || row.iter().enumerate().filter(|(at, cell)| *at != place && !cell.is_empty());
                let counts = others().filter(|(_, cell)| tally::is_of_counts(cell)).last().or_else(|| others().last());
                let unit = options.time_unit.or(unit_of(&row[place]));
                layout = counts.map(|(counts, _)| (place, counts, unit));
                continue;
            } else if is_headless && row[0].starts_with(|c: char| c.is_ascii_digit()) {
                layout = Some((0, 1, options.time_unit));
            }
        }
        let Some((bounds, counts, unit)) = layout.filter(|_| cells > 0 && !row[0].starts_with('#')) else { continue };
        let cell = |place| with_decimal_point(row.get(place).unwrap_or_default(), delimiter);
        let bound = cell(bounds).and_then(|cell| bound(&cell, unit)).map_err(|cause| rows.error(cause))?;
        let count = cell(counts).and_then(|cell| cell.parse().map_err(|_| format!("`{cell}` is not a count")));
        let labels = row.iter().enumerate().filter(|(at, _)| ![bounds, counts].contains(at)).map(|(_, cell)| cell);
        let series = Vec::from_iter(labels).join(" ").replace('{', " ");
        buckets.push(Bucket {
            group: series.clone(),
            series,
            unit: unit.or(own_unit(row.get(bounds).unwrap_or_default())),
            bound,
            count: count.map_err(|cause| rows.error(cause))?,
        });
    }
    Ok(layout.map(|_| buckets))
}

/// The series of one metric, such as those of each pod, count different jobs of one kind.
fn add_up(buckets: &[Bucket]) -> Result<Histogram> {
    let mut metrics = Vec::from_iter(buckets.iter().map(|bucket| metric(&bucket.series)));
    metrics.shared_sort();
    metrics.dedup();
    if metrics.len() > 1 {
        bail!("it has {} histograms: {}; choose one with FILE#NAME", metrics.len(), curve::listed(metrics.into_iter()));
    }
    ensure!(!metrics[0].contains("bytes"), "`{}` counts bytes, not time", metrics[0]);
    const ENDLESS: Span = Span(i64::MAX);
    let mut sums: BTreeMap<Span, (f64, BTreeSet<&str>)> = BTreeMap::new();
    for Bucket { group, bound, count, .. } in buckets {
        ensure!(count.is_finite() && *count >= 0.0, "{count} is not a bucket's count");
        let (sum, series) = sums.entry(bound.unwrap_or(ENDLESS)).or_default();
        *sum += count;
        // Prometheus 3 writes `1.0` where older ones wrote `1`, so one series may have a bound in both spellings.
        series.insert(group);
    }
    let series = Vec::from_iter(sums.values().map(|(_, series)| series.len()));
    ensure!(
        series.iter().all(|count| *count == series[0]),
        "its series have different buckets; choose with FILE#LABEL"
    );
    let total = sums.values().map(|(sum, _)| *sum).fold(0.0, f64::max);
    ensure!(total > 0.0 && total.is_finite(), "its buckets count no jobs");
    let (mut below, mut bounded) = (0.0, Vec::new());
    for (bound, (sum, _)) in sums {
        ensure!(
            sum >= below - total * SLACK,
            "a bucket counts {sum} after one of {below}; each must count all jobs up to its bound, as Prometheus' do"
        );
        below = sum.max(below);
        bounded.extend((bound != ENDLESS).then_some((bound, below)));
    }
    ensure!(bounded.last().is_some_and(|(_, count)| *count > 0.0), "every job took longer than its highest bound");
    Ok(Histogram::Buckets { bounded, total, unit: buckets.iter().find_map(|bucket| bucket.unit).map(unit_name) })
}
