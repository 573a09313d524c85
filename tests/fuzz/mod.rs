//! The parsers as targets for libFuzzer. `scripts/fuzz` builds this, and runs it in a scratch folder.
//!
//! No target runs a program, opens a connection, or reads a file that its input names outside that folder.

// Outside a fuzzing build nothing calls the targets; they are compiled so that they do not rot.
#![cfg_attr(not(fuzzing), allow(dead_code))]

mod batch_systems;
#[allow(unsafe_code)]
mod driver;
mod encodings;
mod live;
mod messages;
#[allow(unsafe_code)]
mod mutator;
mod plans;
mod recordings;
mod stored;
mod values;

use std::path::PathBuf;

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::sys::textfile::dates::{Dates, Order};

/// Ends one of several files in an input.
const FORM_FEED: char = '\x0c';

/// Fails if it refuses the input, and panics at a fault.
type Target = fn(Input<'_>) -> Result<()>;

const TARGETS: [(&str, Target); 22] = [
    ("workload", values::workload),
    ("values", values::values),
    ("plan", plans::plan),
    ("manifest", plans::manifest),
    ("cluster", plans::cluster_or_experiment),
    ("swf", recordings::trace),
    ("csv", recordings::trace),
    ("curve", recordings::curve),
    ("histogram", recordings::histogram),
    ("sacct", batch_systems::sacct),
    ("sacct-json", batch_systems::sacct),
    ("slurm-status", batch_systems::slurm_status),
    ("slurm-conf", batch_systems::slurm_conf),
    ("torque", batch_systems::torque),
    ("legacy", recordings::legacy),
    ("messages", messages::messages),
    ("replies", batch_systems::replies),
    ("pods", live::pods),
    ("transcript", live::transcript),
    ("stored", stored::run),
    ("flags", values::flags),
    ("encodings", encodings::encodings),
];

#[derive(Clone, Copy)]
struct Input<'a>(&'a [u8]);

impl Input<'_> {
    fn text(self) -> String {
        String::from_utf8_lossy(self.0).into()
    }

    /// The text without its lines of `--set VALUE`, and those values.
    fn text_and_settings(self) -> (String, Vec<String>) {
        let (mut text, mut settings) = (String::new(), Vec::new());
        for line in self.text().split_inclusive('\n') {
            match line.strip_prefix("--set ") {
                Some(setting) => settings.push(setting.trim_end().to_owned()),
                None => text += line,
            }
        }
        (text, settings)
    }

    fn file(self) -> PathBuf {
        write("input", self.0)
    }

    /// Stands for a flag. The length decides, so that an input stays a file that the command can be given.
    fn choose<T, const N: usize>(self, choices: [T; N]) -> T {
        choices.into_iter().nth(self.0.len() % N).unwrap()
    }

    /// One whose clocks change.
    fn zone(self) -> TimeZone {
        TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
    }

    fn dates(self) -> Dates {
        Dates::new(self.zone(), self.choose([None, Some(Order::DayFirst), None]))
    }
}

/// Into the scratch folder.
fn write(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = std::path::absolute(name).unwrap();
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

/// For several readers of one input.
fn any_accepts(results: impl IntoIterator<Item = Result<()>>) -> Result<()> {
    results.into_iter().reduce(Result::or).unwrap_or(Ok(()))
}
