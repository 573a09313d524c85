//! Reduces any amount of data to what a picture can show. All coordinates are pixels.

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
pub(super) fn cover(shapes: impl Iterator<Item = Rect> + Clone, frame: &Rect) -> Vec<Rect> {
    let mut cell = 1.0;
    loop {
        let covering = cover_on_grid(shapes.clone(), frame, cell);
        if covering.len() <= 2 * MOST_SHAPES {
            return covering;
        }
        cell *= 2.0;
    }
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
