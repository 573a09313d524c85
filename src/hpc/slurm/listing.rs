//! The tables that `squeue` and `sinfo` print: a header, then rows that are delimited or aligned with spaces.

use std::borrow::Cow;

use anyhow::{Result, bail};

/// The rows that could be read, and the numbers of the lines that could not.
#[derive(Clone, Debug)]
pub struct Listed<T> {
    pub rows: Vec<T>,
    pub bad_lines: Vec<usize>,
}

pub struct Cells<'a> {
    names: &'a [String],
    cells: Vec<Cow<'a, str>>,
}

impl Cells<'_> {
    /// The cell under the first of these headings that the table has, or nothing.
    pub fn get(&self, headings: &[&str]) -> &str {
        let place = headings.iter().find_map(|heading| self.names.iter().position(|name| name == heading));
        place.and_then(|place| self.cells.get(place)).map_or("", |cell| cell.trim_matches([' ', '"']))
    }
}

/// Where each column starts. Slurm cuts a long value at its column's edge and leaves no space after it.
fn column_starts(header: &str) -> Vec<usize> {
    let bytes = header.as_bytes();
    let is_space = |at: usize| bytes.get(at).is_none_or(u8::is_ascii_whitespace);
    if is_space(0) {
        let ends = (1..=bytes.len()).filter(|&at| is_space(at) && !is_space(at - 1));
        let mut starts: Vec<usize> = [0].into_iter().chain(ends).collect();
        starts.pop();
        starts
    } else {
        (0..bytes.len()).filter(|&at| !is_space(at) && (at == 0 || is_space(at - 1))).collect()
    }
}

/// A format's widths may be too narrow or mixed in alignment, so a row is read by its words where those fit better.
fn by_width<'a>(line: &'a str, starts: &[usize], flush_left: bool) -> Option<Vec<Cow<'a, str>>> {
    let edge = |column: usize| starts.get(column).map_or(line.len(), |&start| start.min(line.len()));
    let cell = |column| String::from_utf8_lossy(&line.as_bytes()[edge(column)..edge(column + 1)]);
    let cells: Vec<Cow<str>> = (0..starts.len()).map(cell).collect();
    if flush_left && cells.iter().all(|cell| !cell.starts_with(' ') || cell.trim().is_empty()) {
        return Some(cells);
    }
    let words: Vec<Cow<str>> = line.split_whitespace().map(Cow::Borrowed).collect();
    if words.len() == starts.len() { Some(words) } else { (!flush_left).then_some(cells) }
}

/// A row that a spreadsheet saved, with quotes around the cells that hold its delimiter.
fn as_csv(line: &str, delimiter: char) -> Option<Vec<Cow<'_, str>>> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).delimiter(delimiter as u8).from_reader(line.as_bytes());
    Some(reader.records().next()?.ok()?.iter().map(|cell| cell.to_owned().into()).collect())
}

fn by_delimiter(line: &str, delimiter: char, width: usize, free_text: usize) -> Option<Vec<Cow<'_, str>>> {
    if ['\t', ';', ','].contains(&delimiter)
        && line.contains('"')
        && let Some(cells) = as_csv(line, delimiter).filter(|cells| cells.len() == width)
    {
        return Some(cells);
    }
    let mut left = line.splitn(free_text + 1, delimiter);
    let mut cells: Vec<&str> = left.by_ref().take(free_text).collect();
    cells.extend(left.next()?.rsplitn(width - free_text, delimiter));
    cells[free_text..].reverse();
    (cells.len() == width).then(|| cells.into_iter().map(Cow::Borrowed).collect())
}

/// `None` if the columns are aligned with spaces.
fn delimiter(header: &str) -> Option<char> {
    let is_aligned = header.starts_with(' ') || header.contains("  ");
    ['|', '\t', ';', ','].into_iter().find(|c| header.contains(*c)).or((!is_aligned).then_some(' '))
}

/// Reads the table whose header has the heading `key`. Surplus delimiters belong to the `free_text` column.
pub fn parse<T>(text: &str, key: &str, free_text: &str, read: impl Fn(&Cells) -> Option<T>) -> Result<Listed<T>> {
    let mut listed = Listed { rows: Vec::new(), bad_lines: Vec::new() };
    let headings = |line: &str| -> Vec<String> {
        let upper = line.to_uppercase();
        match delimiter(line) {
            Some(delimiter) => upper.split(delimiter).map(|name| name.trim_matches([' ', '"']).to_owned()).collect(),
            None => upper.split_whitespace().map(str::to_owned).collect(),
        }
    };
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| line.contains(char::is_alphanumeric)).peekable();
    if lines.peek().is_none() {
        return Ok(listed);
    }
    let Some((_, header)) = lines.find(|(_, line)| headings(line).iter().any(|name| name == key)) else {
        bail!("there is no header line with a {key} column");
    };
    let (names, delimiter, starts) = (headings(header), delimiter(header), column_starts(header));
    let free_text = names.iter().position(|name| name == free_text).unwrap_or(names.len() - 1);
    for (number, line) in lines.filter(|(_, line)| *line != header) {
        let cells = match delimiter {
            Some(delimiter) => by_delimiter(line, delimiter, names.len(), free_text),
            None => by_width(line, &starts, !header.starts_with(' ')),
        };
        match cells.and_then(|cells| read(&Cells { names: &names, cells })) {
            Some(row) => listed.rows.push(row),
            None => listed.bad_lines.push(number),
        }
    }
    Ok(listed)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_delimiter_stays_in_a_quoted_cell_and_in_the_free_text() {
        let table = "JOBID,NODELIST,NAME,STATE\n1,\"n[1,2]\",a,RUNNING\n2,n3,5\" b,c,PENDING\n";
        let row = |row: &super::Cells| Some(["NODELIST", "NAME", "STATE"].map(|name| row.get(&[name])).join("|"));
        assert_eq!(super::parse(table, "JOBID", "NAME", row).unwrap().rows, ["n[1,2]|a|RUNNING", "n3|5\" b,c|PENDING"]);
    }
}
