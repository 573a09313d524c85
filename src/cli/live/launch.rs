//! `launch`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::setup::Setup;
use crate::cli::output;
use crate::engine::model::RunName;
use crate::live::dry_run::{DryRun, PlannedService};
use crate::plan::Plan;
use crate::plan::pool::Touch;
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
        let home = Home::locate()?;
        let mut life = match home.find(name)? {
            Some(folder) => self.setup.reopen(folder).await?,
            None => self.setup.create(&home, name, &self.setup.read_plan()?).await?,
        };
        life.bring_up().await?;
        output::line(format_args!("Run `{name}` is up. End it with `epumgmt killrun -n {name}`."))
    }
}

fn preview(plan: &Plan, json: bool) -> Result<()> {
    plan.password_warning().into_iter().for_each(output::warn);
    let DryRun {
        services,
        machines,
        objects,
        initial_workers: first,
        most_workers: most,
        lifetime,
        worst_case_cost: cost,
    } = DryRun::of(plan);
    if json {
        return output::json(&json!({
            "services": services, "machines": machines, "objects": objects, "initial_nodes": first, "max_nodes": most,
            "max_lifetime_s": lifetime.seconds(), "worst_case_cost": cost,
        }));
    }
    let mut table = Table::new("This plan would start", &[]);
    for PlannedService { level, name, machine } in services {
        table.push([format!("Service {name}"), format!("level {level}, {machine}")]);
    }
    for Touch { kind, name, action } in objects {
        table.push([&format!("{kind} {name}"), action]);
    }
    if !plan.pool.capabilities().sees_workers {
        table.push(["Workers", "none; the pool is someone else's"]);
        return output::line(table);
    }
    table.push(["Workers", &format!("{first} at first, and at most {most}")]);
    table.push(["Machines", &machines]);
    table.push(["Lifetime", &lifetime.to_string()]);
    let unknown = || "unknown; give the pool, and each service with its own instance type, a price_per_hour".to_owned();
    let known = |cost| format!("{cost:.2}, if every machine runs for the whole lifetime");
    table.push(["Worst-case cost", &cost.map_or_else(unknown, known)]);
    output::line(table)
}
