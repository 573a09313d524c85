//! The flags for faults that come at random.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Args};
use strum::VariantNames;

use crate::engine::model::Span;
use crate::engine::model::event::StepKind;
use crate::engine::workload::Action;
use crate::engine::workload::arrivals::Rate;
use crate::engine::workload::fault::{Fault, Target, VictimCount, Victims};

const OF_WORKERS: [&str; 6] =
    ["kill_rate", "reclaim_rate", "pause_rate", "partition_rate", "slow_rate", "kill_job_rate"];

#[derive(Args)]
#[command(next_help_heading = "Random faults (a RATE is like 2/h or 1/10m, for the whole pool)")]
#[command(group = ArgGroup::new("worker_faults").args(OF_WORKERS).multiple(true))]
pub struct FaultFlags {
    /// Kill a worker at this rate
    #[arg(long, value_name = "RATE")]
    kill_rate: Option<Rate>,
    /// Kill the controller at this rate
    #[arg(long, value_name = "RATE")]
    kill_controller_rate: Option<Rate>,
    /// Reclaim a worker at this rate
    #[arg(long, value_name = "RATE")]
    reclaim_rate: Option<Rate>,
    /// The warning that a reclaimed worker gets
    #[arg(long, value_name = "TIME", default_value = "2m", requires = "reclaim_rate")]
    reclaim_notice: Span,
    /// Pause a worker at this rate
    #[arg(long, value_name = "RATE")]
    pause_rate: Option<Rate>,
    /// How long a pause lasts
    #[arg(long, value_name = "TIME", default_value = "1m", requires = "pause_rate")]
    pause_length: Span,
    /// Withhold new machines at this rate
    #[arg(long, value_name = "RATE")]
    no_capacity_rate: Option<Rate>,
    /// For how long they are withheld
    #[arg(long, value_name = "TIME", default_value = "10m", requires = "no_capacity_rate")]
    no_capacity_length: Span,
    /// Cut a worker off from the broker at this rate
    #[arg(long, value_name = "RATE")]
    partition_rate: Option<Rate>,
    /// For how long it is cut off
    #[arg(long, value_name = "TIME", default_value = "2m", requires = "partition_rate")]
    partition_length: Span,
    /// Slow a worker's network at this rate
    #[arg(long, value_name = "RATE")]
    slow_rate: Option<Rate>,
    /// For how long it is slow
    #[arg(long, value_name = "TIME", default_value = "2m", requires = "slow_rate")]
    slow_length: Span,
    /// The delay each way
    #[arg(long, value_name = "TIME", default_value = "1s", requires = "slow_rate")]
    slow_delay: Span,
    /// Take the broker down at this rate
    #[arg(long, value_name = "RATE")]
    broker_down_rate: Option<Rate>,
    /// For how long it is down
    #[arg(long, value_name = "TIME", default_value = "1m", requires = "broker_down_rate")]
    broker_down_length: Span,
    /// Blind the scaler at this rate
    #[arg(long, value_name = "RATE")]
    metrics_down_rate: Option<Rate>,
    /// For how long it is blind
    #[arg(long, value_name = "TIME", default_value = "5m", requires = "metrics_down_rate")]
    metrics_down_length: Span,
    /// Kill a job's process at this rate
    #[arg(long, value_name = "RATE")]
    kill_job_rate: Option<Rate>,
    /// Take the rates of faults that strike workers as each worker's, not the whole pool's
    #[arg(long, requires = "worker_faults")]
    per_worker: bool,
    /// Whom faults strike [default: random, but oldest for --kill-seconds]
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Victims::VARIANTS).try_map(|word| word.parse::<Victims>()))]
    pub victims: Option<Victims>,
}

impl FaultFlags {
    pub fn rates(&self) -> Vec<(Rate, Action)> {
        // The pool's size is not known yet, so a hundredth of it is struck a hundred times as often.
        let (count, factor) =
            if self.per_worker { (VictimCount::Percent(1.0), 100.0) } else { (VictimCount::Workers(1), 1.0) };
        let target = Target { count, victims: self.victims.unwrap_or(Victims::Random), optional: true };
        let faults = [
            (StepKind::Kill, self.kill_rate, Span::ZERO),
            (StepKind::KillController, self.kill_controller_rate, Span::ZERO),
            (StepKind::Reclaim, self.reclaim_rate, self.reclaim_notice),
            (StepKind::Pause, self.pause_rate, self.pause_length),
            (StepKind::NoCapacity, self.no_capacity_rate, self.no_capacity_length),
            (StepKind::Partition, self.partition_rate, self.partition_length),
            (StepKind::Slow, self.slow_rate, self.slow_length),
            (StepKind::BrokerDown, self.broker_down_rate, self.broker_down_length),
            (StepKind::MetricsDown, self.metrics_down_rate, self.metrics_down_length),
            (StepKind::KillJob, self.kill_job_rate, Span::ZERO),
        ];
        let at_its_rate = |(kind, rate, length): (StepKind, Option<Rate>, Span)| {
            let fault = Fault { length, delay: self.slow_delay, ..Fault::new(kind) };
            Some(match fault.definition().strikes_workers() {
                true => (rate?.times(factor), Action::Fault(Fault { target, ..fault })),
                false => (rate?, Action::Fault(fault)),
            })
        };
        faults.into_iter().filter_map(at_its_rate).collect()
    }
}
