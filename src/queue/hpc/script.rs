//! A batch system's message format: the script that an array of jobs runs.

use anyhow::Result;

use crate::engine::model::JobId;
use crate::queue::message::JobMessage;
use crate::sys::remote::quote;

/// One word on one line. `sbatch` obeys a line that starts with `#SBATCH` even inside quotes.
fn word(text: &str) -> Result<String> {
    Ok(text.split('\n').map(quote).collect::<Result<Vec<_>>>()?.join("\"$newline\""))
}

/// `index` is a shell expression for the job's place in its array.
pub fn script(
    job: &JobMessage,
    first: JobId,
    index: &str,
    command: Option<&str>,
    output: Option<&str>,
) -> Result<String> {
    let mut script = format!(
        "#!/bin/sh\nexport EPUMGMT_JOB_ID=$(({first} + {index})) EPUMGMT_JOB_SECONDS={}\n\
         export EPUMGMT_WORKER=\"${{SLURMD_NODENAME:-$(uname -n)}}\"\n\
         unset AMQP_URL\nnewline='\n'\ncd -- \"${{PBS_O_WORKDIR:-.}}\"\n",
        job.work.seconds()
    );
    if let Some(output) = output {
        let folder = format!("{output}/{}.{}", job.run, job.replay);
        script += &format!("mkdir -p -- {0} && exec >>{0}/\"job-$EPUMGMT_JOB_ID.log\" 2>&1 || exit\n", word(&folder)?);
    }
    Ok(match command {
        Some(command) => format!("{script}exec sh -c {}\n", word(command)?),
        None => format!("{script}exec sleep {}\n", job.sleep.seconds()),
    })
}
