//! The plan's `job` section: what a job is to its worker, and how it fails.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::template::{self, Template};
use super::{Flaw, first_flaw, is_blank};
use crate::engine::model::Span;

const MOST_RETRIES: u8 = 100;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with keys such as `task:` or `command:`")]
pub struct JobPlan {
    /// A shell command that epumgmt's own worker runs for each job, instead of sleeping.
    pub command: Option<String>,
    /// The name under which the user's workers know the job.
    pub task: Option<String>,
    pub args: Vec<Value>,
    pub kwargs: Map<String, Value>,
    /// The whole message, as text or as the JSON value that it is.
    message: Option<Value>,
    pub retries: Option<u8>,
    pub retry_delay: Option<Span>,
    pub failure_rate: f64,
}

impl JobPlan {
    pub fn message(&self) -> Option<Template> {
        self.message.as_ref().map(Template::of)
    }

    /// Whether it describes a job for a worker of the user's.
    pub fn is_for_users(&self) -> bool {
        self.task.is_some() || self.message.is_some()
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        let (args, kwargs) = (Value::from(self.args.clone()), Value::from(self.kwargs.clone()));
        let texts = [("job.args", Some(&args)), ("job.kwargs", Some(&kwargs)), ("job.message", self.message.as_ref())];
        first_flaw([
            (is_blank(&self.command), "job.command", "it is empty"),
            (is_blank(&self.task), "job.task", "it is empty"),
            (
                self.command.is_some() && self.is_for_users(),
                "job.command",
                "this is for epumgmt's own worker, and `task` and `message` are for yours; keep one",
            ),
            (self.retries > Some(MOST_RETRIES), "job.retries", &format!("the limit is {MOST_RETRIES}")),
            (!(0.0..=1.0).contains(&self.failure_rate), "job.failure_rate", "it is a share of attempts, from 0 to 1"),
        ])
        .or_else(|| {
            texts
                .into_iter()
                .find_map(|(path, value)| Some((path.to_owned(), template::flaw(value?, path == "job.message")?)))
        })
    }
}
