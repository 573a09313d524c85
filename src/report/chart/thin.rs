//! Reduces any amount of data to what a picture can show. Coordinates are pixels, unless an x or its edges are given.

use std::ops::Range;

use super::Rect;
use super::figure::{MOST_SHAPES, Point};

/// Keeps the first, lowest, highest and last point of each pixel column, so no peak is lost.
pub(super) fn line(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let mut kept = Vec::new();
    let mut flush = |mut column: [(usize, Point); 4]| {
        column.sort_by_key(|&(index, _)| index);
        kept.extend(column.map(|(_, point)| point));
    };
    let mut open: Option<[(usize, Point); 4]> = None;
    for (index, point) in points.enumerate() {
        match &mut open {
            Some([(_, first), low, high, last]) if first.0 as i64 == point.0 as i64 => {
                *last = (index, point);
                if point.1 < low.1.1 {
                    *low = *last;
                } else if point.1 > high.1.1 {
                    *high = *last;
                }
            }
            _ => open.replace([(index, point); 4]).into_iter().for_each(&mut flush),
        }
    }
    open.into_iter().for_each(flush);
    kept.dedup();
    kept
}

/// A bounded number of rectangles that cover all of `shapes`, on the finest grid that allows it.
pub(super) fn cover(shapes: impl Iterator<Item = Rect>, frame: &Rect) -> Vec<Rect> {
    let mut cell = 1.0;
    let mut covering = cover_on_grid(shapes, frame, cell);
    while covering.len() > 2 * MOST_SHAPES {
        cell *= 2.0;
        covering = cover_on_grid(covering.into_iter(), frame, cell);
    }
    covering
}

fn cover_on_grid(shapes: impl Iterator<Item = Rect>, frame: &Rect, cell: f64) -> Vec<Rect> {
    let count = |length: f64| ((length / cell).ceil() as usize).max(1);
    let (columns, rows) = (count(frame.x.end - frame.x.start), count(frame.y.end - frame.y.start));
    let cells = |start: f64, end: f64, count: usize| {
        let first = ((start / cell + 0.5) as usize).min(count - 1);
        first..((end / cell + 0.5) as usize).clamp(first + 1, count)
    };
    let mut covered = vec![false; columns * rows];
    for Rect { x, y } in shapes {
        let down = cells(y.start - frame.y.start, y.end - frame.y.start, rows);
        for column in cells(x.start - frame.x.start, x.end - frame.x.start, columns) {
            covered[column * rows..][down.clone()].fill(true);
        }
    }
    let x = |column: usize| (frame.x.start + column as f64 * cell).min(frame.x.end);
    let y = |row: usize| (frame.y.start + row as f64 * cell).min(frame.y.end);
    let mut covering: Vec<Rect> = Vec::new();
    // For each row, the latest rectangle that starts there; a run of the same height in the next column widens it.
    let mut latest: Vec<Option<usize>> = vec![None; rows];
    for (column, cells) in covered.chunks(rows).enumerate() {
        let mut row = 0;
        for run in cells.chunk_by(|a, b| a == b) {
            let down = y(row)..y(row + run.len());
            match latest[row].map(|index| &mut covering[index]) {
                _ if !run[0] => {}
                Some(rect) if rect.x.end == x(column) && rect.y == down => rect.x.end = x(column + 1),
                _ => {
                    latest[row] = Some(covering.len());
                    covering.push(Rect { x: x(column)..x(column + 1), y: down });
                }
            }
            row += run.len();
        }
    }
    covering
}

/// The mean of a step function between each two of the ascending `edges`. Gaps count as zero.
pub(super) fn means(steps: &[Point], edges: &[f64]) -> Vec<f64> {
    let mut steps = steps.iter().peekable();
    let mut value = 0.0;
    let mean = |edge: &[f64]| {
        let (mut reached, mut total) = (edge[0], 0.0);
        while let Some(&(x, next)) = steps.next_if(|(x, _)| *x < edge[1]) {
            total += value * (x - reached).max(0.0);
            (reached, value) = (reached.max(x), if next.is_finite() { next } else { 0.0 });
        }
        (total + value * (edge[1] - reached)) / (edge[1] - edge[0])
    };
    edges.windows(2).map(mean).collect()
}

