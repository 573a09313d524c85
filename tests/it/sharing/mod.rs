//! Sharing a cluster between users.

mod bad_input;
mod guarantees;
mod offers_bench;
mod schedule;
