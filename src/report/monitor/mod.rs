//! The monitor's plots, pages, tables and metrics.

pub mod changes;
pub mod metrics;
pub mod pages;
pub mod plots;
pub mod sample;
mod status;
pub mod whitespace;

use jiff::tz::TimeZone;

use crate::engine::model::Time;
use crate::engine::model::wording::number;
use crate::monitor::period;

/// Stands for an unknown figure in a dense table.
const NO_FIGURE: &str = "-";

fn figure(value: Option<f64>) -> String {
    value.map_or(NO_FIGURE.to_owned(), number)
}

fn shown(value: Option<impl ToString>) -> String {
    value.map_or(NO_FIGURE.to_owned(), |value| value.to_string())
}

fn percent(ratio: Option<f64>) -> String {
    shown(ratio.map(|ratio| format!("{:.1}%", ratio * 100.0)))
}

fn size(bytes: Option<f64>) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)].map(|(unit, power)| (unit, 2f64.powi(power)));
    shown(bytes.map(|bytes| {
        let (unit, size) = units.into_iter().find(|(_, size)| bytes >= *size).unwrap_or(("B", 1.0));
        format!("{} {unit}", number(bytes / size))
    }))
}

pub fn date(at: Time, zone: &TimeZone) -> String {
    period::zoned(at, zone).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}