/// Those of so many equal columns.
pub(super) fn edges(x: &Range<f64>, columns: usize) -> Vec<f64> {
    (0..=columns).map(|edge| x.start + (x.end - x.start) * edge as f64 / columns as f64).collect()
}

/// Keeps the lowest, highest and last step between each two of the ascending `edges`, and one that begins a gap.
pub(super) fn steps(mut rest: &[Point], edges: &[f64]) -> Vec<Point> {
    let mut kept = Vec::new();
    for &edge in edges.iter().chain(&[f64::INFINITY]) {
        let column;
        (column, rest) = rest.split_at(rest.partition_point(|&(x, _)| x < edge));
        let Some(last) = column.len().checked_sub(1) else { continue };
        let (mut low, mut high, mut gap) = (last, last, last);
        for (index, &(_, y)) in column.iter().enumerate() {
            low = if y < column[low].1 || column[low].1.is_nan() { index } else { low };
            high = if y > column[high].1 || column[high].1.is_nan() { index } else { high };
            gap = if y.is_nan() { index } else { gap };
        }
        let mut places = [low, high, gap, last];
        places.sort_unstable();
        kept.extend(places.chunk_by(|a, b| a == b).map(|same| column[same[0]]));
    }
    kept
}

/// The places of at most `most` of the points: one in each cell of a grid, and the highest in each of its columns.
pub(super) fn scatter(points: &[Point], x: &Range<f64>, most: usize) -> Vec<usize> {
    let top = points.iter().map(|point| point.1).filter(|y| y.is_finite()).fold(f64::MIN_POSITIVE, f64::max);
    let (mut columns, mut rows) = (1024, 128);
    let mut kept: Vec<usize> = (0..points.len()).collect();
    while kept.len() > most {
        let mut cells: Vec<Option<usize>> = vec![None; columns * (rows + 1)];
        for index in kept {
            let (across, up) = ((points[index].0 - x.start) / (x.end - x.start), points[index].1 / top);
            let column = &mut cells[((across * columns as f64) as usize).min(columns - 1) * (rows + 1)..];
            column[((up * rows as f64) as usize).min(rows - 1)].get_or_insert(index);
            if column[rows].is_none_or(|highest| points[highest].1 < points[index].1) {
                column[rows] = Some(index);
            }
        }
        kept = cells.into_iter().flatten().collect();
        (columns, rows) = ((columns * 3 / 4).max(1), (rows * 3 / 4).max(1));
    }
    kept
}

/// `cover`, for rectangles in the data's own units.
pub(super) fn cover_of_data(rects: &[Rect], x: &Range<f64>) -> Vec<Rect> {
    const SIDE: f64 = 1600.0;
    let (low, high) =
        rects.iter().fold((f64::MAX, f64::MIN), |(low, high), rect| (rect.y.start.min(low), rect.y.end.max(high)));
    let (y, grid) = (low..high, 0.0..SIDE);
    let mapped = |side: &Range<f64>, from: &Range<f64>, to: &Range<f64>| {
        let factor = (to.end - to.start) / (from.end - from.start);
        to.start + (side.start - from.start) * factor..to.start + (side.end - from.start) * factor
    };
    let placed = rects.iter().map(|rect| Rect { x: mapped(&rect.x, x, &grid), y: mapped(&rect.y, &y, &grid) });
    let covering = cover(placed, &Rect { x: grid.clone(), y: grid.clone() });
    covering.iter().map(|rect| Rect { x: mapped(&rect.x, &grid, x), y: mapped(&rect.y, &grid, &y) }).collect()
}
