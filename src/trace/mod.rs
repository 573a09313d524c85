//! Reads job traces: SWF, CSV and sacct.
