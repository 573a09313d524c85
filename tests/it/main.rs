//! Drives the real binary. Tests that need a server are ignored unless `scripts/test` runs them.

mod batch_queues;
mod import;
mod kubernetes;
mod layers;
mod limits;
mod live;
mod machines;
mod manual;
mod monitoring;
mod network;
mod queue_contract;
mod results;
mod sandbox;
mod scheduling;
mod services;
mod sharing;
mod simulation;
mod stored;
mod twin;
mod workers;
