//! Marks what faults did, behind a panel's data. Each fault's definition says how.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::seconds;
use crate::engine::analysis::History;
use crate::engine::model::Span;
use crate::engine::model::event::StepKind;
use crate::engine::model::sorting::SharedSort;
use crate::engine::workload::fault;
use crate::engine::workload::fault::{Definition, Mark, Tone};
use crate::report::chart::{Color, Layer};

pub fn faults(history: &History) -> Vec<Layer> {
    marks(history, |_| true)
}

pub(super) fn color_of(mark: Mark) -> Color {
    match mark.tone {
        Tone::Red => Color::RED,
        Tone::Yellow => Color::YELLOW,
        Tone::Purple => Color::PURPLE,
        Tone::Grey => Color::GREY,
        Tone::Orange => Color::ORANGE,
        Tone::Sky => Color::SKY,
        Tone::Green => Color::GREEN,
        Tone::Blue => Color::BLUE,
        Tone::Black => Color::BLACK,
    }
}

/// What lasts is shaded, and what takes no time is a line.
pub(super) fn marks(history: &History, wanted: fn(&Definition) -> bool) -> Vec<Layer> {
    let mut marks: Vec<Mark> = Vec::new();
    for (_, definition) in fault::definitions().filter(|(_, definition)| wanted(definition)) {
        marks.extend((!marks.contains(&definition.mark)).then_some(definition.mark));
    }
    // Faults of the whole pool come last, and their bands belong behind the others.
    marks.reverse();
    let layers = |mark: Mark| {
        let has_mark = |kind: StepKind| fault::definition(kind).is_some_and(|definition| definition.mark == mark);
        // A controller that crashed is down all the same, so its outages are shown in place of its kills.
        let is_outage = has_mark(StepKind::KillController);
        let strikes =
            history.faults.iter().filter(|strike| !is_outage && strike.name.is_none() && has_mark(strike.kind));
        let unplanned = history.broker_outages.iter().filter(|_| has_mark(StepKind::BrokerDown));
        let outages =
            history.outages.iter().filter(|_| is_outage).chain(unplanned).map(|outage| outage.start..outage.end);
        let mut times: Vec<_> =
            strikes.map(|strike| strike.time.clone()).chain(outages).map(|time| seconds(&time)).collect();
        times.dedup();
        layers_of(mark.label, color_of(mark), mark.is_band, &times)
    };
    named(history).into_iter().chain(marks.into_iter().flat_map(layers)).collect()
}

/// Each of the plan's `faults` under its own name, in a colour that no other fault of the run has.
fn named(history: &History) -> Vec<Layer> {
    let (mut by_name, mut taken) = (BTreeMap::<&str, Vec<Range<f64>>>::new(), Vec::new());
    for strike in &history.faults {
        match &strike.name {
            Some(name) => by_name.entry(name).or_default().push(seconds(&strike.time)),
            None => taken.extend(fault::definition(strike.kind).map(|fault| color_of(fault.mark))),
        }
    }
    let mut faults = Vec::from_iter(by_name.into_iter().zip((0..).map(Color::nth).filter(|it| !taken.contains(it))));
    // A band hides those before it, so the longest come first.
    faults.shared_sort_by_key(|((_, times), _)| {
        Reverse(times.iter().map(|time| Span::from_seconds(time.end - time.start)).max())
    });
    faults.iter().flat_map(|((name, times), color)| layers_of(&format!("Fault {name}"), *color, true, times)).collect()
}

fn layers_of(label: &str, color: Color, is_band: bool, times: &[Range<f64>]) -> [Layer; 2] {
    let lasting = if is_band { label.to_owned() } else { format!("Notice of {}", label.to_lowercase()) };
    let instants = times.iter().filter(|time| !is_band || time.is_empty()).map(|time| time.end);
    [
        Layer::bands(lasting, color, times.iter().filter(|time| !time.is_empty()).cloned()),
        Layer::markers(label, color, instants),
    ]
}
