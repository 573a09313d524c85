//! Names a run that the user did not.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;

use anyhow::{Context, Result};

use crate::engine::model::RunName;
use crate::store::Home;

/// A name is not taken until its folder appears, so the last one that was given out is kept, under a lock.
pub fn unused_name(home: &Home) -> Result<RunName> {
    let path = home.path().join("last-name");
    let take_turn = || -> io::Result<(File, String)> {
        DirBuilder::new().recursive(true).mode(0o700).create(home.path())?;
        let file = File::options().read(true).append(true).create(true).open(&path)?;
        file.lock()?;
        io::read_to_string(&file).map(|last| (file, last))
    };
    let (mut file, last) = take_turn().with_context(|| format!("cannot write {}", path.display()))?;
    let stem = jiff::ZonedDateTime::now().strftime("run-%Y%m%d-%H%M%S").to_string();
    let mut number = last.strip_prefix(&stem).map_or(0, |rest| rest.trim_start_matches('-').parse().unwrap_or(1));
    loop {
        number += 1;
        let name = if number == 1 { stem.clone() } else { format!("{stem}-{number}") };
        let name: RunName = name.parse().map_err(anyhow::Error::msg)?;
        if home.refuse_taken(&name).is_ok() {
            file.set_len(0)?;
            file.write_all(name.as_str().as_bytes())?;
            return Ok(name);
        }
    }
}
