//! `monitor`: sample a cluster once, or keep sampling it and serve the pages.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{ArgGroup, Args, Subcommand};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::cluster::{Cluster, SavedListings, at_least_a_second};
use super::contents::Contents;
use super::flags::Given;
use super::marks;
use crate::cli::{block_on, output};
use crate::engine::model::Span;
use crate::monitor::changes::USUAL_WINDOW;
use crate::monitor::history::History;
use crate::monitor::probe::Prober;
use crate::monitor::sample::{JobCounts, NodeUsage, Sample};
use crate::monitor::sampler::{Newest, Sampler};
use crate::monitor::{period, saved};
use crate::report::monitor as render;
use crate::report::monitor::pages::When;
use crate::report::table;
use crate::site::{Site, server};
use crate::sys::clock;
use crate::sys::exit::Exit;

const USUAL_INTERVAL: Span = Span::secs(120);
const USUAL_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 9341);

/// Sample Slurm's scheduler, jobs and nodes, for a web page and Prometheus
#[derive(Args)]
#[command(
    group = ArgGroup::new("saved").args(["sdiag", "squeue", "sinfo"]).multiple(true).conflicts_with_all(["probe", "record"]),
    after_help = "Examples:
  epumgmt monitor --probe batch,debug         # sample every 2 minutes; serve http://127.0.0.1:9341/
  epumgmt monitor --ssh head --once           # look once
  epumgmt monitor --sdiag sdiag.txt --json    # read saved output
  epumgmt monitor mark \"upgraded Slurm\""
)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print one sample and exit
    #[arg(long)]
    once: bool,
    /// Add that one sample to the history, as from cron; give the same --interval as cron's
    #[arg(long, requires = "once")]
    record: bool,
    /// Print one sample as JSON
    #[arg(long)]
    json: bool,
    /// Print one sample as Prometheus metrics
    #[arg(long, conflicts_with = "json")]
    metrics: bool,
    /// Time between samples [default: 2m]
    #[arg(long, value_name = "DURATION", value_parser = at_least_a_second)]
    interval: Option<Span>,
    /// Submit a tiny job to these partitions at each sample, and time it
    #[arg(long, value_name = "PARTITION", value_delimiter = ',', value_parser = clap::builder::NonEmptyStringValueParser::new())]
    probe: Vec<String>,
    /// A further option for the probes' sbatch, such as --probe-option=--account=ops; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true, requires = "probe")]
    probe_option: Vec<String>,
    /// Where to serve the pages, which ask for no password [default: 127.0.0.1:9341]
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    contents: Contents,
    /// The history's file [default: monitor/HOST.sqlite under EPUMGMT_HOME]
    #[arg(long, value_name = "FILE", global = true)]
    history: Option<PathBuf>,
    /// Read diagnostics from saved text or JSON of sdiag, and ask no cluster
    #[arg(long, value_name = "FILE", conflicts_with = "ssh")]
    sdiag: Option<PathBuf>,
    #[command(flatten)]
    listings: SavedListings,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Subcommand)]
enum Action {
    /// Mark a change: it gets a line on every plot and a before-and-after table
    #[command(after_help = "Example:\n  epumgmt monitor mark \"bf_window=2880\" --at \"2024-03-01 08:00\"")]
    Mark {
        /// What changed
        text: String,
        /// When: a date and time, or a duration such as 2h, meaning so long ago
        #[arg(long, value_name = "TIME", default_value = "now")]
        at: String,
    },
    /// Remove a mark
    #[command(after_help = "Example:\n  epumgmt monitor unmark 3")]
    Unmark {
        /// The number that `monitor changes` shows
        mark: i64,
    },
    /// Compare the cluster before and after each marked change
    #[command(after_help = "Example:\n  epumgmt monitor changes --window 7d")]
    Changes {
        /// How much to compare on each side
        #[arg(long, value_name = "DURATION", default_value_t = USUAL_WINDOW, value_parser = at_least_a_second)]
        window: Span,
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Write the web pages as static files
    #[command(after_help = "Example:\n  epumgmt monitor pages /var/www/html/slurm")]
    Pages {
        /// The folder, which is made if need be
        folder: PathBuf,
        /// The time that the pages show the cluster at
        #[arg(long, value_name = "TIME", default_value = "now")]
        until: String,
        #[command(flatten)]
        contents: Contents,
    },
}

/// Resolves when the process is asked to end. It listens from the call on, not from the first poll.
fn stop_request() -> Result<impl Future<Output = ()>> {
    let [interrupt, terminate, hangup] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal);
    let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
    // Unlike a run, a monitor that writes to a log outlives its terminal even without `nohup`.
    let on_terminal = std::io::stderr().is_terminal();
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv(), if on_terminal => {}
        }
    })
}

