//! A run as its broker knows it.

use std::rc::Rc;

use tokio::sync::Mutex;

use super::endpoint::{Endpoint, Link};
use super::publisher::Publisher;
use crate::engine::model::delivery::Delivery;
use crate::engine::model::{Speed, Time};
use crate::plan::queue::BrokerQueueKind;
use crate::queue::message::MessageFormat;
use crate::store::Recorder;

pub struct Settings {
    pub endpoint: Endpoint,
    pub kind: BrokerQueueKind,
    pub delivery: Delivery,
    pub format: MessageFormat,
    pub speed: Speed,
    /// Who launched the run, for others who find its queue in use.
    pub owner: String,
    /// From then on, another run may take the queue over.
    pub expires: Time,
}

/// What the broker's and the evidence's sides share. It connects to nothing until it is used.
pub struct Tenant {
    pub(super) settings: Settings,
    pub(super) recorder: Rc<Recorder>,
    /// For questions and declarations, one at a time: a refused one closes the channel.
    pub(super) desk: Mutex<Link>,
    pub(super) publisher: Publisher,
}

impl Tenant {
    pub fn new(settings: Settings, recorder: Rc<Recorder>) -> Self {
        let (desk, publisher) = (Mutex::new(Link::new(&settings.endpoint)), Publisher::new(&settings.endpoint));
        Self { settings, recorder, desk, publisher }
    }

    pub(super) fn id(&self) -> &str {
        &self.recorder.folder.manifest.id
    }

    /// Nothing may be made on the broker once teardown has begun, in any process.
    pub(super) fn has_ended(&self) -> bool {
        self.recorder.folder.has_ended()
    }
}
