//! `monitor` and `whitespace` each do several things, and most flags serve only some. None may be silently ignored.

use anyhow::Result;

use crate::cli::output;
use crate::sys::exit::Exit;

/// Flags that were given.
#[derive(Default)]
pub struct Given(Vec<&'static str>);

impl Given {
    pub fn of<const N: usize>(flags: [(&'static str, bool); N]) -> Self {
        Self(flags.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag).collect())
    }

    pub fn has_any(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn without(mut self, used: &[&str]) -> Self {
        self.0.retain(|flag| !used.contains(flag));
        self
    }

    /// `purpose` completes "--flag has no effect …".
    pub fn refuse(self, purpose: &str) -> Result<()> {
        self.0.first().map_or(Ok(()), |flag| Err(Exit::Usage.because(format!("{flag} has no effect {purpose}"))))
    }

    /// For the flags that describe a cluster, which scripts give to every command alike.
    pub fn mention(self, purpose: &str) {
        self.0.iter().for_each(|flag| output::warn(format_args!("{flag} has no effect {purpose}")));
    }
}
