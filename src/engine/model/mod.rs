//! The vocabulary that every other module shares.

pub mod cluster;
pub mod delivery;
pub mod distribution;
pub mod event;
pub mod format;
mod ids;
mod job_key;
pub mod limits;
pub mod patterns;
pub mod random;
pub mod resources;
pub mod run;
pub mod scaling;
pub mod scanner;
pub mod sorting;
mod time;
pub mod trace;
pub mod twin;
pub mod wording;

pub use ids::{JobId, RunName, WorkerId};
pub use job_key::JobKey;
pub use time::{Span, Speed, Time};
