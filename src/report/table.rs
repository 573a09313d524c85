//! A titled table of text, which the terminal and the HTML report both show.

use std::fmt;
use std::io::Write;

use tabwriter::TabWriter;

use crate::engine::model::wording::printable;

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub title: String,
    /// Empty for a table of names and values.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(title: &str, header: &[&str]) -> Self {
        Self { title: title.to_owned(), header: header.iter().map(ToString::to_string).collect(), rows: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = impl ToString>) {
        self.rows.push(row.into_iter().map(|cell| cell.to_string()).collect());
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
