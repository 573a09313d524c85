//! A long table. The page shows its first rows as text; its script sorts, searches and follows all of them.
//!
//! scripts/data.js has the same types.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::engine::analysis::History;
use crate::engine::model::Span;
use crate::engine::model::wording::{duration, number};
use crate::report::chart::Packed;

const ROWS_AS_TEXT: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Kind {
    Count,
    /// Seconds of the run. The first such column is when the row begins.
    Moment,
    Length,
    /// A length, which is also how long the row lasts.
    Lasting,
    /// An index into the column's words.
    Words,
    /// An index into `History::jobs`, which is the job's key.
    Job,
    /// The same for `History::workers`.
    Worker,
}

struct Column {
    name: &'static str,
    kind: Kind,
    /// NaN where there is none.
    values: Vec<f64>,
    words: Vec<String>,
}

/// Makes a listing of these rows, column by column. A column without any value is left out.
pub(super) struct Columns<'a, Row> {
    rows: &'a [Row],
    listing: Listing,
}

#[derive(Default)]
pub(super) struct Listing {
    pub id: &'static str,
    /// For one row.
    pub noun: &'static str,
    /// How many rows there would be if none were left out.
    pub total: usize,
    length: usize,
    columns: Vec<Column>,
    /// The heaviest row comes first. Without weights the rows keep their order.
    weights: Vec<f64>,
}

pub(super) struct Cell {
    pub name: &'static str,
    pub text: String,
}

#[derive(Serialize)]
pub(super) struct ListingData<'a> {
    id: &'static str,
    noun: &'static str,
    total: usize,
    columns: Vec<ColumnData<'a>>,
    weights: Packed,
}

#[derive(Serialize)]
struct ColumnData<'a> {
    name: &'static str,
    kind: Kind,
    values: Packed,
    words: &'a [String],
}

impl<'a, Row> Columns<'a, Row> {
    pub fn of(id: &'static str, noun: &'static str, rows: &'a [Row], total: usize) -> Self {
        Self { rows, listing: Listing { id, noun, total, length: rows.len(), ..Listing::default() } }
    }

    pub fn numbers(mut self, name: &'static str, kind: Kind, value: &dyn Fn(&Row) -> Option<f64>) -> Self {
        // Finer than milliseconds would only take room.
        let values = self.rows.iter().map(|row| value(row).map_or(f64::NAN, |value| (value * 1e3).round() / 1e3));
        self.listing.add(Column { name, kind, values: values.collect(), words: Vec::new() });
        self
    }

    pub fn words(mut self, name: &'static str, text: &dyn Fn(&Row) -> Option<String>) -> Self {
        self.listing.add_words(name, self.rows.iter().map(text).collect());
        self
    }

    pub fn heaviest_first(mut self, weight: &dyn Fn(&Row) -> f64) -> Listing {
        self.listing.weights = self.rows.iter().map(weight).collect();
        self.listing
    }

    pub fn in_order(self) -> Listing {
        self.listing
    }
}

/// A time of the run: "12.5s", or "1h47m3s".
pub(super) fn moment(seconds: f64) -> String {
    let parts = if seconds.abs() < 60.0 { 100.0 } else { 1.0 };
    Span::from_seconds((seconds * parts).round() / parts).to_string()
}

impl Listing {
    fn add(&mut self, column: Column) {
        if column.values.iter().any(|value| !value.is_nan()) {
            self.columns.push(column);
        }
    }

    fn add_words(&mut self, name: &'static str, texts: Vec<Option<String>>) {
        let (mut places, mut words) = (FxHashMap::default(), Vec::new());
        let mut place = |text: String| {
            *places.entry(text).or_insert_with_key(|text| {
                words.push(text.clone());
                words.len() as f64 - 1.0
            })
        };
        let values = texts.into_iter().map(|text| text.map_or(f64::NAN, &mut place)).collect();
        self.add(Column { name, kind: Kind::Words, values, words });
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn header(&self) -> Vec<&'static str> {
        self.columns.iter().map(|column| column.name).collect()
    }

    /// The first of them.
    pub fn rows(&self, history: &History) -> Vec<Vec<Cell>> {
        let mut order: Vec<usize> = (0..self.length).collect();
        if !self.weights.is_empty() {
            order.sort_by(|&a, &b| self.weights[b].total_cmp(&self.weights[a]));
        }
        let cell = |Column { name, kind, values, words }: &Column, row: usize| {
            let (value, key) = (values[row], values[row] as usize);
            let text = match kind {
                _ if value.is_nan() => String::new(),
                Kind::Count => number(value),
                Kind::Moment => moment(value),
                Kind::Length | Kind::Lasting => duration(value),
                Kind::Words => words[key].clone(),
                Kind::Job => history.label_of(history.jobs[key].id),
                Kind::Worker => history.workers[key].id.to_string(),
            };
            Cell { name, text }
        };
        let cells = |row: usize| self.columns.iter().map(|column| cell(column, row)).collect();
        order.into_iter().take(ROWS_AS_TEXT).map(cells).collect()
    }

    /// A first column of jobs or workers has their names as its words, one to a row.
    pub fn named(mut self, names: impl IntoIterator<Item = String>) -> Self {
        if let Some(first) = self.columns.first_mut() {
            first.words = names.into_iter().collect();
        }
        self
    }

    pub fn data(&self) -> ListingData<'_> {
        let columns = self.columns.iter().map(|Column { name, kind, values, words }| ColumnData {
            name,
            kind: *kind,
            values: Packed::of(values.iter().copied()),
            words,
        });
        let weights = Packed::of(self.weights.iter().copied());
        ListingData { id: self.id, noun: self.noun, total: self.total, columns: columns.collect(), weights }
    }
}
