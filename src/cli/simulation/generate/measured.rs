//! The values of `--arrivals` and `--job-time`, which may name a file of what a real service measured.

use std::str::FromStr;

use anyhow::Result;

use crate::cli::output;
use crate::engine::model::Span;
use crate::engine::model::trace::Trace;
use crate::engine::model::wording::{percent, printable};
use crate::engine::workload::arrivals::{Arrivals, Phase, Window, whole_millis};
use crate::engine::workload::generator::job_time::JobTime;
use crate::engine::workload::generator::recorded_load::{Meaning, RecordedLoad};
use crate::import::trace::curve::Source;
use crate::import::trace::histogram::Histogram;
use crate::import::trace::{Options, curve, histogram};
use crate::sys::exit::Exit;
use crate::sys::textfile;

#[derive(Clone)]
pub enum ArrivalsFlag {
    Stated(Phase),
    Curve(Meaning, Source, Window),
}

#[derive(Clone)]
pub enum JobTimeFlag {
    Stated(JobTime),
    /// With the seconds in the unit of `FILE@ms`.
    Histogram(Source, Option<f64>),
}

/// The file of `family:FILE`.
fn file_after<'a>(family: &str, text: &'a str) -> Option<&'a str> {
    let (name, file) = text.split_once(':')?;
    (name.trim().eq_ignore_ascii_case(family) && !file.is_empty()).then_some(file)
}

impl FromStr for ArrivalsFlag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        for (family, meaning) in [("counts", Meaning::Counts), ("rates", Meaning::Rates)] {
            let Some(file) = file_after(family, text) else { continue };
            // A file's name may have an `@` of its own.
            let has_window = file.rsplit_once('@').is_some_and(|(_, rest)| rest.contains("..") && !rest.contains('/'));
            let (file, window) = if has_window { Window::split_off(file)? } else { (file, Window::default()) };
            return Ok(Self::Curve(meaning, Source::named(file), window));
        }
        let (form, window) = Window::split_off(text)?;
        Ok(Self::Stated(Phase { arrivals: form.parse()?, window }))
    }
}

impl ArrivalsFlag {
    pub fn is_curve(&self) -> bool {
        matches!(self, Self::Curve(..))
    }

    pub fn phase(self, step: Option<Span>, options: &Options) -> Result<Phase> {
        let (meaning, source, window) = match self {
            Self::Stated(phase) => return Ok(phase),
            Self::Curve(meaning, source, window) => (meaning, source, window),
        };
        let (curve, file) = (curve::read(&source, options.dates())?, textfile::name(&source.path));
        let load =
            RecordedLoad::of(&curve, meaning, step).map_err(|cause| Exit::Input.because(format!("{file}: {cause}")))?;
        let jobs: f64 = load.stretches.iter().map(|stretch| stretch.jobs).sum();
        let unit = match (meaning, curve.period) {
            (Meaning::Counts, _) => String::new(),
            (Meaning::Rates, Some(period)) => format!("; its unit is jobs per {period}"),
            (Meaning::Rates, None) => "; it names no unit, so its values are taken as jobs per second".to_owned(),
        };
        let RecordedLoad { length, step, .. } = load;
        output::note(format_args!("note: {file} has {jobs:.0} jobs in {length}, in steps of {step}{unit}"));
        if let Some(gaps) = load.gaps() {
            output::warn(format_args!("{file}: {gaps}"));
        }
        Ok(Phase { arrivals: Arrivals::Recorded(load), window })
    }
}

impl FromStr for JobTimeFlag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match file_after("histogram", text).map(histogram::split_unit) {
            Some((file, unit)) => Ok(Self::Histogram(Source::named(file), unit)),
            None if text.contains('=') => JobTime::of_percentiles(text).map(Self::Stated),
            None if text.starts_with("hist") => Err("write histogram:FILE".into()),
            None => text.parse().map(|distribution| Self::Stated(JobTime::Named(distribution))),
        }
    }
}

impl JobTimeFlag {
    pub fn job_time(self, options: &Options) -> Result<JobTime> {
        let (source, time_unit) = match self {
            Self::Histogram(source, unit) => (source, unit),
            Self::Stated(stated) => {
                if let Some([mean, longest]) = stated.implied().map(|times| <[Span; 2]>::from(times).map(whole_millis))
                {
                    output::note(format_args!(
                        "note: by these percentiles, jobs take {mean} on average and up to {longest}"
                    ));
                }
                return Ok(stated);
            }
        };
        Ok(match histogram::read(&source, &Options { time_unit, ..options.clone() })? {
            Histogram::RunTimes(trace) => {
                report(&trace);
                JobTime::Recorded(trace.jobs.iter().map(|job| job.walltime).collect())
            }
            Histogram::Buckets { bounded: buckets, total, unit } => {
                let (file, mean) = (textfile::name(&source.path), whole_millis(mean_of(&buckets, total)));
                output::note(match unit {
                    Some(unit) => format!("note: read the bounds of {file} as {unit}; jobs take {mean} on average"),
                    None => format!(
                        "note: {file} names no unit, so its bounds are taken as seconds, and jobs take {mean} on \
                         average; for another unit write histogram:{file}@ms"
                    ),
                });
                if let Some((bound, count)) = buckets.last().filter(|(_, count)| *count < total) {
                    let share = 1.0 - count / total;
                    output::warn(format_args!(
                        "{file}: {} of the jobs are in the +Inf bucket, beyond {bound}; here they take up to twice that",
                        if share < 0.001 { "under 0.1%".into() } else { percent(share) }
                    ));
                }
                JobTime::of_buckets(&buckets, total)
            }
        })
    }
}

/// Jobs are even within a bucket, and the last reaches to twice its bound.
fn mean_of(buckets: &[(Span, f64)], total: f64) -> Span {
    let beyond = buckets.last().map(|(bound, _)| (bound.times(2.0), total));
    let upper = buckets.iter().copied().chain(beyond);
    let lower = [(Span::ZERO, 0.0)].into_iter().chain(upper.clone());
    lower.zip(upper).map(|((low, before), (high, count))| (low + high).times((count - before) / total / 2.0)).sum()
}

pub fn report(trace: &Trace) {
    trace.notes.iter().for_each(|note| output::note(format_args!("note: {}", printable(note))));
    trace.warnings.iter().chain(&trace.damage).for_each(|note| output::warn(printable(note)));
}
