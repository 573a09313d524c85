//! Curves in CSV: a column of times, and either a column for each series or columns of text that name a row's series.

use anyhow::{Result, anyhow, bail};
use csv::StringRecord;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{MOST_SAMPLES, value};
use crate::engine::model::trace::curve::{Curve, Sample};
use crate::engine::model::{Span, Time};
use crate::import::trace::cells::{Moment, SPREADSHEET_DAYS, is_blank, words};
use crate::import::trace::rows::MOST_TITLE_LINES;
use crate::import::trace::{EARLIEST_UNIX_TIME, cells, rows};
use crate::sys::textfile::dates::{Dates, Stamp};
use crate::sys::textfile::{error_at, excerpt};

const TIME_WORDS: [&str; 9] = ["time", "timestamp", "date", "datetime", "ts", "t", "ds", "epoch", "unixtime"];
/// Each series has a copy of its row's labels and of its column's heading.
const LONGEST_NAME: usize = 4096;
const EXPECTED: &str = "a curve has a column of times and a column of numbers, as in `timestamp,value`";

struct Table {
    dates: Dates,
    delimiter: char,
    headings: StringRecord,
    /// Absent until the first row of samples under the headings.
    layout: Option<Layout>,
    /// One for each row.
    times: Vec<Moment>,
    /// Until the dates are settled, a sample's time is its place in `times`.
    curves: Vec<Curve>,
    places: FxHashMap<String, usize>,
    samples: usize,
    /// Why a number such as `1.600` is in doubt, which another with a plain decimal point settles.
    doubt: Option<(u64, String)>,
    has_decimal_points: bool,
}

struct Layout {
    time: usize,
    /// Where the date has a column of its own.
    clock: Option<usize>,
    seconds_in_unit: Option<f64>,
    columns: Vec<Column>,
}

#[derive(Clone, Copy, PartialEq)]
enum Column {
    /// Empty so far.
    Open,
    Labels,
    /// With the seconds that its heading says it is a rate for.
    Values(Option<f64>),
    Ignored,
}

pub fn read(text: &str, origin: &str, dates: Dates) -> Result<Vec<Curve>> {
    let (mut rows, delimiter) = rows::of_text(text, origin)?.ok_or_else(|| anyhow!("{origin} is empty; {EXPECTED}"))?;
    let mut table = Table {
        dates,
        delimiter,
        headings: StringRecord::new(),
        layout: None,
        times: Vec::new(),
        curves: Vec::new(),
        places: FxHashMap::default(),
        samples: 0,
        doubt: None,
        has_decimal_points: delimiter != ';',
    };
    let (mut row, mut titles) = (StringRecord::new(), 0);
    while rows.read(&mut row)? && titles <= MOST_TITLE_LINES {
        row.trim();
        if row.as_slice().is_empty() || row[0].starts_with(['#', '`']) {
            continue;
        }
        // Grafana writes one table after another for series that are not joined.
        let time = table.layout.as_ref().map(|layout| layout.time);
        if time.is_some_and(|time| row.get(time).is_some() && row.get(time) == table.headings.get(time)) {
            table.layout = None;
        }
        table.layout = table.layout.take().or_else(|| table.lay_out(&row));
        if table.layout.is_some() {
            titles = 0;
            table.take(&row, rows.line()).map_err(|cause| rows.error(cause))?;
        } else {
            (table.headings, titles) = (row.clone(), titles + 1);
        }
    }
    if table.times.is_empty() || titles > MOST_TITLE_LINES {
        bail!("{origin} has no rows with a time; {EXPECTED}");
    }
    if let Some((line, cause)) = table.doubt.as_ref().filter(|_| !table.has_decimal_points) {
        return Err(error_at(origin, *line, cause));
    }
    table.finish().map_err(|cause| anyhow!("{origin}: {cause}"))
}

impl Table {
    fn heading(&self, index: usize) -> &str {
        self.headings.get(index).unwrap_or_default()
    }

