//! Writes CSV that a spreadsheet opens as data.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::engine::model::wording::printable_lines;

/// Writes the header, then each row as it is produced.
pub fn write<Row: IntoIterator<Item = impl AsRef<str>>>(
    out: impl Write,
    header: &[impl AsRef<str>],
    rows: impl IntoIterator<Item = Row>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    write_row(&mut writer, header)?;
    rows.into_iter().try_for_each(|row| write_row(&mut writer, row))?;
    writer.flush()
}

/// A value that is not known is an empty cell.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn write_row(writer: &mut csv::Writer<impl Write>, row: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
    let cells =
        row.into_iter().try_for_each(|cell| writer.write_field(inert(&printable_lines(cell.as_ref())).as_bytes()));
    // The kind tells a closed pipe from a failure.
    cells.and_then(|()| writer.write_record(None::<&[u8]>)).map_err(|error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    })
}

/// A leading apostrophe keeps text from being read as a formula. Numbers stay as they are.
fn inert(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    if is_formula && !cell.parse().is_ok_and(f64::is_finite) { format!("'{cell}").into() } else { cell.into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let mut out = Vec::new();
        super::write(&mut out, &["a", "b"], [["=1+1", "-2.5"], [" @SUM(A1)", "-inf"], ["x,\"y\"", "\x1b[2J"]]).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), "a,b\n'=1+1,-2.5\n' @SUM(A1),'-inf\n\"x,\"\"y\"\"\",\u{fffd}[2J\n");
    }
}
