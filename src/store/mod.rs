//! Runs on disk: their folders, event logs and documents.

pub mod document;
mod ending;
pub mod event_log;
mod folder;
mod home;
pub mod log_reader;
mod recorder;
mod results;
mod seal;
mod staging;
mod usual_lines;

pub use folder::{Replay, RunFolder};
pub use home::{Home, Inputs};
pub use recorder::Recorder;
pub use results::Results;
