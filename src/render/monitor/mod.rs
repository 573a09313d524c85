//! The monitor's pages.
