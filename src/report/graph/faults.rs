//! Marks what faults did, behind a panel's data. Each fault's definition says how.

use super::seconds;
use crate::engine::analysis::History;
use crate::engine::model::event::StepKind;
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
        let strikes = history.faults.iter().filter(|strike| !is_outage && has_mark(strike.kind));
        let unplanned = history.broker_outages.iter().filter(|_| has_mark(StepKind::BrokerDown));
        let outages =
            history.outages.iter().filter(|_| is_outage).chain(unplanned).map(|outage| outage.start..outage.end);
        let mut times: Vec<_> =
            strikes.map(|strike| strike.time.clone()).chain(outages).map(|time| seconds(&time)).collect();
        times.dedup();
        let color = color_of(mark);
        let lasting =
            if mark.is_band { mark.label.to_owned() } else { format!("Notice of {}", mark.label.to_lowercase()) };
        let instants = times.iter().filter(|time| !mark.is_band || time.is_empty()).map(|time| time.end);
        [
            Layer::bands(lasting, color, times.iter().filter(|time| !time.is_empty()).cloned()),
            Layer::markers(mark.label, color, instants),
        ]
    };
    marks.into_iter().flat_map(layers).collect()
}
