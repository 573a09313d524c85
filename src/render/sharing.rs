//! Tables and charts of a shared cluster.
