//! The decisions of a replay, which a live run and a simulation share. No clock and no I/O.

pub mod controller;
pub mod kubernetes;
pub mod policy;
pub mod timeline;
