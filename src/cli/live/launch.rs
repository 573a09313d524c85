//! `launch`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Interrupts;
use super::setup::{Setup, bring_up};
use crate::cli::output;
use crate::engine::model::RunName;
use crate::plan::Plan;
use crate::plan::machines::{Ec2Plan, Market};
use crate::plan::pool::PoolPlan;
use crate::report::table::Table;
use crate::store::Home;

/// Bring a pool up, and return when it is ready
#[derive(Args)]
#[command(after_help = "Examples:\n  epumgmt launch -n testrun -p plans/local.yaml --speed 60\n  \
                        epumgmt launch -p plans/ec2.yaml --dry-run")]
pub struct Options {
    /// The run's name
    #[arg(short, long, value_name = "RUN", required_unless_present = "dry_run")]
    name: Option<RunName>,
    #[command(flatten)]
    setup: Setup,
    /// Start nothing; show what would start, and the most that it could cost
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON document
    #[arg(long, requires = "dry_run")]
    json: bool,
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let Some(name) = self.name.as_ref().filter(|_| !self.dry_run) else {
            return preview(&self.setup.read_plan()?.plan, self.json);
        };
        let (home, mut interrupts) = (Home::locate()?, Interrupts::watch()?);
        let existing = home.find(name)?;
        let is_new = existing.is_none();
        let (open, _lock) = match existing {
            Some(folder) => self.setup.reopen(folder).await?,
            None => self.setup.create(&home, name, &self.setup.read_plan()?).await?,
        };
        bring_up(&open, is_new, &mut interrupts).await?;
        output::line(format_args!("Run `{name}` is up. End it with `epumgmt killrun -n {name}`."))
    }
}

fn describe_instances(plan: &Ec2Plan) -> String {
    let market = if plan.market == Market::Spot { "spot" } else { "on demand" };
    let details = [
        Some(format!("{} ({market}) from {} in {}", plan.instance_type.0.join(" or else "), plan.image, plan.region)),
        plan.subnet.clone(),
        Some(plan.security_groups.0.join(" ")).filter(|groups| !groups.is_empty()),
        plan.key.as_ref().map(|key| format!("key {key}")),
        plan.instance_profile.as_ref().map(|profile| format!("profile {profile}")),
    ];
    details.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn preview(plan: &Plan, json: bool) -> Result<()> {
    if let Some(text) = plan.password_warning() {
        output::note(format_args!("warning: {text}"));
    }
    let (pool, mut rows) = (plan.pool.shared(), Vec::new());
    let (mut most, machines) = match &plan.pool {
        PoolPlan::Local(_) => (pool.max_nodes, "processes on this machine".to_owned()),
        PoolPlan::External(_) => (0, "someone else's".to_owned()),
        PoolPlan::Ec2(ec2) => (pool.max_nodes, describe_instances(ec2)),
        PoolPlan::Hosts(hosts) => {
            let (names, seats): (Vec<&str>, Vec<u32>) = hosts.seats().into_iter().unzip();
            (seats.into_iter().fold(0, u32::saturating_add), format!("on {}", names.join(", ")))
        }
    };
    most = most.min(pool.max_nodes);
    let mut per_hour = pool.price_per_hour.map(|price| price * f64::from(most));
    for (level, services) in (1..).zip(&plan.services) {
        for (name, service) in services {
            let machine = match (&plan.pool, &service.ec2, &service.host, &service.beside) {
                (PoolPlan::Ec2(ec2), Some(own), ..) => {
                    let instance = ec2.for_service(own);
                    per_hour = per_hour.zip(instance.shared().price_per_hour).map(|(sum, price)| sum + price);
                    describe_instances(&instance)
                }
                (.., Some(host), _) => format!("on {host}"),
                (.., Some(other)) => format!("beside {other}"),
                _ => "on this machine".to_owned(),
            };
            rows.push((level, name, machine));
        }
    }
    let billed = plan.pool.price().map_or(pool.max_lifetime, |price| price.minimum.max(pool.max_lifetime));
    let (cost, first) =
        (per_hour.map(|price| price * billed.seconds() / 3600.0), plan.controller.policy.initial_size().min(most));
    if json {
        let service = |(level, name, machine)| json!({"level": level, "name": name, "machine": machine});
        let services: Vec<_> = rows.into_iter().map(service).collect();
        return output::json(&json!({
            "services": services, "machines": machines, "initial_nodes": first, "max_nodes": most,
            "max_lifetime_s": pool.max_lifetime.seconds(), "worst_case_cost": cost,
        }));
    }
    let mut table = Table::new("This plan would start", &[]);
    for (level, name, machine) in rows {
        table.push([format!("Service {name}"), format!("level {level}, {machine}")]);
    }
    if matches!(plan.pool, PoolPlan::External(_)) {
        table.push(["Workers", "none; the pool is someone else's"]);
        return output::line(table);
    }
    table.push(["Workers", &format!("{first} at first, and at most {most}")]);
    table.push(["Machines", &machines]);
    table.push(["Lifetime", &pool.max_lifetime.to_string()]);
    let unknown = || "unknown; give the pool, and each service with its own instance type, a price_per_hour".to_owned();
    let known = |cost| format!("{cost:.2}, if every machine runs for the whole lifetime");
    table.push(["Worst-case cost", &cost.map_or_else(unknown, known)]);
    output::line(table)
}
