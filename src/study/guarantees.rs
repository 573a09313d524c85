//! One pass over the guarantees and the jobs of a cluster file.

use anyhow::Result;

use crate::engine::sched::sharing::guarantees::snapshot::{self, Misplaced, Outcome};
use crate::plan::cluster::ClusterFile;
use crate::sys::exit::{Exit, OrExit};

pub fn run_pass(file: &ClusterFile) -> Result<Outcome> {
    let jobs = file.jobs().or_exit(Exit::Input)?;
    snapshot::run(&file.setup, &file.users(), jobs).map_err(|Misplaced { id, cause }| {
        Exit::Input.because(file.job_error(&id, format!("job {id} cannot be running: {cause}")))
    })
}
