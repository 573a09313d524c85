//! What the twin takes from slurm.conf and the files beside it, with every default filled in.
//!
//! A new key needs a field here and its reading in `import::slurm`, and must be taken out of `unmodelled.rs` there.

use std::fmt;
use std::str::FromStr;

use super::accounts::Accounts;
use super::node_set::NodeSet;
use crate::engine::model::Span;
use crate::engine::model::cluster::Amounts;

/// Slurm's names of the resources that it counts (TRES). Memory is in MiB.
pub const CPU: &str = "cpu";
pub const MEMORY: &str = "mem";
pub const NODE: &str = "node";
pub const BILLING: &str = "billing";
/// Starts the name of a generic resource: `gres/gpu`, or with its type `gres/gpu:a100`.
pub const GRES: &str = "gres/";

/// What backfill plans with for a job that has no limit.
pub const YEAR: Span = Span::secs(365 * 86_400);

/// A release, by year and month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub version: Version,
    /// In order of name, as Slurm keeps them.
    pub nodes: Vec<Node>,
    /// What the size factor takes for the number of nodes.
    pub node_slots: usize,
    /// Empty without `topology/tree`.
    pub switches: Vec<Switch>,
    pub partitions: Vec<Partition>,
    /// `select/cons_tres`, which picks nodes otherwise than its forerunners.
    pub is_cons_tres: bool,
    pub counts_memory: bool,
    pub priority: Weights,
    pub loops: Loops,
    /// Nodes a minute.
    pub resume_rate: usize,
    pub suspend_rate: usize,
    pub enforces_limits: bool,
    /// From a job's requeue until it is eligible again.
    pub requeue_delay: Span,
    pub accounts: Accounts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub name: String,
    pub cpus: u32,
    /// CPUs are given out in multiples of this: those of a core or of a socket.
    pub grain: u32,
    pub threads: u32,
    pub memory: u64,
    pub features: Vec<String>,
    /// Under the plain name, and again under the name with the type.
    pub gres: Amounts,
    pub weight: u32,
    /// Its leaf in `Config::switches`.
    pub leaf: Option<usize>,
    pub is_down: bool,
    pub is_cloud: bool,
    pub power_saving: Option<PowerSaving>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PowerSaving {
    /// Absent if it stays up once it has booted.
    pub idle_time: Option<Span>,
    pub suspend_timeout: Span,
    pub resume_timeout: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Switch {
    /// Zero for a leaf.
    pub level: u32,
    /// All the nodes below it.
    pub nodes: NodeSet,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Partition {
    pub name: String,
    pub nodes: Vec<usize>,
    pub is_default: bool,
    pub is_up: bool,
    pub tier: u32,
    pub job_factor: u32,
    pub max_time: Option<Span>,
    pub default_time: Option<Span>,
    pub over_time: Span,
    pub min_nodes: u32,
    pub max_nodes: Option<u32>,
    pub default_memory: Option<Memory>,
    pub max_memory: Option<Memory>,
    pub gives_whole_nodes: bool,
    pub picks_least_loaded: bool,
    /// An index into `Accounts::qos`.
    pub qos: Option<usize>,
    pub accounts: Access,
    pub qos_access: Access,
    pub billing: Amounts,
}

/// In MiB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Memory {
    PerCpu(u64),
    PerNode(u64),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Access {
    #[default]
    All,
    Only(Vec<String>),
    AllBut(Vec<String>),
}

/// Under `priority/basic` they are all zero, which leaves the order of submission.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    pub age: f64,
    pub association: f64,
    pub fair_share: f64,
    pub size: f64,
    pub partition: f64,
    pub qos: f64,
    pub tres: Amounts,
    pub max_age: Span,
    /// Zero is no decay.
    pub half_life: Span,
    pub period: Span,
    pub dampening: f64,
    pub algorithm: Algorithm,
    pub favors_small: bool,
    /// Of `PriorityFlags`, in capitals.
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    Classic,
    DepthOblivious,
    #[default]
    FairTree,
}

/// `SchedulerParameters`. A count that is not bounded is `usize::MAX`.
#[derive(Clone, Debug, PartialEq)]
pub struct Loops {
    pub batch_delay: Span,
    pub full_interval: Option<Span>,
    pub queue_depth: usize,
    pub partition_depth: usize,
    pub most_starts: usize,
    /// A job's end only asks for a pass, as a submission does.
    pub defers: bool,
    pub stops_at_limits: bool,
    /// Younger or lower jobs hold nothing back, in either loop.
    pub least_age_to_reserve: Span,
    pub least_priority_to_reserve: u32,
    pub backfill: Option<Backfill>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Backfill {
    pub interval: Span,
    pub window: Span,
    pub resolution: Span,
    /// How the look-ahead over running jobs grows; it doubles without this.
    pub window_step: Option<Span>,
    pub most_tests: usize,
    pub most_starts: usize,
    pub most_slots: usize,
    pub per_user: usize,
    pub per_partition: usize,
    pub per_association: usize,
    pub per_user_and_partition: usize,
    pub bookings_per_array: usize,
    pub bookings_per_partition: usize,
}

impl Weights {
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag || (own == "NO_NORMAL_ALL" && flag.starts_with("NO_NORMAL")))
    }
}

impl Access {
    pub fn admits<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> bool {
        let mut lists = |list: &[String]| names.any(|name| list.iter().any(|own| own.eq_ignore_ascii_case(name)));
        match self {
            Self::All => true,
            Self::Only(list) => lists(list),
            Self::AllBut(list) => !lists(list),
        }
    }
}

impl Config {
    /// The default one for an empty name.
    pub fn partition(&self, name: &str) -> Option<usize> {
        self.partitions.iter().rposition(|it| if name.is_empty() { it.is_default } else { it.name == name })
    }

    pub fn cpus(&self) -> u32 {
        self.nodes.iter().fold(0, |sum, node| sum.saturating_add(node.cpus))
    }
}

impl FromStr for Version {
    type Err = String;

    /// `22.05`, `22.05.8`, or what `sinfo --version` prints.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.trim_start_matches(|c: char| !c.is_ascii_digit()).split('.').map(str::parse);
        match (parts.next(), parts.next()) {
            (Some(Ok(year @ 14..)), Some(Ok(month @ 1..=12))) => Ok(Self(year, month)),
            _ => Err(format!("`{text}` is not a release of Slurm, such as 22.05; `sinfo --version` prints it")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:02}", self.0, self.1)
    }
}
