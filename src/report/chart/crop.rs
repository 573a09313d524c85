//! Cuts a figure down to a stretch of its x axis, so that its y axes fit what is left.

use std::ops::Range;

use super::figure::{Mark, Point};
use super::{Figure, Layer, Subject};

impl Figure {
    /// A figure whose x is not time must have only that time's data already.
    pub fn during(mut self, time: &Range<f64>) -> Self {
        self.panels.iter_mut().for_each(|panel| panel.when_empty = "Nothing in this stretch of time".into());
        if self.x.is_over_time() {
            self.x = self.x.range(time.clone());
            self.panels.iter_mut().flat_map(|panel| &mut panel.layers).for_each(|layer| layer.crop(time));
        }
        self
    }
}

impl Layer {
    fn crop(&mut self, x: &Range<f64>) {
        let holds = |at: f64| x.start <= at && at <= x.end;
        let meets = |other: &Range<f64>| other.start <= x.end && x.start <= other.end;
        let subjects = &mut self.subjects;
        match &mut self.mark {
            Mark::Steps(points) | Mark::Area(points) => *points = steps_within(points, x).to_vec(),
            Mark::Line(points) | Mark::Points(points) | Mark::Crosses(points) | Mark::Stems(points) => {
                retain(points, subjects, |point| holds(point.0));
            }
            Mark::ErrorBars(rects) | Mark::Rects(rects) => retain(rects, subjects, |rect| meets(&rect.x)),
            Mark::Labels(labels) => labels.retain(|((at, _), _)| holds(*at)),
            Mark::Captions(captions) => captions.retain(|(rect, _)| meets(&rect.x)),
            Mark::Markers(xs) => xs.retain(|&at| holds(at)),
            Mark::Bands(xs) => xs.retain(meets),
        }
    }
}

/// With the step that holds where the stretch begins.
pub(super) fn steps_within<'a>(points: &'a [Point], x: &Range<f64>) -> &'a [Point] {
    let first = points.partition_point(|&(at, _)| at <= x.start).saturating_sub(1);
    &points[first..points.partition_point(|&(at, _)| at <= x.end).max(first)]
}

fn retain<T>(shapes: &mut Vec<T>, subjects: &mut Vec<Subject>, is_kept: impl Fn(&T) -> bool) {
    let mut kept = shapes.iter().map(&is_kept);
    subjects.retain(|_| kept.next() == Some(true));
    shapes.retain(is_kept);
}
