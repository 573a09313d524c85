//! Ctrl-C, SIGTERM and a closed terminal. Once they are watched, none of them ends the process by itself.

use std::io::IsTerminal;

use anyhow::Result;
use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::sys::exit::Exit;

/// `nohup` sets SIGHUP to be ignored, and it should stay so. It also takes stderr off the terminal, which is all
/// there is to go by without `/proc`.
fn ignores_hangups() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or_else(|| !std::io::stderr().is_terminal(), |ignored| ignored & 1 == 1)
}

pub struct Interrupts(Vec<Signal>);

impl Interrupts {
    pub fn watch() -> Result<Self> {
        let hangup = (!ignores_hangups()).then(SignalKind::hangup);
        let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup);
        Ok(Self(kinds.map(signal).collect::<Result<_, _>>()?))
    }

    pub async fn next(&mut self) {
        select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }

    /// Abandons `work` at the next interrupt.
    pub async fn allow<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            result = work => result,
            () = self.next() => Err(Exit::Interrupted.because("interrupted")),
        }
    }
}
