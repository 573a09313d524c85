//! What an autoscaler would have done, as a table, JSON and a graph.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::chart::{Axis, Color, Figure, Layer, Panel};
use super::table::Table;
use crate::engine::control::kubernetes::autoscaler::Target;
use crate::engine::control::kubernetes::reason::{Change, Limit, Reason};
use crate::engine::model::Time;
use crate::engine::model::wording::{counted, duration, number};
use crate::study::scaler_replay::Answer;

fn reason(answer: &Answer, change: Change) -> String {
    let name = |index: usize| &answer.autoscaler.metrics[index].name;
    match change.reason {
        Reason::OutOfBounds if change.to > change.from => "the size was below the minimum".to_owned(),
        Reason::OutOfBounds => "the size was above the maximum".to_owned(),
        Reason::Activated(index) => format!("KEDA found {} active", name(index)),
        Reason::Idle(Some(idle)) => format!("KEDA has found no trigger active for {idle}"),
        Reason::Idle(None) => "KEDA has never found a trigger active".to_owned(),
        Reason::ByHand => "set by hand".to_owned(),
        Reason::Metric { index, value, demand, goal, limit } => {
            let is_share = matches!(answer.autoscaler.metrics[index].target, Target::Utilization(_));
            let unit = if is_share { "% of one pod's request" } else { "" };
            let window = (goal != demand).then(|| format!("; the stabilization window makes that {goal}"));
            let limit = match limit {
                None => "",
                Some(Limit::Minimum) => "; held at the minimum",
                Some(Limit::Maximum) => "; held at the maximum",
                Some(Limit::Doubling) => "; without `behavior`, a sync reaches at most twice the size, or 4",
                Some(Limit::ScaleUpPolicy) => "; limited by the scaleUp policies",
                Some(Limit::ScaleDownPolicy) => "; limited by the scaleDown policies",
            };
            format!("{} at {}{unit} asks for {demand}{}{limit}", name(index), number(value), window.unwrap_or_default())
        }
    }
}

fn date(answer: &Answer, at: Time) -> Option<Timestamp> {
    Timestamp::from_microsecond((answer.origin? + (at - Time::ZERO)).0).ok()
}

fn totals(answer: &Answer) -> String {
    let (peak, last) = answer.sizes().fold((0, 0), |(peak, _), (_, size)| (size.max(peak), size));
    format!(
        "{} in {}: from {} to {last}, at most {peak}, and {} pod-seconds",
        counted(answer.changes.len() as u64, "change"),
        duration(answer.end.seconds()),
        answer.initial,
        number(answer.pod_seconds())
    )
}

/// Has no final newline. Dates are shown in `zone`.
pub fn text(answer: &Answer, zone: &TimeZone) -> String {
    let header = ["time", "second", "from", "to", "reason"];
    let mut table = Table::new(&answer.title, &header[answer.origin.is_none().into()..]);
    for &(at, change) in &answer.changes {
        let date = date(answer, at).map(|date| date.to_zoned_datetime(zone.clone()).strftime("%F %T %Z").to_string());
        let figures = [at.seconds().to_string(), change.from.to_string(), change.to.to_string()];
        table.push(date.into_iter().chain(figures).chain([reason(answer, change)]));
    }
    table.header.retain(|_| !answer.changes.is_empty());
    format!("{table}\n\n{}.", totals(answer))
}

pub fn json(answer: &Answer) -> Value {
    let second = |at: Time| if at.seconds().fract() == 0.0 { json!(at.seconds() as i64) } else { json!(at.seconds()) };
    let describe = |&(at, change): &(Time, Change)| json!({"at_s": second(at), "from": change.from, "to": change.to, "reason": reason(answer, change)});
    json!({
        "replicas": Vec::from_iter(answer.changes.iter().map(|&(at, change)| json!([second(at), change.to]))),
        "changes": Vec::from_iter(answer.changes.iter().map(describe)),
        "initial_replicas": answer.initial,
        "start": date(answer, Time::ZERO),
        "duration_s": second(answer.end),
        "pod_seconds": answer.pod_seconds(),
    })
}

pub fn graph(answer: &Answer) -> Figure {
    let sizes = answer.sizes().map(|(at, size)| (at.seconds(), f64::from(size)));
    let replicas = Panel::new(Axis::count("Replicas")).layer(Layer::steps("Replicas", Color::BLUE, sizes));
    let time = Axis::seconds("Time").range(0.0..answer.end.seconds().max(1.0));
    let figure = Figure::new(&answer.title, time).subtitle(totals(answer)).panel(replicas);
    answer.autoscaler.metrics.iter().zip(&answer.curves).fold(figure, |figure, (metric, curve)| {
        let shown = curve.iter().take_while(|sample| sample.at <= answer.end);
        let points = shown.map(|sample| (sample.at.seconds(), sample.value.unwrap_or(f64::NAN)));
        figure.panel(Panel::new(Axis::number("Metric")).height(130.0).layer(Layer::steps(
            &metric.name,
            Color::ORANGE,
            points,
        )))
    })
}
