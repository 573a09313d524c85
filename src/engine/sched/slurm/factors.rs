//! A job's priority, part by part.

use serde::Serialize;

/// The parts of a priority, each times its weight, as `sprio` shows them.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Factors {
    pub age: f64,
    pub association: f64,
    pub fair_share: f64,
    pub size: f64,
    pub partition: f64,
    pub qos: f64,
    pub tres: f64,
    pub nice: f64,
}

impl Factors {
    pub fn priority(&self) -> u32 {
        let Self { age, association, fair_share, size, partition, qos, tres, nice } = *self;
        (age + association + fair_share + size + partition + qos + tres - nice).max(1.0) as u32
    }
}
