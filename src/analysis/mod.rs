//! From events to figures and a verdict. No clock and no I/O.

pub mod batch;
pub mod checks;
pub mod confidence;
pub mod elasticity;
pub mod ledger;
mod ledger_builder;
pub mod metrics;
pub mod series;
pub mod sharing;
pub mod summary;
#[cfg(test)]
mod tests;

pub use ledger::Ledger;
pub use ledger_builder::LedgerBuilder;
pub use summary::Summary;

/// The most that a job with one attempt takes while its run is summarized.
pub const BYTES_PER_JOB: u64 = 110;
