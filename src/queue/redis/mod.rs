//! Jobs in a Redis list or stream.

mod bindings;
mod broker;
mod celery;
mod link;
mod list;
mod stream;
mod worker;

use serde::{Deserialize, Serialize};

pub use self::broker::{Consumers, RedisBroker};
pub use self::celery::RedisWire;
pub use self::worker::RedisSource;
use crate::engine::model::Span;
use crate::plan::brokers::RedisKind;
use crate::sys::secret::SecretUrl;

pub const DEFAULT_URL: &str = "redis://127.0.0.1:6379/0";
pub const DEFAULT_FIELD: &str = "message";
/// That of epumgmt's own workers.
pub const OWN_GROUP: &str = "epumgmt";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub url: SecretUrl,
    /// The key of the list or stream. The run's other keys start with it.
    pub name: String,
    pub kind: RedisKind,
    pub group: Option<String>,
    pub field: String,
    /// For how long a silent worker of ours keeps its jobs.
    pub lease: Span,
}

impl Place {
    fn in_words(&self) -> String {
        format!("queue `{}` on {}", self.name, self.url)
    }

    fn own_key(&self, what: &str) -> String {
        format!("{}:epumgmt-{what}", self.name)
    }

    /// The set of our workers' names.
    fn workers_key(&self) -> String {
        self.own_key("workers")
    }

    /// It expires with the worker's lease.
    fn alive_key(&self, worker: &str) -> String {
        self.own_key(&format!("alive:{worker}"))
    }

    fn taken_key(&self, worker: &str) -> String {
        self.own_key(&format!("taken:{worker}"))
    }
}
