//! Joins the provisioner's events, the kills and the controller's log.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::Offset;

use super::cloudyvent::Extra;
use crate::engine::model::event::{EndCause, Event};
use crate::engine::model::{Time, WorkerId};
use crate::hpc::torque::clock::at_offset;

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Requested,
    Started,
    Ready,
    Killed,
    Terminated,
}

#[derive(Clone, Default)]
struct Life {
    /// The earliest time of each `Stage`.
    times: [Option<Time>; 5],
    host: Option<String>,
}

/// Events name a worker by the provisioner's id, by the cloud's, or by both.
#[derive(Default)]
pub(super) struct Pool {
    cloud_ids: BTreeMap<String, String>,
    changes: Vec<(String, Stage, Time, Option<String>)>,
    /// With whether the controller came up.
    controller: BTreeSet<(Time, bool)>,
}

impl Pool {
    pub fn add(&mut self, at: Time, stage: Stage, extra: Extra<'_>) -> Option<()> {
        let Extra { iaas_id, node_id, node_ids, public_ip, .. } = extra;
        self.cloud_ids.extend(node_id.clone().zip(iaas_id.clone()));
        let known = self.changes.len();
        let names = iaas_id.or(node_id).into_iter().chain(node_ids);
        self.changes.extend(names.map(|name| (name, stage, at, public_ip.clone())));
        (self.changes.len() > known).then_some(())
    }

    /// `EPU_CONTROLLER_START 2011-07-07 18:01:40.250000`, in UTC. A whole second has no fraction.
    pub fn add_controller_line(&mut self, line: &str) -> Option<()> {
        let (word, time) = line.split_once(char::is_whitespace)?;
        let is_up = match word {
            "EPU_CONTROLLER_START" => true,
            "EPU_CONTROLLER_TERMINATE" => false,
            _ => return None,
        };
        let time = Some(time.trim()).filter(|time| time.len() >= "2011-07-07 18:01:40".len())?;
        self.controller.insert((at_offset(time.parse().ok()?, Offset::UTC)?, is_up));
        Some(())
    }

    pub fn count(&self) -> usize {
        self.changes.len() + self.controller.len()
    }

    /// The original logs a start at the beginning of each replay, besides those that follow a kill.
    pub fn replay_starts(&self) -> Vec<Time> {
        let was_up = [true].into_iter().chain(self.controller.iter().map(|&(_, is_up)| is_up));
        self.controller
            .iter()
            .zip(was_up)
            .filter(|((_, is_up), was_up)| *is_up && *was_up)
            .map(|((at, _), _)| *at)
            .collect()
    }

    /// A killed worker ends where the original drew it: in a Torque run when the provisioner terminated it, and
    /// otherwise when the kill was logged.
    pub fn events(&self, is_torque: bool) -> Vec<(Time, Event)> {
        let mut lives: BTreeMap<&str, Life> = BTreeMap::new();
        for (name, stage, at, host) in &self.changes {
            let life = lives.entry(self.cloud_ids.get(name).unwrap_or(name)).or_default();
            let known = &mut life.times[*stage as usize];
            *known = Some(known.map_or(*at, |earlier| earlier.min(*at)));
            life.host = life.host.take().or(host.clone());
        }
        let mut events = Vec::new();
        for (name, Life { times: [requested, started, ready, killed, terminated], host }) in lives {
            let worker = || WorkerId::new(name);
            let cause = if killed.is_some() { EndCause::Killed } else { EndCause::ScaledIn };
            let ended = if is_torque { terminated.or(killed) } else { killed.or(terminated) };
            events.extend(requested.map(|at| (at, Event::WorkerRequested { worker: worker() })));
            events.extend(started.map(|at| (at, Event::WorkerStarted { worker: worker(), host })));
            events.extend(ready.map(|at| (at, Event::WorkerReady { worker: worker() })));
            events.extend(ended.map(|at| (at, Event::WorkerEnded { worker: worker(), cause })));
        }
        let change = |is_up| if is_up { Event::ControllerStarted } else { Event::ControllerKilled };
        events.extend(self.controller.iter().map(|&(at, is_up)| (at, change(is_up))));
        events
    }
}
