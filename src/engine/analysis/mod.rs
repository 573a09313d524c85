//! From events to figures and a verdict. No clock and no I/O.

pub mod checks;
pub mod confidence;
pub mod elasticity;
pub mod history;
mod history_builder;
pub mod metrics;
pub mod schedule;
pub mod series;
pub mod sharing;
pub mod summary;
#[cfg(test)]
mod tests;

pub use history::History;
pub use history_builder::HistoryBuilder;
pub use summary::Summary;

/// The most that a job with one attempt takes while its run is summarized.
pub const BYTES_PER_JOB: u64 = 110;
