//! The keys of the `redis`, `sqs` and `command` queues.

use serde::{Deserialize, Serialize};

use super::{Flaw, first_flaw};
use crate::engine::model::Span;
use crate::sys::secret::SecretUrl;

/// The most that SQS takes.
const LONGEST_SQS_VISIBILITY: Span = Span::secs(12 * 3600);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RedisPlan {
    pub url: Option<SecretUrl>,
    pub name: Option<String>,
    pub kind: RedisKind,
    /// The consumer group that the workers read a stream as.
    pub group: Option<String>,
    /// The field of a stream's entry that holds the message.
    pub field: Option<String>,
    pub visibility_timeout: Option<Span>,
    /// Whether others' messages may be in it.
    pub shared: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RedisKind {
    #[default]
    List,
    Stream,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SqsPlan {
    /// Of another endpoint than AWS's, or of the queue itself.
    pub url: Option<SecretUrl>,
    pub name: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    pub visibility_timeout: Option<Span>,
    /// How often a job comes back before the queue's redrive policy moves it away.
    pub delivery_limit: Option<u32>,
    pub shared: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandPlan {
    /// Reads a line of JSON for each job, and enqueues it.
    pub command: Option<String>,
    /// These two are only passed on, to the command and the workers.
    pub url: Option<SecretUrl>,
    pub name: Option<String>,
    pub visibility_timeout: Option<Span>,
}

/// A URL that starts with a reference to a service is checked once that is filled in.
pub(super) fn has_scheme(url: &Option<SecretUrl>, scheme: &str) -> bool {
    let starts = [format!("{scheme}://"), format!("{scheme}s://"), "${".to_owned()];
    url.as_ref().is_none_or(|url| starts.iter().any(|start| url.expose().starts_with(start)))
}

impl RedisPlan {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let is_list = self.kind == RedisKind::List;
        first_flaw([
            (!has_scheme(&self.url, "redis"), "queue.url", "it must start with redis:// or rediss://"),
            (self.name.as_deref() == Some(""), "queue.name", "it is empty"),
            (is_list && self.group.is_some(), "queue.group", "only a queue with `kind: stream` has one"),
            (is_list && self.field.is_some(), "queue.field", "only a queue with `kind: stream` has one"),
        ])
    }
}

impl SqsPlan {
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let is_plain = |name: &str| {
            let stem = name.strip_suffix(".fifo").unwrap_or(name);
            (1..=80).contains(&name.len()) && stem.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let is_whole = |span: Span| span.0 % Span::secs(1).0 == 0 && span <= LONGEST_SQS_VISIBILITY;
        first_flaw([
            (!has_scheme(&self.url, "http"), "queue.url", "it must start with http:// or https://"),
            (
                self.name.as_deref().is_some_and(|name| !is_plain(name) && !name.contains("${")),
                "queue.name",
                "an SQS queue's name has 1 to 80 letters, digits, `-` and `_`; Celery writes `-` for a dot",
            ),
            (
                !self.visibility_timeout.is_none_or(is_whole),
                "queue.visibility_timeout",
                "SQS takes whole seconds, up to 12h",
            ),
        ])
    }
}
