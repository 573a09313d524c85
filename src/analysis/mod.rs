//! From events to figures and a verdict. No clock and no I/O.

pub mod batch;
pub mod checks;
pub mod confidence;
pub mod elasticity;
pub mod ledger;
mod ledger_builder;
pub mod series;
pub mod sharing;
pub mod summary;
#[cfg(test)]
mod tests;

pub use ledger::Ledger;
pub use ledger_builder::LedgerBuilder;
pub use summary::Summary;
