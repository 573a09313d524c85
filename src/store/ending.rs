//! The mark by which every process of a live run sees that its teardown has begun.

use anyhow::Result;
use serde_json::json;

use super::{RunFolder, document};
use crate::sys::clock;

const ENDED: &str = "ended.json";

impl RunFolder {
    /// From now on nothing is started for this run.
    pub fn mark_ended(&self) -> Result<()> {
        document::write(&self.file(ENDED), &json!({"at": clock::now()}))
    }

    pub fn has_ended(&self) -> bool {
        self.file(ENDED).exists()
    }
}
