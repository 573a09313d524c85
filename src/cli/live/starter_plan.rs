//! `starter-plan`.

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::cli::output;
use crate::report::table::Table;

macro_rules! shipped_plans {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../plans/", $name, ".yaml")))),*]
    };
}

/// Each starts with a comment that says what it is for.
const PLANS: &[(&str, &str)] = shipped_plans![
    "celery",
    "rq",
    "sidekiq",
    "consumer",
    "local",
    "local-queue-length",
    "local-command",
    "demo",
    "fixed-pool",
    "hpa",
    "keda",
    "aws-backlog",
    "sensor",
    "slurm-idle",
    "amqp",
    "http",
    "kubernetes",
    "external",
    "hosts",
    "ec2",
    "ec2-head-node",
    "slurm",
    "slurm-kill",
    "slurm-ec2",
    "torque",
    "torque-kill",
    "torque-ec2"
];

/// Print a plan to start from, or list them
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt starter-plan amqp > plan.yaml")]
pub struct Options {
    /// Which plan
    #[arg(value_parser = PossibleValuesParser::new(PLANS.iter().map(|(name, _)| *name)))]
    plan: Option<String>,
}

impl Options {
    pub fn run(self) -> Result<()> {
        if let Some((_, text)) = PLANS.iter().find(|(name, _)| Some(*name) == self.plan.as_deref()) {
            return output::line(text.trim_end());
        }
        let mut table = Table::default();
        for (name, text) in PLANS {
            let comment: Vec<&str> = text.lines().map_while(|line| line.strip_prefix("# ")).collect();
            table.push([name, comment.join(" ").split_inclusive(". ").next().unwrap_or_default().trim_end()]);
        }
        output::line(table)
    }
}
