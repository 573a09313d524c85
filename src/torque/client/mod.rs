//! Runs Torque's commands, here or on a head node.
