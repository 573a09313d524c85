//! Ctrl-C, SIGTERM and a closed terminal. Once they are watched, none of them ends the process by itself.

use anyhow::Result;
use futures_util::future::select_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::exit::Exit;

pub struct Interrupts(Vec<Signal>);

impl Interrupts {
    pub fn watch() -> Result<Self> {
        // `nohup` sets SIGHUP to be ignored, and it should stay so; it also takes stdout and stderr off the terminal.
        let hangup = std::io::IsTerminal::is_terminal(&std::io::stderr()).then(SignalKind::hangup);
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
