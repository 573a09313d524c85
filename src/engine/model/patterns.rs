//! Regular expressions over a worker's output, which say what each line means.

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::Span;
use super::event::Outcome;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Regex::new(&text).map(Self).map_err(|error| format!("this is no regular expression: {error}"))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    fn names_a_job(&self) -> bool {
        self.0.capture_names().any(|name| name == Some("job"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "patterns such as `started:` and `completed:`")]
pub struct Patterns {
    pub ready: Option<Pattern>,
    /// The worker has taken the job, and may start it much later.
    pub received: Option<Pattern>,
    pub started: Option<Pattern>,
    /// May capture the job's length as `seconds`.
    pub completed: Option<Pattern>,
    /// An attempt has failed, and another will follow. This and the next two may capture a `cause`.
    pub retried: Option<Pattern>,
    pub failed: Option<Pattern>,
    /// The worker does not know the job's task.
    pub unknown: Option<Pattern>,
    /// The worker has put its unfinished jobs back. It may yet say that they failed, as it breaks them off.
    pub returning: Option<Pattern>,
}

/// What a worker says of a job, in its output or in its framework's events.
#[derive(Clone, Debug, PartialEq)]
pub enum JobNews {
    Received,
    Started,
    Completed {
        length: Option<Span>,
    },
    Retried {
        cause: Option<String>,
    },
    Failed {
        cause: Option<String>,
    },
    /// The worker has put it back.
    Returned,
    /// The worker does not know its task.
    Unknown,
}

impl Patterns {
    /// Those that tell of jobs, the more telling first: a loose `started` may match the others' lines too.
    fn of_jobs(&self) -> impl Iterator<Item = (&'static str, &Pattern)> {
        let Self { ready: _, returning: _, received, started, completed, retried, failed, unknown } = self;
        let all = [
            ("unknown", unknown),
            ("retried", retried),
            ("failed", failed),
            ("completed", completed),
            ("started", started),
            ("received", received),
        ];
        all.into_iter().filter_map(|(name, pattern)| Some((name, pattern.as_ref()?)))
    }

    pub fn tell_of_jobs(&self) -> bool {
        self.of_jobs().next().is_some()
    }

    /// The key of a pattern that could not say which job it means.
    pub fn without_job(&self) -> Option<&'static str> {
        self.of_jobs().find(|(_, pattern)| !pattern.names_a_job()).map(|(name, _)| name)
    }

    /// These, and where one is missing, that of `defaults`.
    pub fn or(self, defaults: Self) -> Self {
        Self {
            ready: self.ready.or(defaults.ready),
            received: self.received.or(defaults.received),
            started: self.started.or(defaults.started),
            completed: self.completed.or(defaults.completed),
            retried: self.retried.or(defaults.retried),
            failed: self.failed.or(defaults.failed),
            unknown: self.unknown.or(defaults.unknown),
            returning: self.returning.or(defaults.returning),
        }
    }

    pub fn says_ready(&self, line: &str) -> bool {
        self.ready.as_ref().is_some_and(|pattern| pattern.0.is_match(line))
    }

    pub fn says_returning(&self, line: &str) -> bool {
        self.returning.as_ref().is_some_and(|pattern| pattern.0.is_match(line))
    }

    /// The job's id as the line has it, and what became of the job.
    pub fn read<'a>(&self, line: &'a str) -> Option<(&'a str, JobNews)> {
        let (name, found) = self.of_jobs().find_map(|(name, pattern)| Some((name, pattern.0.captures(line)?)))?;
        let text = |group: &str| found.name(group).map(|part| part.as_str());
        let cause = || text("cause").map(str::trim).filter(|cause| !cause.is_empty()).map(str::to_owned);
        let news = match name {
            "unknown" => JobNews::Unknown,
            "retried" => JobNews::Retried { cause: cause() },
            "failed" => JobNews::Failed { cause: cause() },
            "completed" => JobNews::completed(text("seconds").and_then(|seconds| seconds.parse().ok())),
            "started" => JobNews::Started,
            _ => JobNews::Received,
        };
        Some((text("job")?, news))
    }
}

impl JobNews {
    /// How the job's own code ended, if this tells of that, and after how long.
    pub fn end(&self) -> Option<(Outcome, Option<Span>)> {
        match *self {
            Self::Completed { length } => Some((Outcome::Completed, length)),
            Self::Retried { .. } => Some((Outcome::Retried, None)),
            Self::Failed { .. } => Some((Outcome::Failed, None)),
            Self::Received | Self::Started | Self::Returned | Self::Unknown => None,
        }
    }

    /// A length that no job can have is taken to be missing.
    pub fn completed(seconds: Option<f64>) -> Self {
        let is_possible = |seconds: &f64| (0.0..Span::LONGEST.seconds()).contains(seconds);
        Self::Completed { length: seconds.filter(is_possible).map(Span::from_seconds) }
    }
}
