//! Trying again what a server may be too busy for.

use std::time::Duration;

use anyhow::Result;
use backon::{ExponentialBuilder, Retryable};

/// How long a broker may stay away before a submit fails.
pub const SUBMIT_PATIENCE: Duration = Duration::from_secs(120);

/// Endless, until its user sets a limit.
pub const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_millis(1600))
    .without_max_times();

/// Never gives up. Only the first failure goes to `complain`.
pub async fn persist<T, F: Future<Output = Result<T>>>(
    attempt: impl FnMut() -> F,
    complain: impl FnOnce(&anyhow::Error),
) -> T {
    let mut complain = Some(complain);
    let notify = |error: &anyhow::Error, _| complain.take().into_iter().for_each(|complain| complain(error));
    attempt.retry(BACKOFF).notify(notify).await.expect("the backoff is endless")
}
