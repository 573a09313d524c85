//! Sharing a cluster between users.

mod bad_input;
mod offers_bench;
mod pools;
mod schedule;
