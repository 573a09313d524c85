//! What Slurm, Torque and PBS print, and Slurm's configuration.

use std::hint::black_box;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{FORM_FEED, Input, any_accepts, recordings, write};
use crate::hpc::slurm::client::{Submitted, reserved_cpus};
use crate::hpc::slurm::gather::{self, Gathered};
use crate::hpc::slurm::sacct::Reader;
use crate::hpc::slurm::submit_line::Shape;
use crate::hpc::slurm::{sdiag, sinfo, squeue, submit};
use crate::hpc::torque::client::logs::parse_zone;
use crate::hpc::torque::client::{listing, submitted_id};
use crate::import::logs;
use crate::import::slurm::{Change, Site, history};
use crate::monitor::whitespace::script::{Script, most_ranks};
use crate::monitor::whitespace::{Selection, rank};

/// The first is the configuration, and the last has accounts.
const SLURM_FILES: [&str; 5] = ["slurm.conf", "topology.conf", "gres.conf", "included.conf", "database"];

/// Each of the four commands that read it.
pub fn sacct(input: Input<'_>) -> Result<()> {
    static SITE: LazyLock<Site> = LazyLock::new(|| {
        let conf = write("twin/slurm.conf", include_str!("../fixtures/twin/limits/slurm.conf"));
        Site::read(&conf, &[], None).unwrap()
    });
    let whitespace = |input: Input<'_>| {
        let selection = Selection { top: 2, keep_details: true, ..Selection::default() };
        rank(Reader::open(&input.file(), input.dates())?, selection).map(drop)
    };
    let import = |input: Input<'_>| recordings::summarize(logs::read_sacct(&input.file(), Some(&input.zone()), None)?);
    let twin = |input: Input<'_>| history::read(&input.file(), input.dates(), &SITE.config()?.0).map(drop);
    let trace = recordings::trace;
    // Eleven, which shares no factor with the number of any other choice.
    let commands: [super::Target; 11] =
        [whitespace, import, twin, trace, whitespace, twin, trace, whitespace, import, twin, trace];
    input.choose(commands)(input)
}

pub fn slurm_status(input: Input<'_>) -> Result<()> {
    let (text, zone) = (&input.text(), &input.zone());
    black_box((Script::preview(text), most_ranks(text), Shape::of(text).to_string(), Submitted::parse(text, text)));
    black_box((submit::parse_limits(text), text.lines().filter_map(submit::parse_node).count()));
    let [configuration, jobs] = [text.clone(), text.clone()];
    let gathered = Gathered { configuration, associations: String::new(), qos: String::new(), usage: None, jobs };
    black_box(gathered.with_pseudonyms());
    any_accepts([
        sdiag::parse(text, zone).map(drop),
        sinfo::parse(text).map(drop),
        squeue::parse(text, zone).map(drop),
        submit::parse_tasks(text).map(drop),
    ])
}

/// What `gather` filters, and the short answers of both systems.
pub fn replies(input: Input<'_>) -> Result<()> {
    let text = &input.text();
    let code = gather::code_of(text);
    assert!(!code.contains('#'));
    black_box((gather::priority_flags(&code), gather::lines_of_cloud_nodes(&code), reserved_cpus(text)));
    black_box((gather::only_shapes(&text.replace('|', "\u{1f}")), submitted_id(text)));
    parse_zone(text, Timestamp::UNIX_EPOCH).map(drop).context("no zone")
}

pub fn slurm_conf(input: Input<'_>) -> Result<()> {
    let (mut text, settings) = input.text_and_settings();
    // So that `Include`, which a backslash can break across lines, stays in the scratch folder.
    if text.contains('\\') || text.to_lowercase().contains("include") {
        text = text.replace('/', "_");
    }
    let mut parts = text.split(FORM_FEED);
    let [conf, .., database] =
        SLURM_FILES.map(|name| write(&format!("slurm/{name}"), parts.next().unwrap_or_default()));
    let database = Vec::from_iter((database.metadata()?.len() > 0).then_some(database));
    let version = input.choose(["", "17.11", "", "25.05", ""]).parse().ok();
    let changes = Vec::from_iter(settings.iter().filter_map(|setting| setting.parse::<Change>().ok()));
    Site::read(&conf, &database, version)?.changed(&changes)?.config().map(drop)
}

pub fn torque(input: Input<'_>) -> Result<()> {
    let (text, zone, files) = (input.text(), input.zone(), [input.file()]);
    let zone = input.choose([Some(&zone), None]);
    any_accepts([
        listing::jobs(&text, "").map(drop),
        listing::nodes(&text).map(drop),
        logs::read_server_logs(&files, zone).and_then(recordings::summarize),
        logs::read_accounting(&files, zone).and_then(recordings::summarize),
        recordings::trace(input),
    ])
}
