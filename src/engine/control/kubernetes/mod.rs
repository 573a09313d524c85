//! How Kubernetes 1.34 and KEDA 2.20 size a Deployment. The `hpa`, `keda` and `kubernetes` policies and `try-scaler`
//! all run this one model. Its arithmetic is theirs, rounding errors included.

pub mod autoscaler;
pub mod behavior;
mod demand;
mod hpa;
mod keda;
pub mod quantity;
pub mod reason;
pub mod replay;
pub mod replica_set;
pub mod scaled_job;
pub mod scaler;
