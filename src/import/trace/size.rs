//! Turns a job's nodes, CPUs and GPUs into what the machine counts. No part of a size goes unused without a word.

use super::{Options, Purpose};
use crate::engine::model::cluster::Unit;
use crate::engine::model::resources::CPU;
use crate::engine::model::trace::{GPUS, Trace, TraceJob};
use crate::engine::model::wording::counted;

/// Makes up for the rounding of a total that was divided among tasks.
const SLACK: f64 = 1e-6;

/// As the source has it.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub width: Option<u32>,
    /// The width is of real nodes, and cannot stand for CPUs.
    pub counts_nodes: bool,
    /// For each task or node of the width.
    pub cpus_each: Option<f64>,
    pub gpus_each: Option<f64>,
}

impl Size {
    pub fn of_allocation(nodes: Option<u32>, cpus: Option<u32>, gpus: Option<u32>) -> Self {
        let size = Self { width: nodes, counts_nodes: true, ..Self::default() };
        size.with_totals(cpus.filter(|cpus| *cpus > 0).map(f64::from), gpus.map(f64::from))
    }

    pub fn with_totals(self, cpus: Option<f64>, gpus: Option<f64>) -> Self {
        let each = |total: Option<f64>| total.map(|total| total / f64::from(self.width.unwrap_or(1).max(1)));
        Self { cpus_each: self.cpus_each.or(each(cpus)), gpus_each: self.gpus_each.or(each(gpus)), ..self }
    }
}

/// What the sizes of a trace's jobs were like.
#[derive(Default)]
pub struct Sizes {
    /// The least and the most, where jobs take whole nodes.
    cpus_per_node: Option<(f64, f64)>,
}

impl Sizes {
    pub fn fit(&mut self, job: &mut TraceJob, size: Size, options: &Options, trace: &mut Trace) -> Result<(), String> {
        let Size { width, counts_nodes, cpus_each, gpus_each } = size;
        job.nodes = width.unwrap_or(1);
        trace.cpu_jobs += u64::from(cpus_each > Some(1.0));
        trace.gpu_jobs += u64::from(gpus_each > Some(0.0));
        let in_cpus = |each: f64| (f64::from(width.unwrap_or(1).max(1)) * each - SLACK).ceil().max(1.0) as u32;
        match cpus_each {
            _ if matches!(options.purpose, Purpose::RunTimes | Purpose::Workload) => {}
            _ if options.has_cluster => {
                let stated = [(CPU, cpus_each), (GPUS, gpus_each.filter(|gpus| *gpus > 0.0))];
                for (name, each) in stated.into_iter().filter_map(|(name, each)| Some((name, each?))) {
                    // Rounded up, the tasks of a job could need more than it had.
                    let each = if each < 0.001 { each } else { (each * 1000.0 + SLACK).floor() / 1000.0 };
                    job.extra.get_or_insert_default().resources.insert(name.into(), each);
                }
            }
            Some(each) if options.unit == Unit::Cpus => job.nodes = in_cpus(each),
            None if options.unit == Unit::Cpus && counts_nodes && job.nodes > 0 => {
                return Err(
                    "the job's size is in nodes, and its CPUs are not known; give the machine's size as --nodes".into(),
                );
            }
            Some(each) if width.is_none() && each > 1.0 => {
                return Err(format!(
                    "the job's size is {each} CPUs, and its nodes are not known; give the machine's size as --cpus, or \
                     its nodes with --cluster"
                ));
            }
            Some(each) => {
                let (least, most) = self.cpus_per_node.get_or_insert((each, each));
                (*least, *most) = (each.min(*least), each.max(*most));
            }
            None => {}
        }
        Ok(())
    }

    pub fn explain(&self, options: &Options, trace: &mut Trace) {
        match self.cpus_per_node.map(|(least, most)| (least.ceil(), most.ceil())) {
            Some((least, most)) if least < most => {
                let total = options.nodes.map_or("N".into(), |nodes| (f64::from(nodes) * most).to_string());
                trace.warnings.push(format!(
                    "each job takes whole nodes here, though jobs had {least} to {most} CPUs a node; if they share \
                     nodes, give the machine's size as --cpus {total}"
                ));
            }
            Some((_, each)) => {
                trace
                    .notes
                    .push(format!("each job takes whole nodes here, and had {} of each", counted(each as u64, "CPU")));
            }
            None => {}
        }
    }
}
