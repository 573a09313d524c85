//! Counts what could not be read as it should, and describes the first of each kind.

use std::collections::BTreeMap;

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
pub struct Faults(BTreeMap<Fault, (u64, String)>);

impl Faults {
    pub fn add(&mut self, fault: Fault, line: u64, cause: impl FnOnce() -> String) {
        self.0.entry(fault).or_insert_with(|| (0, format!("line {line}: {}", cause()))).0 += 1;
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.0.contains_key(&fault)
    }

    pub fn sentences(&self, origin: &str) -> Vec<String> {
        let describe = |(fault, (count, first)): (&Fault, &(u64, String))| match (count, fault.noun_and_outcome()) {
            (1, (noun, outcome)) => format!("{origin}: 1 {noun} {outcome} ({first})"),
            (_, (noun, outcome)) => format!("{origin}: {count} {noun}s {outcome} (the first at {first})"),
        };
        self.0.iter().map(describe).collect()
    }
}
