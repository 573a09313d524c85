//! A titled table of text, which the terminal and the HTML report both show.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;

use tabwriter::TabWriter;

use crate::engine::analysis::verdict::Verdict;
use crate::engine::model::wording::printable;

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub title: String,
    /// Empty for a table of names and values.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The cells that a page colours, by row and column.
    tints: BTreeMap<(usize, usize), Verdict>,
}

impl Table {
    pub fn new(title: &str, header: &[&str]) -> Self {
        Self { title: title.to_owned(), header: header.iter().map(ToString::to_string).collect(), ..Self::default() }
    }

    /// The heading of a column, which a narrow page repeats in each of its cells.
    pub fn name_of(&self, column: &usize) -> &str {
        self.header.get(*column).map_or("", String::as_str)
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = impl ToString>) {
        self.rows.push(row.into_iter().map(|cell| cell.to_string()).collect());
    }

    /// A row whose cells are coloured where they are verdicts.
    pub fn push_verdicts<'a>(&mut self, name: &'a str, cells: impl Iterator<Item = &'a str> + Clone) {
        self.push([name].into_iter().chain(cells.clone()));
        for (column, cell) in (1..).zip(cells) {
            let verdicts = [Verdict::Pass, Verdict::Unknown, Verdict::Fail].into_iter();
            verdicts.filter(|verdict| verdict.to_string() == cell).for_each(|verdict| self.tint(column, verdict));
        }
    }

    /// Colours a cell of the last row.
    pub fn tint(&mut self, column: usize, verdict: Verdict) {
        self.tints.insert((self.rows.len().saturating_sub(1), column), verdict);
    }

    pub fn tint_of(&self, row: &usize, column: &usize) -> Option<Verdict> {
        self.tints.get(&(*row, *column)).copied()
    }
}

/// Aligned columns under the title, without a final newline.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut columns = TabWriter::new(Vec::new()).minwidth(0).padding(2);
        for row in [&self.header].into_iter().filter(|header| !header.is_empty()).chain(&self.rows) {
            let cells: String = row.iter().map(|cell| printable(cell) + "\t").collect();
            writeln!(columns, "{cells}").map_err(|_| fmt::Error)?;
        }
        let text = columns.into_inner().map_err(|_| fmt::Error)?;
        let (indent, mut newline) = if self.title.is_empty() { ("", "") } else { ("  ", "\n") };
        out.write_str(&printable(&self.title))?;
        for line in String::from_utf8_lossy(&text).lines() {
            write!(out, "{}{indent}{}", std::mem::replace(&mut newline, "\n"), line.trim_end())?;
        }
        Ok(())
    }
}

/// Those that have rows, with a blank line between each two.
pub fn text(tables: impl IntoIterator<Item = Table>) -> String {
    let shown = tables.into_iter().filter(|table| !table.rows.is_empty());
    Vec::from_iter(shown.map(|table| table.to_string())).join("\n\n")
}

/// The class of a page's table with so many columns. Where they cannot fit, page.css makes each row a card.
pub fn width_class(columns: usize) -> &'static str {
    match columns {
        ..=3 => "narrow",
        4..=12 => "wide",
        _ => "wide widest",
    }
}

/// Whether a cell has a word that a page may have to break.
pub fn has_long_word(cell: &str) -> bool {
    cell.split(' ').any(|word| word.chars().nth(16).is_some())
}
