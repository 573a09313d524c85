//! Job ids and states, as every Slurm command prints them.

use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use crate::engine::model::event::Outcome;

/// `7`, the array task `7_3`, the waiting tasks `7_[1-4,9%2]`, or the heterogeneous component `8+1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct JobRef(Box<str>);

impl JobRef {
    pub fn parse(text: &str) -> Option<Self> {
        Self::is_valid(text).then(|| Self(text.into()))
    }

    pub fn is_valid(text: &str) -> bool {
        let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        if digits(text) {
            return true;
        }
        match text.split_once(['_', '+']) {
            None => false,
            // Slurm cuts a long list of tasks short, with or without dots and the closing bracket.
            Some((number, rest)) => match rest.strip_prefix('[') {
                Some(list) => digits(number) && list.bytes().all(|byte| b"0123456789,-:%.+]".contains(&byte)),
                None => digits(number) && digits(rest),
            },
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The id that `sbatch` printed: `7` for `7_3`.
    pub fn base(&self) -> &str {
        self.0.split(['_', '+']).next().unwrap_or_default()
    }

    /// An id for each of the waiting tasks that this one lists.
    pub(super) fn listed_tasks(&self) -> impl Iterator<Item = Self> + '_ {
        self.indexes().map(|index| Self(format!("{}_{index}", self.base()).into()))
    }

    /// The array indexes that this id stands for; none for a job outside an array.
    pub fn indexes(&self) -> impl Iterator<Item = u32> + '_ {
        self.ranges().flat_map(|(first, last, step)| (first..=last).step_by(step as usize))
    }

    /// How many jobs this id stands for.
    pub fn tasks(&self) -> u64 {
        if !self.0.bytes().any(|byte| byte == b'[') {
            return 1;
        }
        self.ranges().map(|(first, last, step)| u64::from((last - first) / step) + 1).sum::<u64>().max(1)
    }

    fn ranges(&self) -> impl Iterator<Item = (u32, u32, u32)> + '_ {
        let list = self.0.split_once('_').map_or("", |(_, list)| list.trim_start_matches('['));
        list.split(['%', ']']).next().unwrap_or_default().split(',').filter_map(|range| {
            let (range, step) = range.split_once(':').unwrap_or((range, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last, step) = (first.parse().ok()?, last.parse().ok()?, step.parse().ok()?);
            (first <= last && step > 0).then_some((first, last, step))
        })
    }
}

impl fmt::Display for JobRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Configuring,
    Running,
    Suspended,
    Completing,
    Completed,
    Failed,
    Cancelled,
    Timeout,
    NodeFail,
    Preempted,
    Requeued,
    Resizing,
    OutOfMemory,
    BootFail,
    Deadline,
    /// Any other state, in Slurm's own word.
    Other(Box<str>),
}

/// That of `squeue --long`.
const NARROWEST_COLUMN: usize = 8;
const STATES: [(State, &str, &str); 16] = [
    (State::Completed, "COMPLETED", "CD"),
    (State::Pending, "PENDING", "PD"),
    (State::Running, "RUNNING", "R"),
    (State::Failed, "FAILED", "F"),
    (State::Cancelled, "CANCELLED", "CA"),
    (State::Timeout, "TIMEOUT", "TO"),
    (State::Configuring, "CONFIGURING", "CF"),
    (State::Suspended, "SUSPENDED", "S"),
    (State::Completing, "COMPLETING", "CG"),
    (State::NodeFail, "NODE_FAIL", "NF"),
    (State::Preempted, "PREEMPTED", "PR"),
    (State::Requeued, "REQUEUED", "RQ"),
    (State::Resizing, "RESIZING", "RS"),
    (State::OutOfMemory, "OUT_OF_MEMORY", "OOM"),
    (State::BootFail, "BOOT_FAIL", "BF"),
    (State::Deadline, "DEADLINE", "DL"),
];

