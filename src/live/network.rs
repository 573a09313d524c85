//! A run's proxy: starts and ends its process, and changes the rules that it and the controller follow.

use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Result};

use super::OpenRun;
use super::orders::RULES_FILE;
use super::run::LiveRun;
use super::worker::SETTINGS_FILE;
use crate::engine::model::{Span, WorkerId};
use crate::engine::workload::Workload;
use crate::proxy::rules::{Rule, Rules};
use crate::proxy::{self, Desk, Settings};
use crate::store::{RunFolder, document};
use crate::sys::clock;
use crate::sys::detached::{Detached, own_command};
use crate::sys::exit::Exit;

const PROXY_FILE: &str = "proxy.json";
/// Workers that end with the run's lifetime still need the broker, to leave it.
const PARTING: Span = Span::secs(2);
const WATCH_PERIOD: Duration = Duration::from_millis(500);

fn process(run: &LiveRun) -> Detached {
    Detached::at(run.folder.file("proxy.lock"))
}

fn settings(folder: &RunFolder) -> Result<Option<Settings>> {
    document::read(&folder.file(PROXY_FILE))
}

/// `None` for a run without a proxy.
pub fn desk(folder: &RunFolder) -> Result<Option<Desk>> {
    Ok(settings(folder)?.map(|settings| settings.desk))
}

/// Gives the run a proxy, if its plan or this workload needs one. That can only be before its first worker.
pub fn provide(open: &OpenRun, workload: Option<&Workload>) -> Result<()> {
    let run = &open.run;
    if !(run.plan.proxy.is_some() || workload.is_some_and(Workload::disturbs_network)) || desk(&run.folder)?.is_some() {
        return Ok(());
    }
    if run.folder.file(SETTINGS_FILE).exists() {
        return Err(Exit::Usage.because(
            "the workload has faults of the network, but this run's workers were started without a proxy; launch \
             another with `proxy: {}` in its plan",
        ));
    }
    let url = open.queue.work_source().broker_url().context("the queue has no URL")?;
    let (broker_host, broker_port) = url.host_and_port().ok_or_else(|| {
        Exit::Usage.because(format!("the proxy needs one host and its port in queue.url, which is {url}"))
    })?;
    let plan = run.plan.proxy.clone().unwrap_or_default();
    let listen = plan.address();
    let free = TcpListener::bind((listen, 0)).and_then(|listener| listener.local_addr());
    let port = free
        .map_err(|error| Exit::Environment.because(format!("the proxy cannot listen on {listen}: {error}")))?
        .port();
    // The broker's certificate may have this name.
    let keeps_name = broker_host == "localhost" && listen == IpAddr::from(Ipv4Addr::LOCALHOST);
    let host = plan.host.unwrap_or_else(|| if keeps_name { broker_host.clone() } else { listen.to_string() });
    let desk = Desk { host, port, token: uuid::Uuid::new_v4().simple().to_string() };
    document::write(&run.folder.file(PROXY_FILE), &Settings { listen, desk, broker_host, broker_port })
}

/// Returns whether the run has a proxy that was not running.
pub async fn start_proxy(run: &LiveRun) -> Result<bool> {
    if desk(&run.folder)?.is_none() || process(run).is_alive()? || run.has_ended() {
        return Ok(false);
    }
    let (mut command, log) = (own_command()?, run.folder.dir("logs")?.join("proxy.log"));
    command.arg("proxy").arg(run.folder.path());
    run.mark().put_on(&mut command)?;
    process(run).start(command, &log)?;
    reload(run).await.with_context(|| format!("see {}", log.display())).map(|()| true)
}

pub async fn stop_proxy(run: &LiveRun) -> Result<()> {
    process(run).kill().await
}

/// The proxy's process. It runs until the run's folder is gone, or its lifetime over.
pub async fn serve(folder: RunFolder) -> Result<()> {
    let (settings, run) = (settings(&folder)?.context("this run has no proxy")?, LiveRun::open(folder, "proxy")?);
    let lifetime = async {
        while clock::now() < run.expires() + PARTING && run.folder.path().exists() {
            tokio::time::sleep(WATCH_PERIOD).await;
        }
    };
    tokio::select! {
        failure = proxy::serve(settings, run.folder.file(RULES_FILE)) => failure,
        () = lifetime => Ok(()),
    }
}

/// As this machine reaches it, on which the workers' name for it may mean nothing.
fn own_desk(run: &LiveRun) -> Result<Option<Desk>> {
    Ok(settings(&run.folder)?.map(|Settings { listen, desk, .. }| Desk {
        host: if listen.is_unspecified() { "localhost".to_owned() } else { listen.to_string() },
        ..desk
    }))
}

async fn reload(run: &LiveRun) -> Result<()> {
    let Some(desk) = own_desk(run)? else { return Ok(()) };
    desk.reload().await
}

/// Whether the worker has ever connected through the proxy.
pub async fn has_served(run: &LiveRun, worker: &WorkerId) -> Result<bool> {
    own_desk(run)?.context("this run has no proxy")?.has_served(worker).await
}

/// Replaces the rule of that replay and step. Returns once the change has taken effect.
pub async fn set_rule(open: &OpenRun, origin: (u32, u32), rule: Option<Rule>) -> Result<()> {
    let (path, now) = (open.run.folder.file(RULES_FILE), clock::now());
    let others = Rules::read(&path)?.rules.into_iter().filter(|other| other.origin != origin && other.until > now);
    document::write(&path, &Rules { rules: others.chain(rule).collect() })?;
    let (proxy, controller) = tokio::join!(reload(&open.run), open.controller.deliver_orders());
    proxy.and(controller)
}
