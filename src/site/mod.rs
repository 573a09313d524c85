//! Makes any of the monitor's pages, for the server and for a folder alike.

pub mod server;

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;

use crate::engine::model::Time;
use crate::hpc::slurm::Slurm;
use crate::monitor::history::History;
use crate::monitor::period;
use crate::monitor::period::Period;
use crate::monitor::snapshot::Snapshot;
use crate::monitor::whitespace::{Report, Selection, live};
use crate::report::monitor::pages::{Frame, Page, When};
use crate::report::monitor::{pages, plots};

pub struct Site {
    pub history: PathBuf,
    pub slurm: Slurm,
    pub zone: TimeZone,
    pub has_whitespace: bool,
    /// Users' job scripts may hold secrets.
    pub shows_scripts: bool,
}

struct Made {
    html: String,
    /// Why the page holds no report.
    failure: Option<anyhow::Error>,
    /// Whether it lacks the nodes as they are now, because the controller did not answer.
    lacks_nodes: bool,
}

fn needs_accounting(page: Page) -> bool {
    matches!(page, Page::WhitespaceYesterday | Page::WhitespaceToday)
}

impl Site {
    fn pages(&self) -> Vec<Page> {
        Page::all().filter(|page| self.has_whitespace || !needs_accounting(*page)).collect()
    }

    fn frame(&self, current: Page) -> Frame {
        Frame { pages: self.pages(), current, zone: self.zone.clone() }
    }

    /// The page at the site's root. Why a history cannot be read is for that page to say.
    fn index(&self, until: Time) -> Page {
        Page::Plots(
            History::open(&self.history).and_then(|history| plots::opening(&history, until)).unwrap_or(plots::DAY),
        )
    }

    /// A running monitor gives its own `snapshot`, and then has a page even without a history.
    async fn make(&self, page: Page, when: When, snapshot: Option<Snapshot>) -> Result<Made> {
        let (frame, path, until) = (self.frame(page), self.history.clone(), when.time());
        let day = |name: &str| period::moment(name, until, &self.zone);
        // Drawing takes long enough to make a sample late, so it has a thread of its own.
        let drawn = match page {
            Page::Plots(length) => tokio::task::spawn_blocking(move || {
                let draw = |history: &History| plots::draw(history, length, until, &frame.zone);
                match snapshot {
                    Some(snapshot) => {
                        pages::plots(&frame, when, &snapshot, History::open(&path).and_then(|history| draw(&history)))
                    }
                    None => {
                        let history = History::open(&path)?;
                        pages::plots(&frame, when, &Snapshot::recall(&history, until)?, Ok(draw(&history)?))
                    }
                }
            }),
            Page::Changes(side) => {
                tokio::task::spawn_blocking(move || pages::changes(&frame, &History::open(&path)?, side, until))
            }
            Page::WhitespaceYesterday => return self.whitespace(&frame, day("yesterday")?, day("today")?, when).await,
            Page::WhitespaceToday => return self.whitespace(&frame, day("today")?, until, when).await,
        };
        Ok(Made { html: drawn.await??, failure: None, lacks_nodes: false })
    }

    async fn report(&self, period: Period, when: When) -> Result<Report> {
        let selection =
            Selection { period, finished: true, top: Selection::USUAL_TOP, keep_details: true, ..Selection::default() };
        if matches!(when, When::Now(_)) {
            return live::report(&self.slurm, selection, self.shows_scripts).await;
        }
        let mut report = live::of_jobs(&self.slurm, selection).await?;
        if self.shows_scripts {
            live::add_scripts(&self.slurm, &mut report).await;
        }
        Ok(report)
    }

    async fn whitespace(&self, frame: &Frame, since: Time, until: Time, when: When) -> Result<Made> {
        Ok(match self.report(Period { since: Some(since), until: Some(until) }, when).await {
            Ok(report) => {
                Made { html: pages::whitespace(frame, &report)?, failure: None, lacks_nodes: report.nodes.is_none() }
            }
            Err(error) => Made { html: pages::failure(frame, &error)?, failure: Some(error), lacks_nodes: true },
        })
    }

    /// Writes every page. A report that cannot be made fails the command, after the rest is written.
    pub async fn write(&self, folder: &Path, when: When) -> Result<()> {
        let (mut failure, index) = (None, self.index(when.time()));
        // A report from an earlier call would stay published, with whatever it shows.
        for page in Page::all().filter(|page| !self.pages().contains(page)) {
            withdraw(&folder.join(page.file()))?;
        }
        for page in self.pages() {
            let made = self.make(page, when, None).await?;
            publish(&folder.join(page.file()), &made.html)?;
            if page == index {
                publish(&folder.join("index.html"), &made.html)?;
            }
            failure = failure.or(made.failure);
        }
        failure.map_or(Ok(()), |error| Err(error.context("the plots are written, but not the whitespace report")))
    }
}

/// Removes a page, if it is one of ours.
fn withdraw(path: &Path) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|html| pages::is_ours(&html)) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}

/// Replaces the file in one step, so that a web server never sends half of it. The umask decides who may read it.
pub fn publish(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        if fs::symlink_metadata(path).is_ok_and(|target| !target.is_file()) {
            return fs::write(path, text);
        }
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
