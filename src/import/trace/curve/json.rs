//! The answers of Prometheus' `query_range` and `query`, and of CloudWatch's `get-metric-data` and
//! `get-metric-statistics`.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::value;
use crate::engine::model::trace::curve::{Curve, Sample};
use crate::engine::model::{Span, Time};
use crate::sys::textfile::dates::Dates;
use crate::sys::textfile::excerpt;

const EXPECTED: &str = "this JSON is not an answer of Prometheus' query_range or of CloudWatch's get-metric-data";

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", expecting = "an answer of Prometheus or CloudWatch")]
struct Answer {
    #[serde(rename = "error")]
    error: Option<String>,
    #[serde(rename = "data")]
    data: Option<Data>,
    /// Where `data` was saved alone.
    #[serde(rename = "result")]
    result: Option<Vec<Series>>,
    metric_data_results: Option<Vec<MetricData>>,
    next_token: Option<String>,
    datapoints: Option<Vec<Datapoint>>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Series>,
}

#[derive(Deserialize)]
#[serde(expecting = "a series with `metric` and `values`")]
struct Series {
    #[serde(default)]
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, Option<Scalar>)>,
    value: Option<(f64, Option<Scalar>)>,
    #[serde(alias = "histogram")]
    histograms: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MetricData {
    #[serde(default)]
    id: String,
    #[serde(default)]
    label: String,
    timestamps: Vec<Scalar>,
    values: Vec<Option<Scalar>>,
    status_code: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Datapoint {
    timestamp: Scalar,
    sum: Option<f64>,
    average: Option<f64>,
    minimum: Option<f64>,
    maximum: Option<f64>,
    sample_count: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number or text")]
enum Scalar {
    Number(f64),
    Text(Box<str>),
}

/// Several answers may follow each other, as when a long range was asked for in parts.
pub fn read(text: &str, dates: Dates) -> Result<Vec<Curve>> {
    let mut found = Found { dates, curves: BTreeMap::new() };
    let mut has_more = false;
    for answer in answers(text) {
        let answer = answer.map_err(|cause| match cause.is_data() {
            true => anyhow!("{EXPECTED}: {}", excerpt(&cause.to_string(), 200)),
            false => anyhow!("the JSON is damaged or cut short: {cause}"),
        })?;
        has_more = answer.next_token.is_some();
        match answer {
            Answer { error: Some(error), .. } => bail!("Prometheus answered with an error: {}", excerpt(&error, 300)),
            Answer { data: Some(Data { result: all }), .. } | Answer { result: Some(all), .. } => {
                all.into_iter().try_for_each(|series| found.series(series))
            }
            Answer { metric_data_results: Some(all), .. } => all.into_iter().try_for_each(|one| found.metric(one)),
            Answer { datapoints: Some(all), .. } => all.into_iter().try_for_each(|point| found.datapoint(point)),
            _ => bail!(EXPECTED),
        }?;
    }
    ensure!(!has_more, "it is only a page of CloudWatch's answer, as it has a NextToken; ask again without paging");
    let curve = |(name, mut samples): (String, Vec<Sample>)| {
        let per = value::period_of_heading(&name);
        samples.iter_mut().flat_map(|sample| &mut sample.value).for_each(|value| *value /= per.unwrap_or(1.0));
        Curve { name, period: per.map(Span::from_seconds), samples }
    };
    Ok(found.curves.into_iter().map(curve).collect())
}

/// `promtool` and `jq .data.result` print the list of series alone.
fn answers(text: &str) -> Box<dyn Iterator<Item = serde_json::Result<Answer>> + '_> {
    let documents = serde_json::Deserializer::from_str(text);
    if text.trim_start().starts_with('[') {
        Box::new(documents.into_iter().map(|all| Ok(Answer { result: Some(all?), ..Answer::default() })))
    } else {
        Box::new(documents.into_iter())
    }
}

struct Found {
    dates: Dates,
    curves: BTreeMap<String, Vec<Sample>>,
}

impl Found {
    fn series(&mut self, mut series: Series) -> Result<()> {
        ensure!(series.histograms.is_none(), "it holds a native histogram; query numbers, or buckets with `le`");
        ensure!(!series.metric.is_empty() || !series.values.is_empty() || series.value.is_some(), EXPECTED);
        let metric = series.metric.remove("__name__").unwrap_or_default();
        let labels = Vec::from_iter(series.metric.iter().map(|(label, value)| format!("{label}=\"{value}\"")));
        let samples = self.curves.entry(format!("{metric}{{{}}}", labels.join(","))).or_default();
        for (second, value) in series.values.into_iter().chain(series.value) {
            samples.push(Sample { at: Time::from_seconds(second), value: number(value)? });
        }
        Ok(())
    }

    /// Each page of a long answer has its own part of each metric, and all but the last say `PartialData`.
    fn metric(&mut self, metric: MetricData) -> Result<()> {
        let MetricData { id, label, timestamps, values, status_code } = metric;
        let name = if label.is_empty() || label == id { id } else { format!("{id} {label}") };
        if let Some(status) = status_code.filter(|status| !["Complete", "PartialData"].contains(&status.as_str())) {
            bail!("CloudWatch answered `{}` for `{}`", excerpt(&status, 40), excerpt(&name, 100));
        }
        let (times, count) = (timestamps.len(), values.len());
        ensure!(times == count, "`{}` has {times} Timestamps and {count} Values", excerpt(&name, 100));
        let samples = timestamps.iter().zip(values);
        let samples = samples.map(|(at, value)| Ok(Sample { at: self.instant(at)?, value: number(value)? }));
        let mut samples = samples.collect::<Result<_>>()?;
        self.curves.entry(name).or_default().append(&mut samples);
        Ok(())
    }

    fn datapoint(&mut self, point: Datapoint) -> Result<()> {
        let at = self.instant(&point.timestamp)?;
        let Datapoint { sum, average, minimum, maximum, sample_count: count, .. } = point;
        let all =
            [("Sum", sum), ("Average", average), ("Minimum", minimum), ("Maximum", maximum), ("SampleCount", count)];
        for (name, value) in all.into_iter().filter(|(_, value)| value.is_some()) {
            self.curves.entry(name.to_owned()).or_default().push(Sample { at, value });
        }
        Ok(())
    }

    fn instant(&mut self, time: &Scalar) -> Result<Time> {
        let text = match time {
            Scalar::Number(number) => number.to_string(),
            Scalar::Text(text) => text.to_string(),
        };
        let stamp = self.dates.read(&text).ok_or_else(|| anyhow!("`{}` is not a time", excerpt(&text, 40)))?;
        Ok(stamp.at(self.dates.order().map_err(|cause| anyhow!(cause))?).earlier)
    }
}

fn number(value: Option<Scalar>) -> Result<Option<f64>> {
    match value {
        None => Ok(None),
        Some(Scalar::Number(number)) => Ok(Some(number)),
        Some(Scalar::Text(text)) => {
            Ok(value::read(&text, ',').map_err(|cause| anyhow!(excerpt(&cause, 200)))?.map(|value| value.number))
        }
    }
}
