//! What passes between SQS and the rest, in words that need no SDK.

use serde::{Deserialize, Serialize};

use crate::engine::model::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Place {
    pub name: String,
    /// Without one, AWS's own or that of the environment.
    pub endpoint: Option<String>,
    /// The account that the queue is in, where that may not be the caller's.
    pub account: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    /// Of a queue that the run makes.
    pub visibility_timeout: Span,
}

impl Place {
    /// Takes what `url` says, which is that of an endpoint or of a queue: `https://HOST/ACCOUNT/NAME`.
    pub fn at(mut self, url: &str) -> Self {
        let mut parts = url.trim_end_matches('/').splitn(5, '/');
        let endpoint = Vec::from_iter(parts.by_ref().take(3)).join("/");
        if let (Some(account), Some(name)) = (parts.next(), parts.next()) {
            (self.account, self.name) = (Some(account.to_owned()), name.to_owned());
        }
        let region = endpoint.split_once("://sqs.").and_then(|(_, rest)| rest.split_once(".amazonaws."));
        self.region = self.region.or(region.map(|(region, _)| region.to_owned()));
        Self { endpoint: Some(endpoint), ..self }
    }
}

/// The attribute that marks a message as ours. It holds the job's key.
// Only the client of the `sqs` feature uses all of it.
#[cfg_attr(not(feature = "sqs"), allow(dead_code))]
pub(super) const MARK: &str = "epumgmt";

// Only the client of the `sqs` feature uses all of it.
#[cfg_attr(not(feature = "sqs"), allow(dead_code))]
pub(super) struct Message {
    pub body: String,
    pub mark: Option<String>,
    /// Of one that was received.
    pub receipt: String,
}

pub(super) struct Counts {
    /// Visible or delayed.
    pub waiting: u64,
    pub hidden: u64,
    pub visibility_timeout: Span,
}
