//! A plan before it is judged, so that `--set` can mend what would be refused.

use std::path::Path;

use anyhow::Result;

use super::queue::QueueKind;
use super::settings::{Assignment, assign, plan_with};
use super::yaml::Document;
use super::{PlanFile, manifest};
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;

const MAX_SIZE_MIB: u64 = 1;

pub struct Draft {
    /// Absent once the document says more.
    text: Option<String>,
    pub document: Document,
}

impl Draft {
    pub fn read(path: &Path) -> Result<Self> {
        let draft = Self::read_stored(path)?;
        draft.document.refuse_blanks().or_exit(Exit::Usage)?;
        Ok(draft)
    }

    pub fn read_stored(path: &Path) -> Result<Self> {
        Self::parse(textfile::read(path, MAX_SIZE_MIB).or_exit(Exit::Usage)?, &path.display().to_string())
    }

    pub fn parse(text: String, origin: &str) -> Result<Self> {
        let mut document = Document::parse(&text, origin).or_exit(Exit::Usage)?;
        // A manifest that cannot be read is refused later, unless another is named by then.
        let is_as_written = manifest::embed(&mut document).is_ok_and(|has_grown| !has_grown);
        Ok(Self { text: is_as_written.then_some(text), document })
    }

    /// The plan of a run that was given none.
    pub fn default_for(queue: QueueKind) -> Result<Self> {
        let rest = match queue {
            QueueKind::Slurm | QueueKind::Torque => "pool: {type: external}\ncontroller:\n  policy: {type: external}\n",
            QueueKind::Command => {
                return Err(Exit::Usage.because("the command queue needs a plan; `epumgmt starter-plan rq` prints one"));
            }
            QueueKind::Embedded | QueueKind::Amqp | QueueKind::Redis | QueueKind::Sqs | QueueKind::Http => {
                "pool: {type: local}\ncontroller:\n  policy: {type: preserve-n, n: 4}\n"
            }
        };
        Self::parse(format!("queue: {{type: {queue}}}\n{rest}"), "the default plan")
    }

    /// With these values, and still not judged.
    pub fn changed(self, assignments: &[Assignment]) -> Result<Self> {
        if assignments.is_empty() {
            return Ok(self);
        }
        Ok(Self { text: None, document: assign(&self.document, assignments)? })
    }

    /// The plan's `text` is written anew if there are any assignments, and so loses its comments.
    pub fn with(self, assignments: &[Assignment]) -> Result<PlanFile> {
        let (plan, document) = (plan_with(&self.document, assignments)?, assign(&self.document, assignments)?);
        let text = self.text.filter(|_| assignments.is_empty());
        Ok(PlanFile { text: text.map_or_else(|| serde_yaml::to_string(document.root()), Ok)?, document, plan })
    }
}

impl From<PlanFile> for Draft {
    fn from(PlanFile { text, document, .. }: PlanFile) -> Self {
        Self { text: Some(text), document }
    }
}
