//! The axes of graphs of a whole cluster.

use crate::engine::analysis::History;
use crate::engine::analysis::schedule::shared_resource;
use crate::engine::model::cluster::Unit;
use crate::report::chart::Axis;

/// What heights count, for an axis.
pub(super) fn held(history: &History) -> String {
    match (shared_resource(history), history.cluster.as_ref().map(|cluster| cluster.unit)) {
        (Some(resource), _) => format!("Nodes' worth of {resource}"),
        (None, Some(Unit::Cpus)) => "CPUs".into(),
        (None, Some(Unit::Nodes)) => "Nodes".into(),
        (None, None) => "Nodes, summed over jobs".into(),
    }
}

/// A trace's times may be Unix times, so the axis starts at the first submit.
pub(super) fn time_axis(history: &History) -> Axis {
    match history.first_submit().zip(history.last_end()) {
        Some((first, last)) => Axis::time("Time").range(first.seconds()..last.seconds()),
        None => Axis::time("Time"),
    }
}
