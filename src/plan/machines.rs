//! The pools of other machines: SSH hosts and EC2.