async fn cancel_probes(prober: Option<Prober>) -> Result<()> {
    match prober {
        Some(mut prober) => prober.cancel().await,
        None => Ok(()),
    }
}

impl Arguments {
    /// Refuses the flags that mean nothing for what is asked.
    fn check_flags(&self) -> Result<()> {
        const CONTENTS: [&str; 3] = ["--no-whitespace", "--scripts", "--no-scripts"];
        let own = Given::of([
            ("--once", self.once),
            ("--record", self.record),
            ("--json", self.json),
            ("--metrics", self.metrics),
            ("--interval", self.interval.is_some()),
            ("--probe", !self.probe.is_empty()),
            ("--listen", self.listen.is_some()),
            ("--history", self.history.is_some()),
            ("--sdiag", self.sdiag.is_some()),
        ]);
        let (own, cluster) = (own.and(self.contents.given()).and(self.listings.given()), self.cluster.given());
        // Where no cluster is asked, --ssh only names the usual history.
        let offline = ["--zone", if self.history.is_none() { "--ssh" } else { "" }];
        let (purpose, unused, unneeded) = match &self.action {
            Some(Action::Mark { .. }) => ("on `monitor mark`", own.without(&["--history"]), cluster.without(&offline)),
            Some(Action::Unmark { .. }) => {
                ("on `monitor unmark`", own.without(&["--history"]), cluster.without(&offline[1..]))
            }
            Some(Action::Changes { .. }) => {
                ("on `monitor changes`", own.without(&["--history", "--json"]), cluster.without(&offline))
            }
            Some(Action::Pages { contents, .. }) => {
                let asks_slurm = self.contents.and(*contents).asks_slurm();
                let unneeded = if asks_slurm { Given::default() } else { cluster.without(&offline) };
                ("on these pages", own.without(&["--history"]).without(&CONTENTS), unneeded)
            }
            None if self.sdiag.is_some() || self.listings.given().has_any() => {
                let used = ["--once", "--json", "--metrics", "--sdiag", "--squeue", "--sinfo", "--zone"];
                ("on saved output", own.and(cluster).without(&used), Given::default())
            }
            None if self.once || self.json || self.metrics => {
                let mut used = vec!["--once", "--json", "--metrics", "--record", "--probe"];
                used.extend(self.record.then_some("--history"));
                used.extend((self.record || !self.probe.is_empty()).then_some("--interval"));
                let purpose = if self.record { "on a single sample" } else { "on a single sample without --record" };
                (purpose, own.without(&used), cluster.without(&["--ssh", "--ssh-option", "--env", "--timeout"]))
            }
            None => return Ok(()),
        };
        unused.refuse(purpose)?;
        unneeded.mention(purpose);
        Ok(())
    }

    fn interval(&self) -> Span {
        self.interval.unwrap_or(USUAL_INTERVAL)
    }

    pub fn run(self) -> Result<()> {
        self.check_flags()?;
        let zone = self.cluster.zone();
        let history = || History::open(&self.history_path()?);
        match &self.action {
            Some(Action::Mark { text, at }) => marks::mark(&history()?, text, at, &zone),
            Some(Action::Unmark { mark }) => marks::unmark(&history()?, *mark),
            Some(Action::Changes { window, json }) => marks::changes(&history()?, *window, *json || self.json, &zone),
            Some(Action::Pages { folder, until, contents }) => {
                let now = clock::now();
                let until = period::moment(until, now, &zone)?;
                let when = if until == now { When::Now(now) } else { When::Then(until) };
                block_on(self.site(self.contents.and(*contents))?.write(folder, when))?;
                output::line(folder.join("index.html").display())
            }
            None => match self.saved_sample()? {
                Some(sample) => self.print(&sample),
                None if self.once || self.json || self.metrics => block_on(self.look_once()),
                None => block_on(self.watch()),
            },
        }
    }

