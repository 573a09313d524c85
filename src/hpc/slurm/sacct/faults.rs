//! Counts what could not be read as it should, and describes the first of each kind.

use std::collections::BTreeMap;

use crate::engine::model::wording::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Line,
    Record,
    Cell,
    CutCell,
    RoundedMemory,
    StrayStep,
    Repeat,
}

impl Fault {
    fn noun_and_outcome(self) -> (&'static str, &'static str) {
        match self {
            Self::Line => ("unreadable line", "skipped"),
            Self::Record => ("unreadable job", "skipped"),
            Self::Cell => ("unreadable cell", "taken as unknown"),
            Self::CutCell => ("row", "cut short by padded columns, which sacct -P avoids"),
            Self::RoundedMemory => ("memory request", "rounded by sacct's --units, which makes memory figures rough"),
            Self::Repeat => ("repeated job", "counted once"),
            Self::StrayStep => ("step", "skipped for want of a job's own row nearby"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Faults {
    kinds: BTreeMap<Fault, (u64, String)>,
    /// The first line and the number of the skipped rows that may have been jobs'.
    lost: Option<(u64, u64)>,
}

impl Faults {
    pub fn add(&mut self, fault: Fault, line: u64, cause: impl FnOnce() -> String) {
        self.kinds.entry(fault).or_insert_with(|| (0, format!("line {line}: {}", cause()))).0 += 1;
    }

    pub fn lose_job(&mut self, line: u64) {
        self.lost.get_or_insert((line, 0)).1 += 1;
    }

    pub fn damage(&self, origin: &str) -> Option<String> {
        let (line, count) = self.lost?;
        Some(format!("{origin} may lack jobs: {} could not be read, from line {line} on", counted(count, "row")))
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.kinds.contains_key(&fault)
    }

    pub fn sentences(&self, origin: &str) -> Vec<String> {
        let describe = |(fault, (count, first)): (&Fault, &(u64, String))| match (count, fault.noun_and_outcome()) {
            (1, (noun, outcome)) => format!("{origin}: 1 {noun} {outcome} ({first})"),
            (_, (noun, outcome)) => format!("{origin}: {count} {noun}s {outcome} (the first at {first})"),
        };
        self.kinds.iter().map(describe).collect()
    }
}
