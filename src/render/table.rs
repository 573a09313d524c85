//! A titled table of text, which the terminal and the HTML report both show.

use std::fmt;

use comfy_table::presets::NOTHING;

use crate::spelling::printable;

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
        let mut table = comfy_table::Table::new();
        table.load_style(NOTHING);
        for row in [&self.header].into_iter().filter(|header| !header.is_empty()).chain(&self.rows) {
            table.add_row(row.iter().map(|cell| printable(cell)));
        }
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        let indent = if self.title.is_empty() { "" } else { "  " };
        let title = (!self.title.is_empty()).then(|| printable(&self.title));
        let lines = table.lines().map(|line| format!("{indent}{}", line.trim_end()));
        out.write_str(&title.into_iter().chain(lines).collect::<Vec<_>>().join("\n"))
    }
}
