//! The vocabulary that every other module shares.

pub mod cluster;
pub mod delivery;
pub mod distribution;
pub mod event;
mod ids;
pub mod limits;
pub mod random;
pub mod resources;
pub mod run;
mod time;
pub mod trace;

pub use ids::{JobId, NodeId, RunName};
pub use time::{Span, Speed, Time};

/// The version of every other JSON document, stored file and queue message.
pub const FORMAT: u32 = 1;
/// Of a line in an event log.
pub const EVENT_FORMAT: u32 = 2;
/// Of `run.json`, and so of the folder as a whole. From 2 on, its logs are sealed.
pub const RUN_FORMAT: u32 = 2;
