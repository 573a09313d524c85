//! Measures another machine's clock.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{Invocation, Shell};
use crate::engine::model::{Span, Time};
use crate::sys::clock;

const SAMPLES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(30);

impl Shell {
    /// How far the machine's clock is ahead of this one's, by the quickest of several round trips in one session.
    /// A difference that the round trip could explain counts as none.
    pub async fn clock_offset(&self) -> Result<Span> {
        let mut child = self.spawn(&Invocation::script("while read -r _; do date +clock=%s%N; done"))?;
        let (mut questions, answers) = child.stdin.take().zip(child.stdout.take()).context("ssh has no pipes")?;
        let mut answers = BufReader::new(answers).lines();
        let measure = async {
            let mut samples = Vec::new();
            for _ in 0..SAMPLES {
                let asked = clock::now();
                questions.write_all(b"\n").await?;
                let nanoseconds: i64 = loop {
                    let line = answers.next_line().await?.context("the connection closed")?;
                    if let Some((_, digits)) = line.split_once("clock=") {
                        break digits.parse().ok().filter(|_| digits.len() > 15).context("`date` knows no %N")?;
                    }
                };
                let doubt = (clock::now() - asked).times(0.5);
                samples.push((doubt, Time(nanoseconds / 1000) - (asked + doubt)));
            }
            let (doubt, ahead) = samples.into_iter().min().unwrap_or_default();
            anyhow::Ok(if ahead.0.abs() <= doubt.0 { Span::ZERO } else { ahead })
        };
        let measured = tokio::time::timeout(TIMEOUT, measure).await.unwrap_or_else(|late| Err(late.into()));
        measured.with_context(|| format!("cannot read the clock of {self}"))
    }
}
