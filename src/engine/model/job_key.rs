//! The id that a job bears in the user's own system. It marks the job as ours, and says whose it is.

use std::fmt;

use super::JobId;

const PREFIX: &str = "epumgmt-";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JobKey<'a> {
    /// The run's id.
    pub run: &'a str,
    pub replay: u32,
    pub job: JobId,
}

impl<'a> JobKey<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (run, rest) = text.strip_prefix(PREFIX)?.split_once('-')?;
        let (replay, job) = rest.split_once('-')?;
        Some(Self { run, replay: replay.parse().ok()?, job: JobId(job.parse().ok()?) })
    }

    /// How every key of this run begins.
    pub fn prefix(run: &str) -> String {
        format!("{PREFIX}{run}-")
    }
}

impl fmt::Display for JobKey<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{PREFIX}{}-{}-{}", self.run, self.replay, self.job)
    }
}
