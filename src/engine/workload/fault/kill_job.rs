//! A job's process is killed and its worker is spared, as when memory runs out.

use super::{Definition, Effect, Field, Mark, Tone};

pub const KILL_JOB: Definition = Definition {
    fields: &[Field::Count, Field::Victims],
    onset: Effect::EndJobs,
    sequel: None,
    mark: Mark { label: "Job kill", tone: Tone::Black, is_band: false },
    telling: "{workers} left without the process of a job",
};
