//! The graphs of a run.
