//! The plan's `controller` section.

use serde::Deserialize;

use super::machines::SshPlan;
use crate::engine::control::controller::ScaleIn;
use crate::engine::control::policy::PolicyPlan;
use crate::engine::model::Span;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with keys such as `interval:` and `policy:`")]
pub struct ControllerPlan {
    pub interval: Span,
    /// The outage after KILL_CONTROLLER.
    pub restart_after: Span,
    pub policy: PolicyPlan,
    pub scale_in: Option<ScaleIn>,
    /// Real time between a worker's heartbeats.
    pub heartbeat: Span,
    /// Real time of silence after which a worker is replaced.
    pub missing_after: Span,
    /// Shell commands that kill and restart an outside scaler.
    pub kill: Option<String>,
    pub restart: Option<String>,
    /// The service on whose machine the controller runs, instead of beside the driver.
    pub service: Option<String>,
    /// How that machine reaches the workers, instead of `pool.ssh`.
    pub ssh: Option<SshPlan>,
}

impl Default for ControllerPlan {
    fn default() -> Self {
        Self {
            interval: Span::secs(1),
            restart_after: Span::secs(5),
            policy: PolicyPlan::default(),
            scale_in: None,
            heartbeat: Span::secs(1),
            missing_after: Span::secs(120),
            kill: None,
            restart: None,
            service: None,
            ssh: None,
        }
    }
}
