//! What others ask of the controller. Orders are files, so they outlive it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::OpenRun;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::Time;
use crate::proxy::rules::Rules;
use crate::store::{RunFolder, document};
use crate::sys::clock;
use crate::sys::exit::Exit;

pub const TARGET_FILE: &str = "target.json";
pub const CAPACITY_FILE: &str = "capacity.json";
/// The proxy reads it too.
pub const RULES_FILE: &str = "network.json";

#[derive(Serialize, Deserialize)]
struct Target {
    n: u32,
}

#[derive(Serialize, Deserialize)]
struct Capacity {
    withheld_until: Time,
}

pub fn target(folder: &RunFolder) -> Result<Option<u32>> {
    Ok(document::read::<Target>(&folder.file(TARGET_FILE))?.map(|target| target.n))
}

pub async fn set_target(open: &OpenRun, n: u32) -> Result<()> {
    let (policy, max_nodes) = (&open.run.plan.controller.policy, open.run.plan.pool.shared().max_nodes);
    if !matches!(policy, PolicyPlan::PreserveN(_)) {
        return Err(
            Exit::Input.because(format!("only the preserve-n policy has an n; this run's is {}", policy.name()))
        );
    }
    if n > max_nodes {
        return Err(Exit::Input.because(format!("{n} is above the plan's pool.max_nodes, {max_nodes}")));
    }
    document::write(&open.run.folder.file(TARGET_FILE), &Target { n })?;
    open.controller.deliver_orders().await
}

fn withheld_until(folder: &RunFolder) -> Result<Time> {
    Ok(document::read::<Capacity>(&folder.file(CAPACITY_FILE))?.map_or(Time::ZERO, |order| order.withheld_until))
}

pub fn capacity_is_withheld(folder: &RunFolder) -> Result<bool> {
    Ok(clock::now() < withheld_until(folder)?)
}

/// `until` is on the real clock.
pub async fn withhold_capacity(open: &OpenRun, until: Time) -> Result<()> {
    let folder = &open.run.folder;
    document::write(&folder.file(CAPACITY_FILE), &Capacity { withheld_until: until.max(withheld_until(folder)?) })?;
    open.controller.deliver_orders().await
}

pub fn network_rules(folder: &RunFolder) -> Result<Rules> {
    Rules::read(&folder.file(RULES_FILE))
}
