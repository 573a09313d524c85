//! How many simulations run at once.

use std::num::NonZeroUsize;

use anyhow::Result;
use clap::Args;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::sys::exit::Exit;
use crate::sys::memory;

#[derive(Args)]
pub struct Threads {
    /// How many simulations run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    /// No more than memory has room for, if each simulation of this many `jobs` takes `bytes`.
    pub fn pool(&self, jobs: u64, bytes: u64) -> Result<ThreadPool> {
        memory::require(bytes, format_args!("simulating {jobs} jobs"))?;
        let fitting = memory::room().map_or(usize::MAX, |(room, _)| (room / bytes.max(1)).max(1) as usize);
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let wanted = self.threads.map_or(cores, |threads| threads.get().min(cores * 16));
        ThreadPoolBuilder::new()
            .num_threads(wanted.min(fitting))
            .build()
            .map_err(|error| Exit::Environment.because(error))
    }
}
