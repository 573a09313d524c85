//! Torque's commands and logs, shared by the queue and import.
