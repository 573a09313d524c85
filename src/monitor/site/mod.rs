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
use crate::monitor::whitespace::{Selection, live};
use crate::report::monitor::pages;
use crate::report::monitor::pages::{Frame, Page};
use crate::sys::clock;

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
}

fn needs_accounting(page: Page) -> bool {
    matches!(page, Page::WhitespaceYesterday | Page::WhitespaceToday)
}

impl Site {
    fn pages(&self) -> Vec<Page> {
        Page::all().filter(|page| self.has_whitespace || !needs_accounting(*page)).collect()
    }

    /// Plots end at `until`.
    async fn make(&self, page: Page, until: Time) -> Result<Made> {
        let frame = Frame { pages: self.pages(), current: page, zone: self.zone.clone() };
        let path = self.history.clone();
        // Drawing takes long enough to make a sample late, so it has a thread of its own.
        let drawn = match page {
            Page::Plots(length) => {
                tokio::task::spawn_blocking(move || pages::plots(&frame, &History::open(&path)?, length, until))
            }
            Page::Changes => tokio::task::spawn_blocking(move || pages::changes(&frame, &History::open(&path)?)),
            Page::WhitespaceYesterday => return self.whitespace(&frame, Period::yesterday(&self.zone)?).await,
            Page::WhitespaceToday => {
                let now = clock::now();
                let today = Period { since: Some(period::moment("today", now, &self.zone)?), until: Some(now) };
                return self.whitespace(&frame, today).await;
            }
        };
        Ok(Made { html: drawn.await??, failure: None })
    }

    async fn whitespace(&self, frame: &Frame, period: Period) -> Result<Made> {
        let selection =
            Selection { period, finished: true, top: Selection::USUAL_TOP, keep_details: true, ..Selection::default() };
        Ok(match live::report(&self.slurm, selection, self.shows_scripts).await {
            Ok(report) => Made { html: pages::whitespace(frame, &report)?, failure: None },
            Err(error) => Made { html: pages::no_whitespace(frame, &error)?, failure: Some(error) },
        })
    }

    /// Writes every page. A report that cannot be made fails the command, after the rest is written.
    pub async fn write(&self, folder: &Path, until: Time) -> Result<()> {
        let mut failure = None;
        // A report from an earlier call would stay published, with whatever it shows.
        for page in Page::all().filter(|page| !self.pages().contains(page)) {
            withdraw(&folder.join(page.file()))?;
        }
        for page in self.pages() {
            let made = self.make(page, until).await?;
            publish(&folder.join(page.file()), &made.html)?;
            if page == Page::INDEX {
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
