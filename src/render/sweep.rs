//! A sweep as a table, CSV and a plot.
