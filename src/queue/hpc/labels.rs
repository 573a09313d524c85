//! What a run writes on its jobs and nodes, so that any of its processes can tell them from everyone else's.

use std::fmt;

use crate::engine::model::{JobId, Span, Time, WorkerId};

/// The name of a job array. The member with index `i` is the workload's job `first + i`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayName {
    pub run: String,
    pub replay: u32,
    pub first: JobId,
}

impl ArrayName {
    pub fn prefix(run: &str) -> String {
        format!("epu.{run}.")
    }

    /// Torque adds `-INDEX` to the names of members.
    pub fn parse(text: &str) -> Option<Self> {
        let (run, rest) = text.strip_prefix("epu.")?.split_once('.')?;
        let (replay, first) = rest.split('-').next()?.split_once('.')?;
        Some(Self { run: run.to_owned(), replay: replay.parse().ok()?, first: JobId(first.parse().ok()?) })
    }
}

impl fmt::Display for ArrayName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}.{}", Self::prefix(&self.run), self.replay, self.first)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Serving,
    Draining,
    Left,
}

/// Says which worker a node is. It is the node's comment in Slurm, and its note in Torque.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub run: String,
    pub worker: WorkerId,
    /// When the worker began to join, to the second.
    pub since: Time,
    pub stage: Stage,
    /// The run made the node, and so deletes it.
    pub made: bool,
}

impl Tag {
    /// Torque may add a node's errors to its note.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split(' ').next()?.strip_prefix("epumgmt:")?.splitn(5, ':');
        let (run, since, stage, origin) = (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
        Some(Self {
            run: run.to_owned(),
            since: Time::ZERO + Span::secs(since.parse::<u32>().ok()?.into()),
            stage: stage.parse().ok()?,
            made: origin == "made",
            worker: WorkerId::new(parts.next()?),
        })
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stage = self.stage;
        let origin = if self.made { "made" } else { "declared" };
        write!(out, "epumgmt:{}:{}:{stage}:{origin}:{}", self.run, self.since.seconds().floor(), self.worker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_read_back_with_what_torque_adds() {
        let name = ArrayName { run: "a1b2".into(), replay: 2, first: JobId(5_000_000_000) };
        assert_eq!(ArrayName::parse(&format!("{name}-17")), Some(name));
        let (worker, since) = (WorkerId::new("h:22"), Time::from_seconds(1_798_211_621.0));
        let tag = Tag { run: "a1b2".into(), worker, since, stage: Stage::Draining, made: true };
        assert_eq!(Tag::parse(&format!("{tag} - ERROR: disk full")), Some(tag));
        for text in ["", "epu", "epu.a.1", "epu.a.1.x", "epumgmt:a:1:asleep:made:w1"] {
            assert_eq!((ArrayName::parse(text), Tag::parse(text)), (None, None), "{text}");
        }
    }
}
