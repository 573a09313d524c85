//! Tables and charts of elasticity.