    fn history_path(&self) -> Result<PathBuf> {
        self.history.clone().map_or_else(|| self.cluster.usual_history(), Ok)
    }

    fn site(&self, contents: Contents) -> Result<Site> {
        contents.check()?;
        Ok(Site {
            history: self.history_path()?,
            slurm: self.cluster.slurm(),
            zone: self.cluster.zone(),
            has_whitespace: contents.asks_slurm(),
            shows_scripts: contents.scripts,
        })
    }

    fn saved_sample(&self) -> Result<Option<Sample>> {
        let zone = self.cluster.zone();
        let sdiag = self.sdiag.as_ref().map(|path| saved::diagnostics(path, &zone));
        let sample = Sample {
            sdiag: sdiag.transpose()?,
            jobs: self.listings.jobs(&zone)?.as_deref().map(JobCounts::of),
            nodes: self.listings.nodes()?.as_deref().map(NodeUsage::of),
            ..Sample::default()
        };
        Ok((sample.sdiag.is_some() || sample.jobs.is_some() || sample.nodes.is_some()).then_some(sample))
    }

    fn print(&self, sample: &Sample) -> Result<()> {
        if self.json {
            output::json(sample)
        } else if self.metrics {
            output::line(render::metrics::text(sample)?.trim_end())
        } else {
            output::line(table::text(render::sample::tables(sample)))
        }
    }

    async fn look_once(&self) -> Result<()> {
        let history = self.record.then(|| History::claim(&self.history_path()?)).transpose()?.map(RefCell::new);
        let sampler =
            Sampler { slurm: self.cluster.slurm(), interval: self.interval(), history, newest: Newest::default() };
        let (stop, mut prober) = (stop_request()?, sampler.prober(self.probe.clone(), self.probe_option.clone())?);
        let outcome = tokio::select! {
            () = sampler.once(prober.as_mut()) => Ok(()),
            () = stop => Err(Exit::Interrupted.because("interrupted")),
        };
        let cancelled = cancel_probes(prober).await;
        outcome?;
        let sample = sampler.newest.get();
        self.print(&sample)?;
        if sample.queries.values().all(|query| query.error.is_some()) {
            let hint = "run this where Slurm's commands work, or give --ssh HOST or --sdiag FILE";
            return Err(Exit::Environment.because(format!("Slurm answered no query; {hint}")));
        }
        cancelled
    }

    async fn watch(&self) -> Result<()> {
        let (site, newest) = (self.site(self.contents)?, Newest::default());
        let history = Some(RefCell::new(History::claim(&site.history)?));
        let address = self.listen.unwrap_or(USUAL_ADDRESS);
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("cannot listen on {address}; choose another --listen"))?;
        let sampler = Sampler { slurm: site.slurm.clone(), interval: self.interval(), history, newest: newest.clone() };
        let (stop, mut prober) = (stop_request()?, sampler.prober(self.probe.clone(), self.probe_option.clone())?);
        output::note(format_args!("Sampling every {} into {}", self.interval(), site.history.display()));
        output::note(format_args!("Serving http://{}/", listener.local_addr()?));
        if !address.ip().is_loopback() {
            let shown =
                if self.contents.scripts { "user names and job scripts" } else { "the names of users and jobs" };
            output::warn(format_args!("anyone who can reach this address can read {shown}"));
        }
        let outcome = tokio::select! {
            () = sampler.watch(prober.as_mut()) => Ok(()),
            served = server::serve(listener, site, newest, self.interval()) => served,
            () = stop => Ok(()),
        };
        let cancelled = cancel_probes(prober).await;
        outcome.and(cancelled)
    }
}
