//! `--from` and `--to`.

use anyhow::Result;
use clap::Args;

use crate::engine::analysis::History;
use crate::engine::model::wording::duration;
use crate::engine::model::{Span, Time};
use crate::report::graph::{Window, time_range};
use crate::sys::exit::Exit;

#[derive(Args)]
pub struct WindowChoice {
    /// Show the run only from this time of it on, such as 47m or 2820
    #[arg(long, value_name = "TIME")]
    from: Option<Span>,
    /// Show the run only until this time of it
    #[arg(long, value_name = "TIME")]
    to: Option<Span>,
}

impl WindowChoice {
    pub fn of(&self, history: &History) -> Result<Window> {
        let time = |given: Option<Span>, otherwise: Time| given.map_or(otherwise, |span| Time::ZERO + span);
        let window = Window { from: time(self.from, Window::WHOLE.from), to: time(self.to, Window::WHOLE.to) };
        if window.from >= window.to {
            return Err(Exit::Usage.because("--from must come before --to"));
        }
        if window != Window::WHOLE && window.cut(time_range(history)).is_empty() {
            let end = duration(history.end().max(history.last_end().unwrap_or_default()).seconds());
            return Err(Exit::Usage.because(format!("--from and --to leave nothing of the run, which ends at {end}")));
        }
        Ok(window)
    }
}
