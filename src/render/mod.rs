//! Turns results into tables, graphs and pages. Nothing here prints or writes files.

pub mod batch;
pub mod chart;
pub mod compare;
pub mod csv;
pub mod elasticity;
pub mod export;
pub mod graph;
pub mod monitor;
pub mod report;
pub mod sharing;
pub mod summary;
pub mod sweep;
pub mod table;
