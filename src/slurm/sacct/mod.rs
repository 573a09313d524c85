//! Reads what `sacct -P` or `-p` prints, one attempt at a time and in bounded memory.

mod attempt;
mod header;
mod reader;
mod row;
#[cfg(test)]
mod tests;

pub use attempt::Attempt;
pub use header::Column;
pub use reader::Reader;
