//! Exit codes, and how an error carries one up to `main`.

use std::fmt::Display;

use crate::engine::model::format::TooNew;

/// Why a command did not succeed. The numbers are the process's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Input = 1,
    /// Bad usage or a bad plan.
    Usage = 2,
    Environment = 3,
    Execution = 4,
    Interrupted = 5,
    Verdict = 6,
    Internal = 42,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Classified {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Display) -> anyhow::Error {
        Classified { exit: self, message: format!("{message:#}") }.into()
    }

    /// Unclassified errors are the environment's if the operating system raised them.
    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<Classified>() {
            Some(classified) => classified.exit,
            None if error.chain().any(|cause| cause.is::<TooNew>()) => Self::Input,
            None if error.chain().any(|cause| cause.is::<std::io::Error>()) => Self::Environment,
            None => Self::Execution,
        }
    }
}

pub trait OrExit<T> {
    /// Gives the error this exit code, replacing any that it had.
    fn or_exit(self, exit: Exit) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> OrExit<T> for Result<T, E> {
    fn or_exit(self, exit: Exit) -> anyhow::Result<T> {
        self.map_err(|error| exit.because(error.into()))
    }
}
