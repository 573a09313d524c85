//! A TCP proxy between workers and their broker, with an endpoint for each worker. It reads none of what it carries.

mod desk;
mod endpoint;
mod link;
pub mod rules;

use std::cell::RefCell;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::spawn_local;

pub use self::desk::{Desk, Lease};
use self::rules::Rules;
use crate::engine::model::WorkerId;

/// After a connection could not be accepted, as when no more files can be opened.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub listen: IpAddr,
    pub desk: Desk,
    pub broker_host: String,
    pub broker_port: u16,
}

struct Proxy {
    settings: Settings,
    rules_file: PathBuf,
    rules: watch::Sender<Rules>,
    /// The workers that have used their endpoints.
    served: RefCell<FxHashSet<WorkerId>>,
}

/// Returns only if it cannot listen.
pub async fn serve(settings: Settings, rules_file: PathBuf) -> Result<()> {
    // Each connection takes two files, and each worker has several.
    let most_files = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files });
    let address = SocketAddr::new(settings.listen, settings.desk.port);
    let listener = TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let proxy = Rc::new(Proxy {
        rules: watch::Sender::new(Rules::read(&rules_file)?),
        rules_file,
        settings,
        served: RefCell::default(),
    });
    loop {
        let Ok((visitor, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let proxy = proxy.clone();
        spawn_local(async move {
            if let Err(error) = desk::attend(&proxy, visitor).await {
                tracing::warn!("{error:#}");
            }
        });
    }
}
