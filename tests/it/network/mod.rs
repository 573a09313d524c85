//! Faults of the network, the broker, the scaler's metrics and jobs' processes, and the plan's own.

mod agreement;
mod commands;
mod evidence;
mod proxy;
mod simulated;
