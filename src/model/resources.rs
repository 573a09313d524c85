//! Resources in Mesos's syntax.
