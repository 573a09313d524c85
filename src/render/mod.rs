//! Turns results into tables, graphs and pages. Nothing here prints or writes files.

pub mod batch;
pub mod chart;
pub mod csv;
pub mod elasticity;
pub mod graph;
pub mod monitor;
pub mod sharing;
pub mod summary;
pub mod table;
