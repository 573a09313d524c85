//! The long-running processes: `worker`, `work-producer`, the controller, the proxy and the watch on pods.

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use tokio::net::TcpListener;

use super::Interrupts;
use crate::cli::output;
use crate::engine::model::delivery::Retries;
use crate::engine::model::{Span, Time, WorkerId};
use crate::live::worker::{Identity, Settings};
use crate::plan::controller::ControllerPlan;
use crate::plan::queue::{BrokerPlan, queue_name_flaw};
use crate::queue::WorkSource;
use crate::queue::amqp::{DEFAULT_URL, Endpoint, read_authorities};
use crate::queue::http::producer;
use crate::store::{RunFolder, document};
use crate::sys::clock;
use crate::sys::detached::own_command;
use crate::sys::exit::Exit;
use crate::sys::identity::{host_name, unique};
use crate::sys::secret::SecretUrl;

#[derive(Args)]
struct BrokerOptions {
    /// The broker [default: AMQP_URL, else localhost]
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Certificate authorities to trust for amqps, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

impl BrokerOptions {
    fn broker(&self, queue: String) -> Result<Endpoint> {
        let given = self.url.clone().map(SecretUrl::from);
        if let Some(url) =
            given.as_ref().filter(|url| url.expose().contains("://") && !url.expose().starts_with("amqp"))
        {
            let cause = "is not an amqp:// or amqps:// URL; on other queues a run starts its workers itself";
            return Err(Exit::Usage.because(format!("{url} {cause}")));
        }
        if let Some(url) = given.as_ref().filter(|url| url.has_password()) {
            return Err(restart_with_url_in_environment(url));
        }
        let inherited =
            || std::env::var("AMQP_URL").ok().filter(|url| !url.is_empty()).unwrap_or_else(|| DEFAULT_URL.to_owned());
        Ok(Endpoint {
            url: given.unwrap_or_else(|| inherited().into()),
            authorities: self.ca_file.as_deref().map(read_authorities).transpose()?,
            heartbeat: BrokerPlan::default().heartbeat(),
            via: None,
            queue,
        })
    }
}

/// Takes a password out of the process list. Returns only if it cannot.
fn restart_with_url_in_environment(url: &SecretUrl) -> anyhow::Error {
    let attached = format!("--url={}", url.expose());
    let words =
        std::env::args_os().skip(1).filter(|word| word != "--url" && word != url.expose() && *word != *attached);
    match own_command() {
        Ok(command) => command.into_std().args(words).env("AMQP_URL", url.expose()).exec().into(),
        Err(error) => error,
    }
}

/// Be a worker for an outside autoscaler; SIGTERM drains it
#[derive(Args)]
#[command(after_help = "Example:\n  AMQP_URL=amqp://broker epumgmt worker --queue epumgmt-jobs")]
pub struct Worker {
    #[command(flatten)]
    broker: BrokerOptions,
    /// The plan's queue.name
    #[arg(long, value_name = "NAME", required_unless_present = "settings", value_parser = parse_queue_name)]
    queue: Option<String>,
    /// Jobs to run at a time
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    slots: u16,
    /// End after one job, as the pod of a KEDA ScaledJob must
    #[arg(long, conflicts_with = "slots")]
    once: bool,
    /// A shell command to run for each job, instead of sleeping
    #[arg(long, value_name = "COMMAND")]
    command: Option<String>,
    /// Try a job that fails this many times more
    #[arg(long, default_value_t = 0, value_name = "N", value_parser = clap::value_parser!(u8).range(..=100))]
    retries: u8,
    /// Wait this long before each retry
    #[arg(long, default_value = "0", value_name = "DURATION")]
    retry_delay: Span,
    /// Make this share of attempts fail, from 0 to 1
    #[arg(long, default_value_t = 0.0, value_name = "SHARE", value_parser = parse_share)]
    failure_rate: f64,
    /// What the plan's list and kill commands call this worker [default: the host's name]
    #[arg(long, value_name = "NAME", env = "EPUMGMT_WORKER_NAME")]
    name: Option<String>,
    /// End after this long, busy or not
    #[arg(long, value_name = "DURATION")]
    max_lifetime: Option<Span>,
    /// Keep the event log and the jobs' output in this folder
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// A run's own workers are started with these three.
    #[arg(long, hide = true, requires = "node")]
    settings: Option<PathBuf>,
    #[arg(long, hide = true)]
    node: Option<String>,
    #[arg(long, hide = true, default_value = "0")]
    boot: Span,
}

fn parse_queue_name(name: &str) -> Result<String, String> {
    queue_name_flaw(name).map_or_else(|| Ok(name.to_owned()), Err)
}

fn parse_share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it is a number from 0 to 1")
}

impl Worker {
    pub async fn run(self) -> Result<()> {
        let name = self.node.clone().or(self.name.clone()).unwrap_or_else(host_name);
        let plain_name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "_");
        let worker = WorkerId::new(self.node.clone().unwrap_or_else(|| unique(&plain_name)));
        let identity = Identity { worker, name, dir: self.dir.clone(), boot: self.boot };
        let Some(path) = &self.settings else {
            return crate::live::worker::run(&self.standalone_settings()?, &identity).await;
        };
        let settings = document::read(path)?.with_context(|| format!("{} is missing", path.display()))?;
        crate::live::worker::run(&settings, &identity).await
    }

    fn standalone_settings(&self) -> Result<Settings> {
        Ok(Settings {
            run: None,
            source: WorkSource::Amqp(self.broker.broker(self.queue.clone().unwrap_or_default())?),
            slots: self.slots.into(),
            once: self.once,
            command: self.command.clone(),
            heartbeat: ControllerPlan::default().heartbeat,
            expires: self.max_lifetime.map_or(Time::NEVER, |lifetime| clock::now() + lifetime),
            grace: None,
            retries: Retries {
                count: self.retries,
                delay: self.retry_delay,
                failure_rate: self.failure_rate,
                in_place: true,
            },
            seed: 0,
            hosted: None,
            proxy: None,
        })
    }
}

/// Serve the route through which the http queue submits jobs
#[derive(Args)]
#[command(after_help = "Example:\n  AMQP_URL=amqp://broker epumgmt work-producer --listen 127.0.0.1:8001")]
pub struct WorkProducer {
    #[command(flatten)]
    broker: BrokerOptions,
    /// Where to listen. It has no login, so keep it off untrusted networks
    #[arg(long, default_value = "127.0.0.1:8001", value_name = "ADDRESS")]
    listen: SocketAddr,
}

impl WorkProducer {
    pub async fn run(self) -> Result<()> {
        let (broker, mut interrupts) = (self.broker.broker(String::new())?, Interrupts::watch()?);
        let listener =
            TcpListener::bind(self.listen).await.with_context(|| format!("cannot listen on {}", self.listen))?;
        output::line(format_args!("http://{}", listener.local_addr()?))?;
        producer::serve(&broker, listener, interrupts.next()).await
    }
}

#[derive(Args)]
pub struct OfRun {
    /// The run's folder
    folder: PathBuf,
}

impl OfRun {
    pub async fn control(self) -> Result<()> {
        crate::live::controller::run(self.open()?).await
    }

    pub async fn proxy(self) -> Result<()> {
        crate::live::network::serve(self.open()?).await
    }

    pub async fn watch_pods(self) -> Result<()> {
        crate::live::pod_watch::run(self.open()?).await
    }

    fn open(&self) -> Result<RunFolder> {
        RunFolder::open(&self.folder)?.ok_or_else(|| Exit::Input.because("that is not a run's folder"))
    }
}
