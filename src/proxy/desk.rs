//! The proxy's one fixed port, where workers lease their endpoints and the driver says that the rules have changed.
//!
//! A visitor sends one line, `TOKEN [WORKER [PORT]]`, and gets a number back. A lease lasts as long as its connection.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use backon::{ConstantBuilder, Retryable};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::spawn_local;

use super::Proxy;
use super::endpoint::Endpoint;
use super::rules::Rules;
use crate::engine::model::WorkerId;

const LONGEST_LINE: u64 = 1024;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// A proxy that is starting, or is being started again, is waited for this long.
const PATIENCE: ConstantBuilder = ConstantBuilder::new().with_delay(Duration::from_millis(20)).with_max_times(500);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Desk {
    pub host: String,
    pub port: u16,
    /// Whoever has it reaches the broker from the proxy's machine.
    pub token: String,
}

/// Where one worker finds its broker.
#[derive(Clone, Debug)]
pub struct Lease {
    pub host: String,
    pub address: SocketAddr,
}

async fn read_line(stream: &mut TcpStream) -> Result<String> {
    let (mut line, mut reader) = (String::new(), BufReader::new(stream.take(LONGEST_LINE)));
    tokio::time::timeout(ANSWER_TIMEOUT, reader.read_line(&mut line)).await??;
    Ok(line.trim_end().to_owned())
}

async fn closing(stream: &mut TcpStream) {
    _ = stream.read(&mut [0]).await;
}

impl Desk {
    async fn ask_once(&self, words: &str) -> Result<(TcpStream, u16)> {
        let mut stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
        stream.write_all(format!("{}{words}\n", self.token).as_bytes()).await?;
        let port = read_line(&mut stream).await?.parse().ok().context("it refused the request")?;
        Ok((stream, port))
    }

    async fn ask(&self, words: &str) -> Result<(TcpStream, u16)> {
        let asked = tokio::time::timeout(ANSWER_TIMEOUT * 2, (|| self.ask_once(words)).retry(PATIENCE)).await;
        let asked = asked.context("it gave no answer").flatten();
        asked.with_context(|| format!("cannot reach the run's proxy at {}, port {}", self.host, self.port))
    }

    /// Returns once the proxy follows the rules in its file.
    pub async fn reload(&self) -> Result<()> {
        self.ask("").await.map(drop)
    }

    pub async fn has_served(&self, worker: &WorkerId) -> Result<bool> {
        Ok(self.ask(&format!(" {worker}")).await?.1 > 0)
    }

    /// It lasts as long as this process, and keeps its port if the proxy is started again.
    pub async fn lease(&self, worker: &WorkerId) -> Result<Lease> {
        let (mut stream, port) = self.ask(&format!(" {worker} 0")).await?;
        let (lease, desk) =
            (Lease { host: self.host.clone(), address: (stream.peer_addr()?.ip(), port).into() }, self.clone());
        let renewal = format!(" {worker} {port}");
        spawn_local(async move {
            loop {
                closing(&mut stream).await;
                if let Ok((renewed, _)) = desk.ask(&renewal).await {
                    stream = renewed;
                }
            }
        });
        Ok(lease)
    }
}

pub(super) async fn attend(proxy: &Proxy, mut visitor: TcpStream) -> Result<()> {
    let line = read_line(&mut visitor).await?;
    let (mut words, peer) = (line.split(' '), visitor.peer_addr()?.ip());
    if words.next() != Some(&proxy.settings.desk.token) {
        bail!("a visitor from {peer} does not have the run's token");
    }
    let Some(worker) = words.next().map(WorkerId::new) else {
        proxy.rules.send_replace(Rules::read(&proxy.rules_file)?);
        return Ok(visitor.write_all(b"0\n").await?);
    };
    let Some(port) = words.next() else {
        let answer = if proxy.served.borrow().contains(&worker) { b"1\n" } else { b"0\n" };
        return Ok(visitor.write_all(answer).await?);
    };
    let endpoint = Endpoint::open(proxy, worker, peer, port.parse()?)?;
    visitor.write_all(format!("{}\n", endpoint.port()).as_bytes()).await?;
    tokio::select! {
        failure = endpoint.serve(proxy) => failure,
        () = closing(&mut visitor) => Ok(()),
    }
}
