//! `fetchkill` and `reconfigure-n`: changing a pool by hand.

use anyhow::Result;
use clap::Args;

use crate::cli::output;
use crate::engine::model::event::EndCause;
use crate::engine::model::wording::counted;
use crate::engine::model::{RunName, WorkerId};
use crate::live::{OpenRun, orders};
use crate::store::Home;
use crate::sys::exit::Exit;

async fn open_running(name: &RunName, role: &str) -> Result<OpenRun> {
    let open = OpenRun::open(Home::locate()?.open(name)?, role).await?;
    if open.run.has_ended() {
        return Err(Exit::Input.because(format!("run `{name}` has been torn down")));
    }
    Ok(open)
}

/// Fetch logs, then kill the oldest workers
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt fetchkill -n testrun -k 2")]
pub struct Fetchkill {
    /// The run
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// How many workers; all of them if fewer are alive
    #[arg(short, long, value_name = "N")]
    killnum: u32,
    /// Accepted for the original's sake; a run has one controller
    #[arg(long, value_name = "NAME")]
    controller: Option<String>,
}

impl Fetchkill {
    pub async fn run(self) -> Result<()> {
        let open = open_running(&self.name, "fetchkill").await?;
        let oldest = open.pool.targets().await?.into_iter().take(self.killnum as usize);
        let victims: Vec<WorkerId> = oldest.map(|machine| machine.id).collect();
        let failures = open.fetch_logs().await;
        open.kill(&victims, EndCause::Killed).await?;
        let names: String = victims.iter().map(|worker| format!(" {worker}")).collect();
        output::line(format_args!(
            "Killed {}{}{names}",
            counted(victims.len() as u64, "worker"),
            if names.is_empty() { "." } else { ":" }
        ))?;
        super::logs::require_fetched(&failures)
    }
}

/// Set the size that the preserve-n policy holds
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt reconfigure-n -n testrun --newn 8")]
pub struct ReconfigureN {
    /// The run
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// The new size; the controller's name is optional
    #[arg(long, value_name = "[CONTROLLER:]N")]
    newn: String,
}

impl ReconfigureN {
    pub async fn run(self) -> Result<()> {
        if self.newn.contains(',') {
            return Err(Exit::Input.because("--newn lists several controllers, but a run has one"));
        }
        let number = self.newn.rsplit(':').next().unwrap_or_default().trim();
        let n = number
            .parse()
            .map_err(|_| Exit::Input.because(format!("--newn: `{number}` is not a whole number, 0 or more")))?;
        let open = open_running(&self.name, "reconfigure").await?;
        orders::set_target(&open, n).await?;
        output::line(format_args!("Run `{}` now holds {}.", self.name, counted(n.into(), "worker")))
    }
}
