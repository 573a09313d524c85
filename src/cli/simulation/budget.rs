//! The flags that say which faults a search may try.

use clap::Args;

use crate::engine::model::Span;
use crate::engine::model::event::StepKind;
use crate::engine::workload::fault::{self, Effect};
use crate::plan::Plan;
use crate::study::search::{Budget, usual_faults, usual_notice};

#[derive(Args)]
#[command(next_help_heading = "Faults to search among")]
pub struct BudgetFlags {
    /// Their kinds, such as KILL,PARTITION [default: all that the plan could suffer live, but KILL_JOB]
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = parse_kind)]
    faults: Vec<StepKind>,
    /// How many may come in one scenario
    #[arg(long, default_value_t = 2, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=20))]
    max_faults: u8,
    /// How many workers each may strike
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    max_victims: u32,
    /// How long each may last
    #[arg(long, default_value = "5m", value_name = "TIME", value_parser = parse_length)]
    max_length: Span,
    /// How many scenarios to try [default: 2000, or fewer for over 10,000 jobs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(2..=1_000_000))]
    simulations: Option<u64>,
    /// Draw every fault at random, and aim none
    #[arg(long)]
    at_random: bool,
}

fn parse_kind(word: &str) -> Result<StepKind, String> {
    let simulated =
        || fault::definitions().filter(|(_, fault)| fault.onset != Effect::RunCommand).map(|(kind, _)| kind);
    let names = || Vec::from_iter(simulated().map(<&str>::from)).join(", ");
    let found = simulated().find(|&kind| <&str>::from(kind).eq_ignore_ascii_case(&word.trim().replace('-', "_")));
    found.ok_or_else(|| format!("the faults that can be simulated are {}", names()))
}

fn parse_length(text: &str) -> Result<Span, String> {
    let length: Span = text.parse()?;
    if (Span::millis(10)..=Span::secs(30 * 86_400)).contains(&length) {
        Ok(length)
    } else {
        Err("it is from 10ms to 30d".into())
    }
}

impl BudgetFlags {
    pub fn budget(&self, plan: &Plan) -> Budget {
        let named = fault::definitions().map(|(kind, _)| kind).filter(|kind| self.faults.contains(kind));
        Budget {
            faults: if self.faults.is_empty() { usual_faults(plan) } else { named.collect() },
            max_faults: self.max_faults.into(),
            max_victims: self.max_victims,
            max_length: self.max_length,
            notice: usual_notice(plan),
            simulations: self.simulations,
            at_random: self.at_random,
        }
    }
}

/// Those that give this budget, each after a space.
pub fn flags_of(budget: &Budget) -> String {
    let Budget { faults, max_faults, max_victims, max_length, notice: _, simulations, at_random } = budget;
    let kinds = Vec::from_iter(faults.iter().map(<&str>::from)).join(",");
    let simulations = simulations.map(|most| format!(" --simulations {most}")).unwrap_or_default();
    let at_random = if *at_random { " --at-random" } else { "" };
    format!(
        " --faults {kinds} --max-faults {max_faults} --max-victims {max_victims} --max-length {max_length}{simulations}{at_random}"
    )
}
