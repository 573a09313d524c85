//! `try-scaler`.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::inputs::Dating;
use crate::cli::output;
use crate::cli::results::write_figure;
use crate::engine::control::kubernetes::autoscaler::Cluster;
use crate::engine::model::{Span, Time};
use crate::import::trace::curve;
use crate::plan::manifest::{Manifest, read_text};
use crate::plan::settings::Assignment;
use crate::report::chart::Format;
use crate::report::scaler_replay::{graph, json, text};
use crate::study::scaler_replay::Question;
use crate::sys::exit::{Exit, OrExit};
use crate::sys::textfile;

/// Show what an HPA or a ScaledObject would have done on recorded metrics
#[derive(Args)]
#[command(
    after_help = "Examples:\n  epumgmt try-scaler -f hpa.yaml --metric queue_messages=tuesday.csv --replicas 2\n  \
    epumgmt try-scaler -f worker.yaml --metric jobs=queue.json --set spec.maxReplicaCount=50 --plot replicas.png"
)]
pub struct Arguments {
    /// The manifest, a folder of them, or - for standard input
    #[arg(short = 'f', long, value_name = "FILE")]
    manifest: PathBuf,
    /// The autoscaler or its Deployment, if the manifest has several
    #[arg(long)]
    name: Option<String>,
    /// A curve for each metric or trigger, as a total over all pods: CSV, or JSON from Prometheus or CloudWatch
    #[arg(long, value_name = "NAME=FILE", required = true, num_args = 1.., value_parser = parse_metric)]
    metric: Vec<(String, curve::Source)>,
    /// The size before second 0 [default: the Deployment's, else the minimum]
    #[arg(long, value_name = "N")]
    replicas: Option<u32>,
    /// For how long [default: until the last sample]
    #[arg(long, value_name = "D")]
    duration: Option<Span>,
    /// Give a key of the manifest another value, as in spec.maxReplicas=50
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<Assignment>,
    /// For how long a new pod is not ready [default: the initial delay of its probes]
    #[arg(long, value_name = "D")]
    ready_after: Option<Span>,
    /// Someone else sets the size at this time
    #[arg(long, value_name = "TIME=N", value_parser = parse_resize)]
    resize: Vec<(Time, u32)>,
    /// The autoscaler is down for this time
    #[arg(long, value_name = "FROM..TO", value_parser = parse_outage)]
    outage: Vec<Range<Time>>,
    /// How old a metric is when the autoscaler reads it
    #[arg(long, value_name = "D", default_value_t = Cluster::default().lag)]
    lag: Span,
    /// The cluster's time between syncs
    #[arg(long, value_name = "D", default_value_t = Cluster::default().period, value_parser = parse_period)]
    period: Span,
    /// The cluster's tolerance
    #[arg(long, value_name = "X", default_value_t = Cluster::default().tolerance, value_parser = parse_tolerance)]
    tolerance: f64,
    /// The cluster's window for scaling down, where `behavior` gives none
    #[arg(long, value_name = "D", default_value_t = Cluster::default().stabilization)]
    default_stabilization: Span,
    #[command(flatten)]
    dating: Dating,
    /// Draw the replicas and the metrics into this PNG, SVG or EPS file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

fn parse_metric(text: &str) -> Result<(String, curve::Source), &'static str> {
    let (name, file) = text.split_once('=').ok_or("write NAME=FILE, as in queue_messages=tuesday.csv")?;
    Ok((name.to_owned(), curve::Source::named(file)))
}

fn parse_resize(text: &str) -> Result<(Time, u32), String> {
    let form = "write TIME=N, as in 10m=0";
    let (at, size) = text.split_once('=').ok_or(form)?;
    Ok((Time::ZERO + at.parse::<Span>()?, size.parse().map_err(|_| form)?))
}

fn parse_outage(text: &str) -> Result<Range<Time>, String> {
    let form = "write FROM..TO, the earlier first, as in 10m..12m";
    let (from, to) = text.split_once("..").ok_or(form)?;
    let outage = Time::ZERO + from.parse::<Span>()?..Time::ZERO + to.parse::<Span>()?;
    if outage.is_empty() { Err(form.into()) } else { Ok(outage) }
}

fn parse_period(text: &str) -> Result<Span, String> {
    Some(text.parse()?).filter(|&period| period >= Span::millis(1)).ok_or("it must be at least 1ms".into())
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share: &f64| share.is_finite() && *share >= 0.0).ok_or("it must be a number, 0 or more")
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { manifest: path, replicas, duration, ready_after, lag, period, tolerance, .. } = arguments;
    arguments.plot.as_deref().map(Format::of_path).transpose()?;
    let parsed = Manifest::parse(&read_text(&path)?, &textfile::name(&path), arguments.name.as_deref());
    let (mut manifest, options) = (parsed.or_exit(Exit::Usage)?, arguments.dating.options());
    manifest.set(arguments.set.iter().map(|change| (change.key.as_str(), &change.value))).or_exit(Exit::Usage)?;
    let read = |(name, source)| Ok((name, curve::read_metric(&source, options.dates())?));
    let question = Question {
        curves: arguments.metric.into_iter().map(read).collect::<Result<_>>()?,
        cluster: Cluster { period, tolerance, stabilization: arguments.default_stabilization, lag },
        replicas,
        duration,
        ready_after,
        by_hand: arguments.resize,
        outages: arguments.outage,
    };
    let answer = question.ask(&manifest).or_exit(Exit::Usage)?;
    if arguments.json { output::json(&json(&answer)) } else { output::line(text(&answer, &options.zone())) }?;
    arguments.plot.as_deref().map_or(Ok(()), |path| write_figure(&graph(&answer), path))
}
