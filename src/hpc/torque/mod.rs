//! Torque's commands, and its logs and those of PBS, shared by the queue and import.

pub mod accounting;
pub mod client;
pub mod clock;
mod id;
pub mod record;
pub mod server_log;

pub use id::TorqueId;
