//! Probability distributions of lengths of time.
