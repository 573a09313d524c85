//! Asks the engine many questions: sweeps, experiments and calibration.

pub mod calibration;
pub mod experiment;
pub mod sweep;
pub mod trial;
