//! Queue order, backfilling and walltime requests.
