//! What the API says of a worker's pod.

use jiff::Timestamp;
use serde_json::Value;

use crate::engine::model::wording::{printable, shortened};
use crate::engine::model::{Span, Time, WorkerId};
use crate::plan::pool::kubernetes::workers_container;
use crate::sys::clock;
use crate::sys::secret::redact;

/// Reasons for which a container waits that no waiting will cure.
const HOPELESS: [&str; 4] = ["ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "CreateContainerConfigError"];

/// Times are the API's, in whole seconds.
#[derive(Clone, Debug)]
pub struct Pod {
    pub id: WorkerId,
    /// Grows with each change.
    pub version: u64,
    /// The worker's.
    pub container: String,
    pub host_name: String,
    pub node: Option<String>,
    pub created: Time,
    pub scheduled: Option<Time>,
    pub running_since: Option<Time>,
    pub is_ready: bool,
    pub has_run: bool,
    /// When it was told to go.
    pub deleted: Option<Time>,
    /// When the worker's container ended for good.
    pub ended: Option<Time>,
    pub has_succeeded: bool,
    /// How often the container has ended unasked, and how it last did.
    pub crashes: u64,
    pub last_crash: Option<Crash>,
    /// Why the cluster takes it away, if not to scale in.
    pub disruption: Option<String>,
    pub unschedulable: Option<String>,
    pub cannot_start: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Crash {
    pub at: Time,
    pub exit_code: i32,
    pub reason: String,
}

fn time(value: &Value) -> Option<Time> {
    Some(Time(value.as_str()?.parse::<Timestamp>().ok()?.as_microsecond()))
}

/// That of this type, if it has this status.
pub fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    let conditions = object["status"]["conditions"].as_array()?;
    conditions.iter().find(|condition| condition["type"] == kind && condition["status"] == status)
}

/// The reason and the message of a condition or a state.
pub fn explanation(state: &Value) -> String {
    let parts = ["reason", "message"].into_iter().filter_map(|key| state[key].as_str());
    printable(&shortened(&redact(&Vec::from_iter(parts).join(": ")), 400))
}

impl Pod {
    pub fn read(pod: &Value, container: Option<&str>) -> Option<Self> {
        let (meta, spec, status) = (&pod["metadata"], &pod["spec"], &pod["status"]);
        let container = &spec["containers"][workers_container(pod, container)?]["name"];
        let mut statuses = status["containerStatuses"].as_array().into_iter().flatten();
        let own = statuses.find(|own| own["name"] == *container).unwrap_or(&Value::Null);
        let (name, created, state) = (meta["name"].as_str()?, time(&meta["creationTimestamp"])?, &own["state"]);
        let grace = meta["deletionGracePeriodSeconds"].as_i64().unwrap_or(0);
        let deleted = time(&meta["deletionTimestamp"]).map(|deadline| deadline - Span(grace.saturating_mul(1_000_000)));
        let running_since = time(&state["running"]["startedAt"]);
        let is_over = status["phase"] == "Succeeded" || status["phase"] == "Failed";
        let has_ended = is_over || (deleted.is_some() && state["terminated"].is_object());
        let last_end =
            [state, &own["lastState"]].map(|state| &state["terminated"]).into_iter().find(|end| end.is_object());
        let is_down = last_end.is_some() && running_since.is_none() && !has_ended;
        let crash = |end: &Value| Crash {
            at: time(&end["finishedAt"]).unwrap_or_else(clock::now),
            exit_code: end["exitCode"].as_i64().unwrap_or_default() as i32,
            reason: explanation(end),
        };
        let is_evicted = status["phase"] == "Failed" && status["reason"].is_string();
        let node = spec["nodeName"].as_str().map(printable);
        let scheduled = condition(pod, "PodScheduled", "True").and_then(|since| time(&since["lastTransitionTime"]));
        let is_hopeless = HOPELESS.iter().any(|reason| state["waiting"]["reason"] == *reason);
        Some(Self {
            id: WorkerId::new(name),
            version: meta["resourceVersion"].as_str().and_then(|version| version.parse().ok()).unwrap_or(0),
            container: container.as_str()?.to_owned(),
            host_name: spec["hostname"].as_str().unwrap_or(name).to_owned(),
            scheduled: node.as_ref().map(|_| scheduled.unwrap_or(created)),
            node,
            created,
            running_since,
            is_ready: condition(pod, "Ready", "True").is_some(),
            has_run: running_since.is_some() || last_end.is_some_and(|end| end["startedAt"].is_string()),
            deleted,
            ended: has_ended.then(|| time(&state["terminated"]["finishedAt"]).unwrap_or_else(clock::now)),
            has_succeeded: status["phase"] == "Succeeded",
            crashes: own["restartCount"].as_u64().unwrap_or(0).saturating_add(is_down.into()),
            last_crash: last_end.map(crash),
            disruption: condition(pod, "DisruptionTarget", "True").or(is_evicted.then_some(status)).map(explanation),
            unschedulable: condition(pod, "PodScheduled", "False").map(explanation),
            cannot_start: is_hopeless.then(|| explanation(&state["waiting"])),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_beyond_reason_do_not_overflow() {
        let pod = include_str!("../../../tests/fuzz/seeds/pods/pod.json")
            .replace("Seconds\":30", &format!("Seconds\":{}", i64::MAX))
            .replace("Count\":2", &format!("Count\":{}", u64::MAX));
        let pod = Pod::read(&serde_json::from_str(&pod).unwrap(), None).unwrap();
        assert_eq!((pod.crashes, pod.deleted < Some(pod.created)), (u64::MAX, true));
    }
}
