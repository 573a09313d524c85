//! Asks the engine questions: schedules, sweeps, experiments, calibration, and why a run failed.

pub mod calibration;
pub mod comparison;
pub mod diagnosis;
pub mod experiment;
pub mod guarantees;
pub mod offers;
pub mod requests;
pub mod scaler_replay;
pub mod schedule;
pub mod search;
pub mod sweep;
pub mod trial;
pub mod twin;
