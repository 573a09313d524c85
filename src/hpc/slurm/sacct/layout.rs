//! How a line divides into cells.

use std::ops::Range;

#[derive(Clone, Debug)]
pub enum Layout {
    Delimited(String),
    /// sacct's default: each column has a width in bytes, and a space after it.
    Padded(Vec<usize>),
}

pub fn is_padding(c: char) -> bool {
    c == ' ' || c == '"'
}

impl Layout {
    /// The delimiter is what follows the header's first name.
    pub fn of_header(line: &str) -> Self {
        let mut gaps = line.split(|c: char| c.is_alphanumeric() || c == '_').map(|gap| gap.trim_matches(is_padding));
        let gap = gaps.find(|gap| !gap.is_empty()).unwrap_or("|");
        // An unnamed column leaves two delimiters side by side.
        let first = &gap[..gap.ceil_char_boundary(1)];
        let is_repeated = gap.split(first).all(|rest| rest.trim_matches(is_padding).is_empty());
        Self::Delimited(if is_repeated { first } else { gap }.to_owned())
    }

    /// From the dashes under a padded header.
    pub fn of_ruler(line: &str) -> Option<Self> {
        let is_ruler = line.starts_with('-') && line.bytes().all(|byte| matches!(byte, b'-' | b' '));
        is_ruler.then(|| Self::Padded(line.split_whitespace().map(str::len).collect()))
    }

    pub fn delimiter(&self) -> Option<&str> {
        match self {
            Self::Delimited(delimiter) => Some(delimiter),
            Self::Padded(_) => None,
        }
    }

    /// Whether `line` ends within a cell that a spreadsheet quoted.
    pub fn ends_in_quotes(&self, line: &str) -> bool {
        let Some(&[delimiter]) = self.delimiter().map(str::as_bytes) else { return false };
        if !(matches!(delimiter, b',' | b';' | b'\t') && line.contains('"') || line.starts_with('"')) {
            return false;
        }
        let (mut is_open, mut may_open) = (false, true);
        for byte in line.bytes() {
            let toggles = byte == b'"' && (is_open || may_open);
            is_open ^= toggles;
            // A quote that follows a closing one is a quote within the cell.
            may_open = toggles || byte == delimiter;
        }
        is_open
    }

    /// Finds the cells of `line`. A line that a spreadsheet quoted is rewritten without its quotes.
    pub fn split(&self, line: &mut String, cells: &mut Vec<Range<usize>>) {
        cells.clear();
        match self {
            Self::Delimited(delimiter) => by_delimiter(line, delimiter, cells),
            Self::Padded(widths) => by_width(line, widths, cells),
        }
    }
}

fn by_delimiter(line: &mut String, delimiter: &str, cells: &mut Vec<Range<usize>>) {
    let mut start = 0;
    if let [delimiter] = *delimiter.as_bytes() {
        let is_quoted = match delimiter {
            b',' | b';' | b'\t' => line.contains('"'),
            _ => line.starts_with('"') && line.ends_with('"'),
        };
        if is_quoted {
            return unquote(line, delimiter, cells);
        }
        for (block, offset) in line.as_bytes().chunks(64).zip((0..).step_by(64)) {
            // A mask first, since a branch for each byte is mispredicted at each cell.
            let mut found = places_of(delimiter, block);
            while found != 0 {
                let at = offset + found.trailing_zeros() as usize;
                cells.push(start..at);
                (start, found) = (at + 1, found & (found - 1));
            }
        }
    } else {
        for (at, delimiter) in line.match_indices(delimiter) {
            cells.push(start..at);
            start = at + delimiter.len();
        }
    }
    cells.push(start..line.len());
}

/// One bit for each byte of `block` that is `wanted`.
fn places_of(wanted: u8, block: &[u8]) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    let (words, tail) = block.as_chunks::<8>();
    let tail = tail.iter().rev().fold(0, |bits, byte| bits << 1 | u64::from(*byte == wanted));
    words.iter().rev().fold(tail, |bits, word| {
        let differences = u64::from_le_bytes(*word) ^ u64::from_le_bytes([wanted; 8]);
        let tops = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        // The product collects the eight top bits in the highest byte.
        bits << 8 | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
    })
}

/// sacct cuts text to its column's width, but lets a long time push the rest of the line along.
fn by_width(line: &str, widths: &[usize], cells: &mut Vec<Range<usize>>) {
    let mut start = 0;
    for width in widths {
        let edge = line.len().min(start + width);
        let end = line.as_bytes()[edge..].iter().position(|byte| *byte == b' ').map_or(line.len(), |gap| edge + gap);
        cells.push(start..end);
        start = line.len().min(end + 1);
    }
}

fn unquote(line: &mut String, delimiter: u8, cells: &mut Vec<Range<usize>>) {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).delimiter(delimiter).buffer_capacity(line.len());
    let record = builder.from_reader(line.as_bytes()).records().next().and_then(Result::ok).unwrap_or_default();
    line.clear();
    for cell in &record {
        cells.push(line.len()..line.len() + cell.len());
        line.push_str(cell);
        line.push(char::from(delimiter));
    }
}
