//! Turns results into tables, graphs and pages. Nothing here prints or writes files.

pub mod chart;
pub mod compare;
pub mod csv;
pub mod elasticity;
pub mod export;
pub mod graph;
mod heading;
pub mod junit;
mod markdown;
pub mod monitor;
pub mod run_page;
pub mod scaler_replay;
pub mod schedule;
mod script;
pub mod search;
pub mod sharing;
pub mod summary;
pub mod sweep;
pub mod table;
pub mod twin;

/// A page's markup. Its template has escaped users' text, but HTML has no escape for a control character.
pub fn html(page: &impl askama::Template) -> anyhow::Result<String> {
    Ok(crate::engine::model::wording::printable_lines(&page.render()?).into_owned())
}
