//! Text and tables as GitHub's and GitLab's Markdown. They get passed on, so what looks like a secret is masked.

use super::table::Table;
use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::wording::printable;
use crate::sys::secret::redact;

/// On one line, with nothing in it that would be taken for markup.
pub fn text(text: &str) -> String {
    let characters: Vec<char> = printable(&redact(text)).chars().collect();
    let is_in_word = |place: usize| {
        place > 0
            && characters[place - 1].is_alphanumeric()
            && characters.get(place + 1).is_some_and(|c| c.is_alphanumeric())
    };
    let escaped = characters.iter().enumerate().flat_map(|(place, &c)| {
        let is_markup = "\\`*[]<>|~&#$".contains(c) || (c == '_' && !is_in_word(place));
        is_markup.then_some('\\').into_iter().chain([c])
    });
    escaped.collect()
}

/// Verdicts that do not pass are bold.
pub fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let width = table.rows.iter().map(Vec::len).max().unwrap_or_default().max(table.header.len());
    let header = (0..width).map(|column| table.header.get(column).map(|name| text(name)).unwrap_or_default());
    let rows = table.rows.iter().enumerate().map(|(row, cells)| {
        let cell = |(column, cell): (usize, &String)| match table.tint_of(&row, &column) {
            Some(verdict) if verdict != Verdict::Pass => format!("**{}**", text(cell)),
            _ => text(cell),
        };
        line(cells.iter().enumerate().map(cell).collect())
    });
    let title = (!table.title.is_empty()).then(|| format!("### {}\n", text(&table.title)));
    let head = [line(header.collect()), line(vec!["---".to_owned(); width])];
    title.into_iter().chain(head).chain(rows).collect::<Vec<_>>().join("\n")
}
