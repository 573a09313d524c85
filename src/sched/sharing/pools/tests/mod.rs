mod properties;
mod vectors;

use super::Load;
use crate::model::resources::Scalar;

fn load(cpu: f64, memory: f64) -> Load {
    Load { cpu: Scalar::new(cpu).unwrap(), memory: Scalar::new(memory).unwrap() }
}
