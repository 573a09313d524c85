//! The user's own workers: real Celery, RQ and Sidekiq, and a plain consumer, from `examples/`.

mod app;
mod celery;
mod frameworks;
mod misfits;
mod retries;
mod safety;
mod simulated;

pub use self::app::{App, Redis, python_programs};
