//! An event as Celery sends it.

use serde::Deserialize;

use crate::engine::model::patterns::JobNews;

#[derive(Debug, Deserialize)]
pub struct CeleryEvent {
    #[serde(rename = "type")]
    pub kind: String,
    /// The worker's node name.
    pub hostname: String,
    /// Of its main process.
    pub pid: u32,
    /// Seconds since 1970, on its clock.
    pub timestamp: f64,
    pub uuid: Option<String>,
    runtime: Option<f64>,
    exception: Option<String>,
    traceback: Option<String>,
    #[serde(default)]
    requeue: bool,
    /// The tasks that it runs now, and that it has ever started.
    pub active: Option<u64>,
    pub processed: Option<u64>,
}

impl CeleryEvent {
    /// Tasks' events come in lists, and workers' singly. What is neither is left out.
    pub fn all_in(body: &[u8]) -> Vec<Self> {
        match body.trim_ascii_start().first() {
            Some(b'[') => serde_json::from_slice(body).unwrap_or_default(),
            _ => serde_json::from_slice(body).into_iter().collect(),
        }
    }

    pub fn news(self) -> Option<JobNews> {
        let failed = |cause: &str| JobNews::Failed { cause: Some(cause.to_owned()) };
        Some(match self.kind.as_str() {
            "task-received" => JobNews::Received,
            "task-started" => JobNews::Started,
            "task-succeeded" => JobNews::completed(self.runtime),
            "task-retried" => JobNews::Retried { cause: self.exception },
            "task-failed" if self.exception.as_ref().is_some_and(|cause| cause.starts_with("NotRegistered(")) => {
                JobNews::Unknown
            }
            // The pool wraps its own errors, such as the death of a task's process, in a type that says nothing.
            "task-failed"
                if self.exception.as_ref().is_some_and(|cause| cause.starts_with("ExceptionWithTraceback(")) =>
            {
                let last_line =
                    self.traceback.as_deref().and_then(|text| text.lines().rfind(|line| line.contains(": ")));
                JobNews::Failed { cause: last_line.map(str::to_owned).or(self.exception) }
            }
            "task-failed" => JobNews::Failed { cause: self.exception },
            "task-rejected" if self.requeue => JobNews::Returned,
            "task-rejected" => failed("its worker rejected it"),
            "task-revoked" => failed("it was revoked"),
            _ => return None,
        })
    }
}