    /// Absent unless `row` is a row of samples.
    fn lay_out(&mut self, row: &StringRecord) -> Option<Layout> {
        let named = |name: &str| self.headings.iter().position(|heading| heading.eq_ignore_ascii_case(name));
        let apart = named("date").zip(named("time"));
        let is_of_time = |heading: &str| words(heading).first().is_some_and(|word| TIME_WORDS.contains(&word.as_str()));
        let by_name = apart.map(|(date, _)| date).or_else(|| self.headings.iter().position(is_of_time));
        let is_date = |cell: &str| cell.replace(',', ".").parse::<f64>().is_err() && self.dates.read(cell).is_some();
        let dated = Vec::from_iter(row.iter().map(is_date));
        // `event_time` is an instant, and `wait_time` a value.
        let is_unix = |(cell, heading): (&str, &str)| {
            cell.parse().is_ok_and(|at: f64| at >= EARLIEST_UNIX_TIME)
                && words(heading).iter().any(|word| TIME_WORDS.contains(&word.as_str()))
        };
        let by_content =
            || dated.iter().position(|is| *is).or_else(|| row.iter().zip(&self.headings).position(is_unix));
        let time = by_name.or_else(by_content).unwrap_or(0);
        let seconds_in_unit = words(self.heading(time)).last().and_then(|unit| cells::seconds_in(unit));
        // A data frame numbers its rows in a first column without a heading.
        let is_index = |index: usize| index == 0 && self.headings.get(0) == Some("");
        let clock = apart.map(|(_, clock)| clock);
        let count = row.len().max(self.headings.len());
        // Such as the end of each step, which would make every row a series of its own.
        let is_other_date = |index: usize| count > 2 && dated.get(index) == Some(&true);
        let is_ignored = |index| index == time || Some(index) == clock || is_index(index) || is_other_date(index);
        let columns = (0..count).map(|index| if is_ignored(index) { Column::Ignored } else { Column::Open }).collect();
        let layout = Layout { time, clock, seconds_in_unit, columns };
        // Under a heading that says so, a bad time is an error and not one more title.
        let is_sample = by_name.is_some_and(|_| self.headings.iter().filter(|cell| !cell.is_empty()).count() > 1)
            && row.get(time).is_some_and(|cell| cell.contains(|c: char| c.is_ascii_digit()));
        // So is one that begins as times do, beside nothing but numbers.
        let values = Vec::from_iter(row.iter().enumerate().filter(|&(index, cell)| index != time && !cell.is_empty()));
        let is_mistyped = row.get(time).is_some_and(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
            && !values.is_empty()
            && values.iter().all(|(_, cell)| cell.parse::<f64>().is_ok());
        (count > 1 && (is_sample || is_mistyped || layout.moment(row, self.delimiter, &mut self.dates).is_ok()))
            .then_some(layout)
    }

    fn take(&mut self, row: &StringRecord, line: u64) -> Result<(), String> {
        let Some(mut layout) = self.layout.take() else { return Ok(()) };
        let at = Time(self.times.len() as i64);
        self.times.push(layout.moment(row, self.delimiter, &mut self.dates)?);
        if row.iter().skip(layout.columns.len()).any(|cell| !cell.is_empty())
            || row.iter().skip(self.headings.len()).any(|cell| !cell.is_empty()) && self.headings.len() > 1
        {
            return Err("this row has more cells than headings; quote a number that holds the delimiter".into());
        }
        let is_only_column = layout.columns.iter().filter(|column| **column != Column::Ignored).count() == 1;
        let mut labels = String::new();
        for (index, (cell, column)) in row.iter().zip(&mut layout.columns).enumerate() {
            if *column == Column::Open && !is_blank(cell) {
                *column = self.kind_of(index, cell, is_only_column);
            }
            if *column == Column::Labels {
                labels.extend([cell, " "]);
            }
        }
        for (index, column) in layout.columns.iter().enumerate() {
            let per_heading = match *column {
                Column::Values(per) => per,
                Column::Open => None,
                Column::Labels | Column::Ignored => continue,
            };
            let value = self.value(row.get(index).unwrap_or_default(), line)?;
            let name = match self.heading(index) {
                "" => format!("{labels}column {}", index + 1),
                heading => format!("{labels}{heading}"),
            };
            if name.len() > LONGEST_NAME {
                let start = excerpt(&name, 40);
                return Err(format!("the series `{start}` has a name longer than the limit of {LONGEST_NAME} bytes"));
            }
            let place = *self.places.entry(name).or_insert_with_key(|name| {
                self.curves.push(Curve { name: name.clone(), ..Curve::default() });
                self.curves.len() - 1
            });
            let per = value.as_ref().and_then(|value| value.per).or(per_heading);
            self.curves[place].period = per.map(Span::from_seconds).or(self.curves[place].period);
            self.curves[place].samples.push(Sample { at, value: value.map(|value| value.number / per.unwrap_or(1.0)) });
            self.samples += 1;
        }
        self.layout = Some(layout);
        if self.samples.max(self.times.len()) > MOST_SAMPLES || self.curves.len() > super::MOST_SERIES {
            return Err(format!(
                "the file has more than the limit of {MOST_SAMPLES} samples, or of {} series",
                super::MOST_SERIES
            ));
        }
        Ok(())
    }

    /// A number that cannot be read must be refused, and not become a series' name.
    fn kind_of(&self, index: usize, first_cell: &str, is_only_column: bool) -> Column {
        let is_name = words(self.heading(index)).first().is_some_and(|word| ["series", "metric"].contains(&&**word));
        let number = first_cell.split(char::is_whitespace).next().unwrap_or_default().trim_end_matches('%');
        let is_number = number.replace(',', "").parse::<f64>().is_ok() || value::read(first_cell, ',').is_ok();
        if is_only_column || is_number && !is_name {
            Column::Values(value::period_of_heading(self.heading(index)))
        } else {
            Column::Labels
        }
    }

    fn value(&mut self, cell: &str, line: u64) -> Result<Option<value::Value>, String> {
        let read = value::read(cell, self.delimiter);
        match read {
            Err(cause) if self.delimiter == ';' && !cell.contains(',') => {
                self.doubt.get_or_insert((line, cause));
                value::read(cell, ',')
            }
            _ => {
                self.has_decimal_points |= cell.contains('.') && !cell.contains(',');
                read
            }
        }
    }

    fn finish(mut self) -> Result<Vec<Curve>, String> {
        self.curves.retain(|curve| curve.samples.iter().any(|sample| sample.value.is_some()));
        if self.curves.is_empty() {
            return Err(format!("no column has a number; {EXPECTED}"));
        }
        self.read_spreadsheet_days();
        let is_dated = |moment: &Moment| matches!(moment, Moment::Date(_));
        if self.times.iter().any(is_dated) && !self.times.iter().all(is_dated) {
            return Err("some times are dates and others plain seconds".into());
        }
        let order = self.dates.order()?;
        for curve in &mut self.curves {
            // In the hour that autumn repeats, a time's second use is the later one.
            let mut repeated = FxHashSet::default();
            for sample in &mut curve.samples {
                let (earlier, later) = self.times[sample.at.0 as usize].readings(order);
                sample.at = if earlier == later || repeated.insert(earlier) { earlier } else { later };
            }
        }
        Ok(self.curves)
    }

    /// A spreadsheet saves a date that has lost its format as a count of days.
    fn read_spreadsheet_days(&mut self) {
        let days = |moment: &Moment| moment.plain().map(Span::seconds).filter(|days| SPREADSHEET_DAYS.contains(days));
        let Some(days) = self.times.iter().map(days).collect::<Option<Vec<f64>>>() else { return };
        if days.iter().any(|days| days.fract() != 0.0) {
            let stamps: Option<Vec<Stamp>> = days.iter().map(|days| self.dates.read(&days.to_string())).collect();
            self.times =
                stamps.map_or(std::mem::take(&mut self.times), |all| all.into_iter().map(Moment::Date).collect());
        }
    }
}

impl Layout {
    fn moment(&self, row: &StringRecord, delimiter: char, dates: &mut Dates) -> Result<Moment, String> {
        let cell = row.get(self.time).unwrap_or_default();
        match self.clock.and_then(|clock| row.get(clock)) {
            Some(clock) => Moment::read(&format!("{cell} {clock}"), None, delimiter, dates),
            None => Moment::read(cell, self.seconds_in_unit, delimiter, dates),
        }
    }
}
