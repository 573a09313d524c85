//! What a plan would start, and the most that it could cost.

use serde::Serialize;

use crate::engine::model::Span;
use crate::plan::Plan;
use crate::plan::pool::{PoolKind, PoolPlan, Touch};

pub struct DryRun {
    pub services: Vec<PlannedService>,
    /// Where the workers run.
    pub machines: String,
    pub objects: Vec<Touch>,
    pub initial_workers: u32,
    pub most_workers: u32,
    pub lifetime: Span,
    /// Unknown if a machine has no price.
    pub worst_case_cost: Option<f64>,
}

#[derive(Serialize)]
pub struct PlannedService {
    pub level: usize,
    pub name: String,
    pub machine: String,
}

impl DryRun {
    pub fn of(plan: &Plan) -> Self {
        let (pool, mut planned) = (plan.pool.shared(), Vec::new());
        let most = plan.pool.kind().room().map_or(pool.max_nodes, |room| room.min(pool.max_nodes));
        let mut per_hour = pool.price_per_hour.map(|price| price * f64::from(most));
        for (level, services) in (1..).zip(&plan.services) {
            for (name, service) in services {
                let machine = match (&plan.pool, &service.ec2, &service.host, &service.beside) {
                    (PoolPlan::Ec2(ec2), Some(own), ..) => {
                        let instance = ec2.for_service(own);
                        per_hour = per_hour.zip(instance.shared().price_per_hour).map(|(sum, price)| sum + price);
                        instance.machines()
                    }
                    (.., Some(host), _) => format!("on {host}"),
                    (.., Some(other)) => format!("beside {other}"),
                    _ => "on this machine".to_owned(),
                };
                planned.push(PlannedService { level, name: name.clone(), machine });
            }
        }
        let billed = plan.pool.price().map_or(pool.max_lifetime, |price| price.minimum.max(pool.max_lifetime));
        Self {
            services: planned,
            machines: plan.pool.kind().machines(),
            objects: plan.pool.kind().touches(),
            initial_workers: plan.controller.policy.initial_size().min(most),
            most_workers: most,
            lifetime: pool.max_lifetime,
            worst_case_cost: per_hour.map(|price| price * billed.seconds() / 3600.0),
        }
    }
}
