//! `remove`.

use anyhow::{Context, Result};
use clap::Args;

use crate::cli::output;
use crate::engine::model::RunName;
use crate::engine::model::run::Source;
use crate::live::OpenRun;
use crate::live::teardown::{is_proven_down, remains, tear_down};
use crate::store::{Home, RunFolder};
use crate::sys::exit::Exit;
use crate::sys::interrupt::Interrupts;
use crate::sys::secret::mask_url_passwords;

/// Delete a stored run that has been torn down
#[derive(Args)]
#[command(after_help = "Example:\n  epumgmt remove -n testrun")]
pub struct Remove {
    /// The run
    #[arg(short, long, value_name = "RUN")]
    name: RunName,
    /// Try a last teardown, and delete the run even if that leaves something, or cannot reach it
    #[arg(long)]
    abandon: bool,
}

impl Remove {
    pub async fn run(self) -> Result<()> {
        let (folder, name) = (Home::locate()?.open(&self.name)?, &self.name);
        if folder.manifest.info.source == Source::Live && !is_proven_down(&folder) {
            if !self.abandon {
                return Err(refusal(&folder));
            }
            let last_try = async { tear_down(&OpenRun::open(folder.clone(), "killrun").await?, false).await };
            let left = match Interrupts::watch()?.allow(last_try).await {
                Ok(teardown) => teardown.survivors,
                Err(error) if Exit::of(&error) == Exit::Interrupted => return Err(error),
                Err(error) => vec![mask_url_passwords(&format!("all that the run may have ({error:#})"))],
            };
            left.iter().try_for_each(|left| output::line(format_args!("Abandoned: {left}")))?;
        }
        refuse_to_delete_messages(&folder)?;
        std::fs::remove_dir_all(folder.path()).with_context(|| format!("cannot delete {}", folder.path().display()))?;
        output::line(format_args!("Deleted run `{name}`."))
    }
}

/// Teardown took them off the broker, so these are the only copies.
fn refuse_to_delete_messages(folder: &RunFolder) -> Result<()> {
    let saved = folder.file("rejected");
    if std::fs::read_dir(&saved).is_ok_and(|mut files| files.next().is_some()) {
        let cause = format!("{} holds messages that are not the run's; move that folder away first", saved.display());
        return Err(Exit::Input.because(cause));
    }
    Ok(())
}

fn refusal(folder: &RunFolder) -> anyhow::Error {
    let (name, left) = (folder.name(), remains(folder));
    Exit::Input.because(if left.is_empty() {
        format!("run `{name}` may still have workers or a queue; run `epumgmt killrun -n {name}` first")
    } else {
        format!(
            "run `{name}` is the only record of what its teardown left:\n  {}\nRun `epumgmt killrun -n {name}` again, \
             or add --abandon to give these up.",
            left.join("\n  ")
        )
    })
}
