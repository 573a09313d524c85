//! A twin of Slurm's controller: its priorities, main and backfill loops, node selection, limits and power saving.
//!
//! Times count from the Unix epoch, as Slurm rounds some of them on that clock.

pub mod accounts;
mod backfill;
mod bookings;
pub mod config;
mod controller;
mod factors;
mod fair_share;
pub mod features;
pub mod job;
mod kind;
mod limits;
mod machine;
mod main_loop;
mod model;
mod need;
pub mod node_set;
mod pass;
mod placement;
mod power;
mod priority;
mod queue;
pub mod schedule;
mod timers;

pub use self::controller::{Mode, run};
pub use self::model::{Conditions, Model, Outage};
