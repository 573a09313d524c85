//! The `command` policy's keys, and the JSON that its program reads and writes. `scaler` runs the program.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Decision, Flaw, Situation, require, require_length};
use crate::engine::model::format::Format;
use crate::engine::model::scaling::Restraint;
use crate::engine::model::{Span, Time, WorkerId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandPlan {
    pub min: u32,
    pub max: u32,
    /// For `sh -c`.
    pub command: String,
    /// One process answers line after line, instead of one process for each question.
    pub keep_running: bool,
    /// How often it is asked, if not at every tick.
    pub period: Option<Span>,
    /// Real time.
    pub timeout: Span,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object such as {\"size\": 3}")]
pub struct Answer {
    format: Option<u32>,
    size: Option<u32>,
    launch: Option<u32>,
    remove: Option<Vec<WorkerId>>,
    /// Handed back with the next question.
    #[serde(default)]
    pub state: Value,
    /// A promise to answer the same for this long, unless jobs or workers change.
    pub quiet_s: Option<Span>,
}

impl Default for CommandPlan {
    fn default() -> Self {
        Self {
            min: 0,
            max: u32::MAX,
            command: String::new(),
            keep_running: false,
            period: None,
            timeout: Span::secs(5),
        }
    }
}

impl CommandPlan {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        require(!self.command.trim().is_empty(), "command", "name the program, as in `command: ./scaler.py`")
            .or(require_length("timeout", self.timeout))
            .or(self.period.and_then(|period| require_length("period", period)))
    }

    /// Present if `answer` asks for a size outside `min` and `max`.
    pub fn restraint(&self, answer: &Answer, situation: &Situation<'_>) -> Option<Restraint> {
        let removed = answer.remove.as_ref().map_or(0, Vec::len) as u32;
        let changed = situation.size().saturating_add(answer.launch.unwrap_or(0)).saturating_sub(removed);
        Restraint::of_bounds(answer.size.unwrap_or(changed), self.min, self.max)
    }

    /// The decision that `answer` stands for, within `min` and `max`.
    pub fn decision(&self, answer: &Answer, situation: &Situation<'_>) -> Result<Decision, String> {
        if answer.format.is_some_and(|format| format != Format::Scaler.newest()) {
            return Err(format!("the only format is {}", Format::Scaler.newest()));
        }
        match (answer.size, answer.launch, &answer.remove) {
            (Some(size), None, None) => return Ok(Decision::Size(size.clamp(self.min, self.max))),
            (Some(_), ..) => return Err("`size` cannot be combined with `launch` or `remove`".into()),
            (None, None, None) => return Err("it needs `size`, or `launch` and `remove`".into()),
            (None, ..) => {}
        }
        let named: BTreeSet<&WorkerId> = answer.remove.iter().flatten().collect();
        let known = situation.workers.iter().map(|worker| worker.id).filter(|id| named.contains(id));
        let mut remove: Vec<WorkerId> = known.cloned().collect();
        if remove.len() < named.len() {
            return Err("`remove` names a worker that is not in `workers`".into());
        }
        let (size, launch) = (situation.size(), answer.launch.unwrap_or(0));
        remove.truncate(size.saturating_add(launch).saturating_sub(self.min) as usize);
        let kept = size - remove.len() as u32;
        let launch = kept.saturating_add(launch).clamp(self.min, self.max).saturating_sub(kept);
        Ok(Decision::Change { launch, remove })
    }
}

/// One line of JSON.
pub fn question(situation: &Situation<'_>, state: &Value) -> String {
    let age = |since: Time| (situation.now - since).seconds();
    let workers = situation.workers.iter().map(|worker| {
        json!({
            "id": worker.id,
            "busy": worker.busy,
            "ready": worker.ready_since.is_some(),
            "idle_s": (worker.idle_since < Time::NEVER).then(|| age(worker.idle_since)),
        })
    });
    let question = json!({
        "format": Format::Scaler.newest(),
        "time_s": age(situation.started),
        "waiting": situation.waiting,
        "running": situation.running,
        "slots": situation.slots,
        "workers": workers.collect::<Vec<_>>(),
        "state": state,
    });
    format!("{question}\n")
}
