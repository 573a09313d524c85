//! What EC2 lists, and the tags that a run puts on it, without the SDK's types.

use std::collections::BTreeMap;

use crate::engine::model::Time;
use crate::plan::pool::ec2::Address;

pub const RUN_TAG: &str = "epumgmt:run";
pub const RUN_ID_TAG: &str = "epumgmt:run-id";
pub const OWNER_TAG: &str = "epumgmt:owner";
/// Absent from workers.
pub const SERVICE_TAG: &str = "epumgmt:service";
/// The client token of the request.
pub const LAUNCH_TAG: &str = "epumgmt:launch";
/// Microseconds on the launcher's clock. EC2's own launch time has only whole seconds, and is on another clock.
pub const REQUESTED_TAG: &str = "epumgmt:requested";

pub type Tags = BTreeMap<String, String>;

/// An instance or a volume.
#[derive(Clone, Debug, Default)]
pub struct Resource {
    pub id: String,
    pub state: String,
    pub tags: Tags,
    pub public_ip: Option<String>,
    pub private_ip: Option<String>,
    /// Why it last changed its state, such as `Server.SpotInstanceTermination: …`.
    pub reason: Option<String>,
}

impl Resource {
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.tags.get(key).map(String::as_str)
    }

    pub fn requested(&self) -> Time {
        Time(self.tag(REQUESTED_TAG).and_then(|micros| micros.parse().ok()).unwrap_or_default())
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.state.as_str(), "terminated" | "deleting" | "deleted")
    }

    pub fn is_going(&self) -> bool {
        self.is_gone() || self.state == "shutting-down"
    }

    /// Why EC2 ended it, if neither a request nor the instance itself did.
    pub fn mishap(&self) -> Option<&str> {
        self.reason.as_deref().filter(|reason| self.is_going() && !reason.contains("InitiatedShutdown"))
    }

    /// Only once it runs, as a public address comes later than the private one.
    pub fn address(&self, choice: Address) -> Option<&str> {
        let public = self.public_ip.as_deref().filter(|_| choice == Address::Auto);
        public.or(self.private_ip.as_deref()).filter(|_| self.state == "running")
    }
}
