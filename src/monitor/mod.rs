//! Watching a production Slurm cluster.
