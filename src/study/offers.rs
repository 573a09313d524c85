//! Times the offer allocator.

use std::time::Instant;

use anyhow::Result;

use crate::engine::sched::sharing::offers::benchmark::{Benchmark, Round, Scenario};
use crate::sys::exit::Exit;

/// Either limit is about 3 GB of memory.
const MOST_FILTERS: u64 = 100_000_000;
const MOST_VARIED_FILTERS: u64 = 4_000_000;

pub fn check_size(scenario: &Scenario, rounds: u32) -> Result<()> {
    let filters = u64::from(scenario.agents) * u64::from(scenario.frameworks.min(rounds));
    let most = if scenario.varied { MOST_VARIED_FILTERS } else { MOST_FILTERS };
    let replaced = u64::from(scenario.churn) * u64::from(rounds);
    let cause = if filters > most {
        format!("this would keep {filters} filters, and the limit is {most}; use fewer agents or fewer --rounds")
    } else if replaced > 1_000_000 {
        format!("this would replace {replaced} agents, and the limit is 1000000; lower --churn or --rounds")
    } else {
        return Ok(());
    };
    Err(Exit::Usage.because(cause))
}

pub fn time_rounds(scenario: Scenario, rounds: u32) -> Vec<Round> {
    let mut benchmark = Benchmark::new(scenario);
    let round = |_| {
        benchmark.prepare_round();
        let start = Instant::now();
        benchmark.cycle();
        benchmark.last_round(start.elapsed().as_secs_f64())
    };
    (0..rounds).map(round).collect()
}
