//! The plan's `queue` section, for Slurm and Torque.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use serde::Deserialize;

use super::machines::SshPlan;
use super::{Flaw, first_flaw, is_blank};
use crate::engine::model::Span;
use crate::hpc::slurm::hostlist;

pub const DEFAULT_POLL: Span = Span::secs(5);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BatchPlan {
    /// Where the batch system's commands run, through SSH. Without it they run here.
    pub host: Option<String>,
    pub ssh: Option<SshPlan>,
    /// Set for the batch system's commands and for the nodes' daemons.
    pub env: BTreeMap<String, String>,
    /// Slurm's partition or Torque's queue.
    #[serde(alias = "partition", alias = "queue")]
    pub name: Option<String>,
    pub account: Option<String>,
    /// Further arguments for `sbatch` or `qsub`.
    pub flags: Vec<String>,
    /// Of each job, in real time.
    pub time_limit: Option<Span>,
    /// A folder on the nodes for the jobs' output, which is otherwise discarded.
    pub output: Option<String>,
    /// Lowers the site's own limit.
    pub max_array_size: Option<u32>,
    /// Real time, as are the next two.
    pub poll: Option<Span>,
    /// Of each command.
    pub timeout: Span,
    /// How long a job may be in neither the queue nor its logs.
    pub lost_after: Span,
    /// The nodes that count as the run's workers, or whose names its workers take: `c[1-4]`.
    pub nodes: Option<String>,
    /// A shell command that runs the daemon of the node `$1` in the foreground.
    pub daemon: Option<String>,
    pub torque_home: Option<String>,
    /// Of Torque's logs.
    pub zone: Option<String>,
}

impl Default for BatchPlan {
    fn default() -> Self {
        Self {
            host: None,
            ssh: None,
            env: BTreeMap::new(),
            name: None,
            account: None,
            flags: Vec::new(),
            time_limit: None,
            output: None,
            max_array_size: None,
            poll: None,
            timeout: Span::secs(60),
            lost_after: Span::secs(120),
            nodes: None,
            daemon: None,
            torque_home: None,
            zone: None,
        }
    }
}

/// `UTC-7` is seven hours behind UTC, as people mean it, and not ahead as POSIX has it.
pub fn parse_zone(text: &str) -> Result<TimeZone, &'static str> {
    let offset = text.to_uppercase().replace("UTC", "").replace("GMT", "");
    let padded = match offset.split_at_checked(1) {
        Some((sign, rest)) if rest.split(':').next().is_some_and(|hours| hours.len() == 1) => format!("{sign}0{rest}"),
        _ => offset,
    };
    let text = if padded.starts_with(['+', '-']) { &padded } else { text };
    let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
    zone.map_err(|_| "write a zone's name, such as America/Denver or UTC, or an offset, such as -07:00")
}

/// Whether `name` can be neither an option nor more than one word of a `qmgr` or `scontrol` command.
pub fn is_node_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl BatchPlan {
    /// The value that `flags` give last to an option with these spellings: `-p x`, `-px`, `--long x` or `--long=x`.
    pub fn last_flag(&self, spellings: &[&str]) -> Option<&str> {
        let value = |place: usize, spelling: &str| match self.flags[place].strip_prefix(spelling)? {
            "" => self.flags.get(place + 1).map(String::as_str),
            attached if spelling.starts_with("--") => attached.strip_prefix('='),
            attached => Some(attached),
        };
        (0..self.flags.len()).rev().find_map(|place| spellings.iter().find_map(|spelling| value(place, spelling)))
    }

    pub fn node_names(&self) -> Option<Vec<String>> {
        self.nodes.as_deref().map(hostlist::expand)
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        let is_variable =
            |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_node_list = |names: Vec<String>| !names.is_empty() && names.iter().all(|name| is_node_name(name));
        let bad_zone = self.zone.as_deref().and_then(|zone| parse_zone(zone).err());
        first_flaw([
            (is_blank(&self.host), "queue.host", "it is empty"),
            (is_blank(&self.name), "queue.name", "it is empty"),
            (is_blank(&self.account), "queue.account", "it is empty"),
            (is_blank(&self.output), "queue.output", "it is empty"),
            (is_blank(&self.daemon), "queue.daemon", "it is empty"),
            (is_blank(&self.torque_home), "queue.torque_home", "it is empty"),
            (self.host.is_none() && self.ssh.is_some(), "queue.ssh", "it needs queue.host"),
            (
                self.ssh.as_ref().is_some_and(|ssh| ssh.sudo || ssh.dir.is_some()),
                "queue.ssh",
                "`sudo` and `dir` are for pool.ssh",
            ),
            (!self.env.keys().all(is_variable), "queue.env", "a variable's name has letters, digits and `_`"),
            (self.flags.first().is_some_and(|flag| !flag.starts_with('-')), "queue.flags", "an option starts with `-`"),
            (self.time_limit.is_some_and(|limit| limit < Span::secs(1)), "queue.time_limit", "it must be at least 1s"),
            (self.max_array_size == Some(0), "queue.max_array_size", "it must be at least 1, which means no arrays"),
            (self.poll.is_some_and(|poll| poll < Span::millis(100)), "queue.poll", "it must be at least 100ms"),
            (self.timeout < Span::secs(1), "queue.timeout", "it must be at least 1s"),
            (!self.node_names().is_none_or(is_node_list), "queue.nodes", "write node names such as `c[1-4],gpu1`"),
            (bad_zone.is_some(), "queue.zone", bad_zone.unwrap_or_default()),
        ])
    }
}
