//! The port at which one worker finds its broker.

use std::io;
use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::spawn_local;

use super::link::Link;
use super::rules::{Rules, broker_goes_down, wait_out};
use super::{ACCEPT_PAUSE, Proxy};
use crate::engine::model::WorkerId;

const BACKLOG: u32 = 128;

pub(super) struct Endpoint {
    link: Link,
    /// Of the worker's machine. No other may use the endpoint, as the broker would take it for the proxy's.
    peer: IpAddr,
    address: SocketAddr,
    listener: TcpListener,
}

/// Until it listens, the port is kept and connections to it are refused.
fn reserve(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address).map(|()| socket)
}

impl Endpoint {
    /// With a `port` of 0, on any.
    pub fn open(proxy: &Proxy, worker: WorkerId, peer: IpAddr, port: u16) -> Result<Self> {
        let listener = reserve((proxy.settings.listen, port).into())?.listen(BACKLOG)?;
        let broker = (proxy.settings.broker_host.clone(), proxy.settings.broker_port);
        let link = Link { worker, broker, rules: proxy.rules.subscribe() };
        Ok(Self { link, peer, address: listener.local_addr()?, listener })
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// Returns only if it cannot listen again after an outage.
    pub async fn serve(self, proxy: &Proxy) -> Result<()> {
        let Self { mut link, peer, address, mut listener } = self;
        loop {
            let accepted = tokio::select! {
                biased;
                () = broker_goes_down(link.rules.clone()) => None,
                accepted = listener.accept() => Some(accepted),
            };
            match accepted {
                Some(Ok((stream, from))) if from.ip() == peer => {
                    proxy.served.borrow_mut().insert(link.worker.clone());
                    spawn_local(link.clone().carry(stream));
                }
                Some(Ok(_)) => {}
                Some(Err(_)) => tokio::time::sleep(ACCEPT_PAUSE).await,
                None => {
                    drop(listener);
                    let reserved = reserve(address)?;
                    wait_out(&mut link.rules, Rules::broker_down_until).await;
                    listener = reserved.listen(BACKLOG)?;
                }
            }
        }
    }
}