impl State {
    /// Reads long and short names in any case, `CANCELLED by 1001`, and a name that a column cut short: `COMPLETI`.
    pub fn parse(text: &str) -> Self {
        if let Some((state, ..)) = STATES.iter().find(|(_, long, _)| *long == text) {
            return state.clone();
        }
        let word = text.split([' ', '+']).next().unwrap_or_default();
        let begins = |name: &str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let is_named = |name: &str| begins(name) && word.len() >= name.len().min(NARROWEST_COLUMN);
        let known = STATES.iter().find(|(_, long, short)| is_named(long) || is_named(short));
        known.map_or_else(|| Self::Other(text.to_uppercase().into()), |(state, ..)| state.clone())
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        STATES.iter().map(|(_, long, _)| *long)
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Other(word) => word,
            known => STATES.iter().find(|(state, ..)| state == known).map_or("", |(_, long, _)| long),
        }
    }

    /// Whether the attempt is known to be over. The job may still run again, as a new attempt.
    pub fn has_ended(&self) -> bool {
        use State::{Completing, Configuring, Other, Pending, Running, Suspended};
        !matches!(self, Pending | Configuring | Running | Suspended | Completing | Other(_))
    }

    /// How an attempt in this state ended.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Completed => Outcome::Completed,
            Self::Failed | Self::OutOfMemory | Self::BootFail => Outcome::Failed,
            Self::Cancelled | Self::NodeFail | Self::Requeued => Outcome::Killed,
            Self::Timeout | Self::Deadline => Outcome::Timeout,
            Self::Preempted => Outcome::Evicted,
            _ => Outcome::Unknown,
        }
    }

    /// Why the job has failed, if its last attempt is in this state.
    pub fn failure(&self, exit_code: Option<i32>) -> Option<String> {
        let has_failed = *self != Self::Requeued && !matches!(self.outcome(), Outcome::Completed | Outcome::Unknown);
        has_failed.then(|| match exit_code {
            Some(code @ 1..) => format!("{self}, exit code {code}"),
            _ => self.to_string(),
        })
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.as_str())
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl FromStr for JobRef {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| format!("`{text}` is not a job id such as 7, 7_3 or 8+1"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_id_stands_for_its_array_tasks() {
        let cases: [(&str, &[u32]); 6] = [
            ("7", &[]),
            ("8+1", &[]),
            ("7_3", &[3]),
            ("7_[1-4,9%2]", &[1, 2, 3, 4, 9]),
            ("7_[0-8:4]", &[0, 4, 8]),
            ("7_[1,3,5...]", &[1, 3]),
        ];
        for (text, indexes) in cases {
            let id = JobRef::parse(text).unwrap();
            assert_eq!(id.indexes().collect::<Vec<_>>(), indexes, "{text}");
            assert_eq!(id.tasks(), indexes.len().max(1) as u64, "{text}");
            assert_eq!(id.base(), &text[..1]);
        }
    }

    #[test]
    fn other_text_is_no_id() {
        for text in ["", "JobID", "-1", "7_", "7_x", "7.batch", "7_[1];ls"] {
            assert_eq!(JobRef::parse(text), None, "{text}");
        }
    }

    #[test]
    fn states_read_in_every_spelling_and_unknown_ones_are_kept() {
        for text in ["CANCELLED by 1001", "CANCELLED+", "CANCELLE", "cancelled", "CA"] {
            assert_eq!(State::parse(text), State::Cancelled, "{text}");
        }
        assert_eq!(["COMPLETI", "OUT_OF_ME+"].map(State::parse), [State::Completing, State::OutOfMemory]);
        assert_eq!(State::parse("COMPLET").as_str(), "COMPLET");
        assert_eq!(State::parse("EXPEDITING").as_str(), "EXPEDITING");
        assert!(!State::parse("EXPEDITING").has_ended());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn an_id_counts_the_tasks_that_it_lists(text in r"7_\[([0-9]{1,2}(-[0-9]{1,2}(:[0-3])?)?,){0,3}(%2)?\]?") {
            let id = JobRef::parse(&text).unwrap();
            prop_assert_eq!(id.tasks(), id.indexes().count().max(1) as u64);
        }
    }
}
