//! What a batch queue asks of Slurm.
