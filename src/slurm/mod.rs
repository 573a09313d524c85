//! Slurm's commands and what they print, shared by the queue, import and the monitor.
