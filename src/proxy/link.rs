//! One connection between a worker and its broker.
//!
//! A cut holds bytes back rather than dropping them, and a close too: TCP sends again what vanished, if both ends last.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, watch};

use super::rules::{Rules, broker_goes_down, wait_out};
use crate::engine::model::{Span, WorkerId};
use crate::sys::clock;

const CHUNK: usize = 16 << 10;
/// Held back in each direction, after which the sender has to wait.
const MOST_CHUNKS: usize = 256;

#[derive(Clone)]
pub(super) struct Link {
    pub worker: WorkerId,
    pub broker: (String, u16),
    pub rules: watch::Receiver<Rules>,
}

impl Link {
    pub async fn carry(self, mut near: TcpStream) {
        let mut far = None;
        tokio::select! {
            biased;
            () = broker_goes_down(self.rules.clone()) => {}
            () = self.join(&mut near, &mut far) => return,
        }
        // They are reset, not closed.
        std::iter::once(&near).chain(&far).for_each(|stream| _ = stream.set_zero_linger());
    }

    async fn join(&self, near: &mut TcpStream, far: &mut Option<TcpStream>) {
        wait_out(&mut self.rules.clone(), |rules| rules.cut_until(&self.worker)).await;
        let Ok(connected) = TcpStream::connect((self.broker.0.as_str(), self.broker.1)).await else {
            _ = near.set_zero_linger();
            return;
        };
        let far = far.insert(connected);
        _ = (near.set_nodelay(true), far.set_nodelay(true));
        let ((from_worker, to_worker), (from_broker, to_broker)) = (near.split(), far.split());
        tokio::join!(self.pump(from_worker, to_broker), self.pump(from_broker, to_worker));
    }

    async fn pump(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) {
        let ((sender, mut on_their_way), mut rules) = (mpsc::channel(MOST_CHUNKS), self.rules.clone());
        // An empty chunk is the end.
        let read = async move {
            let mut buffer = vec![0; CHUNK];
            loop {
                let length = from.read(&mut buffer).await.unwrap_or(0);
                let delay = self.rules.borrow().delay(&self.worker);
                let due = (delay > Span::ZERO).then(|| clock::now() + delay);
                if sender.send((due, buffer[..length].to_vec())).await.is_err() || length == 0 {
                    return;
                }
            }
        };
        let write = async move {
            while let Some((due, chunk)) = on_their_way.recv().await {
                if let Some(due) = due {
                    clock::sleep_until(due).await;
                }
                wait_out(&mut rules, |rules| rules.cut_until(&self.worker)).await;
                if to.write_all(&chunk).await.is_err() {
                    return;
                }
            }
            _ = to.shutdown().await;
        };
        tokio::join!(read, write);
    }
}
