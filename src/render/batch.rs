//! Tables and charts of batch schedules.
