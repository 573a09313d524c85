//! `monitor mark`, `unmark` and `changes`.

use anyhow::Result;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::cli::output;
use crate::engine::model::{Span, Time};
use crate::monitor::changes::Change;
use crate::monitor::history::History;
use crate::monitor::{changes, period};
use crate::report::monitor as render;
use crate::sys::clock;
use crate::sys::exit::Exit;

/// By how much a person's clock may be ahead of this machine's.
const CLOCKS_DIFFER: Span = Span::secs(300);

pub fn mark(history: &History, text: &str, at: &str, zone: &TimeZone) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Exit::Usage.because("say what changed, as in `epumgmt monitor mark \"upgraded Slurm\"`"));
    }
    let now = clock::now();
    let at = period::moment(at, now, zone)?;
    if at > history.newest()?.map_or(now, |newest| newest.max(now)) + CLOCKS_DIFFER {
        let date = render::date(at, zone);
        return Err(Exit::Usage.because(format!("{date} is in the future; mark a change once it is made")));
    }
    let id = history.add_mark(at, text.trim())?;
    output::line(format_args!("Mark {id} is at {}.", render::date(at, zone)))
}

pub fn unmark(history: &History, id: i64) -> Result<()> {
    if history.remove_mark(id)? {
        return output::line(format_args!("Mark {id} is removed."));
    }
    Err(Exit::Input.because(format!("there is no mark {id}; `epumgmt monitor changes` lists them")))
}

pub fn changes(history: &History, window: Span, json: bool, zone: &TimeZone) -> Result<()> {
    #[derive(Serialize)]
    struct Document {
        window_s: Span,
        changes: Vec<Change>,
    }
    let changes = changes::compare(history, window, Time::NEVER)?;
    if json {
        return output::json(&Document { window_s: window, changes });
    }
    let tables: Vec<String> = changes.iter().map(|change| render::changes::table(change, zone).to_string()).collect();
    output::line(if tables.is_empty() { render::changes::NONE_YET.to_owned() } else { tables.join("\n\n") })
}
