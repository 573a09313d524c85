//! Copies what is new in another machine's growing files.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Agent, Script, Word};
use crate::sys::detached::room::has_room;

/// The most that is held in memory for one machine.
const ROUND_BYTES: u64 = 8 << 20;
const ROUND_FILES: usize = 1000;
const LISTING_TIMEOUT: Duration = Duration::from_secs(20);

struct Piece {
    path: String,
    start: u64,
    length: u64,
}

impl Agent {
    /// `folders` are inside `root`, which is inside the run's folder on the machine. They get the same names in
    /// `into`. Several processes may fetch at once, since a byte always lands at its own offset.
    pub async fn fetch(&self, root: &str, folders: &[&str], into: &Path) -> Result<()> {
        let question = Script::default().call("sizes", [root].iter().chain(folders).copied())?;
        let listing = self.run_within(&question, LISTING_TIMEOUT).await?.text().into_owned();
        let (wanted, place) = (folders.iter().map(PathBuf::from).collect::<Vec<_>>(), into.to_owned());
        let mut pieces = tokio::task::spawn_blocking(move || missing(&listing, &wanted, &place)).await?.into_iter();
        while pieces.len() > 0 {
            let (mut round, mut script, mut bytes) = (Vec::new(), Script::default(), 0);
            while bytes < ROUND_BYTES
                && round.len() < ROUND_FILES
                && let Some(piece) = pieces.next()
            {
                let path = format!("{root}/{}", piece.path);
                script = script.call("piece", [Word::from(&path), (&piece.start).into(), (&piece.length).into()])?;
                bytes += piece.length;
                round.push(piece);
            }
            let (content, into) = (self.run(&script).await?.stdout, into.to_owned());
            ensure!(content.len() as u64 == bytes, "{}: a log shrank while it was being read", self.shell);
            // On another thread, so that a slow disk delays no step of the workload.
            tokio::task::spawn_blocking(move || store(&round, &content, &into)).await??;
        }
        Ok(())
    }
}

fn missing(listing: &str, folders: &[PathBuf], into: &Path) -> Vec<Piece> {
    let is_inside = |path: &Path| {
        folders.iter().any(|folder| path.starts_with(folder))
            && path.components().all(|part| matches!(part, Component::Normal(_)))
    };
    let mut pieces = Vec::new();
    for (size, path) in listing.lines().filter_map(|line| line.trim_start().split_once(' ')) {
        let Some(size) = size.parse::<u64>().ok().filter(|_| is_inside(Path::new(path))) else { continue };
        let have = fs::metadata(into.join(path)).map_or(0, |file| file.len());
        let piece = |start| Piece { path: path.to_owned(), start, length: (size - start).min(ROUND_BYTES) };
        pieces.extend((have..size).step_by(ROUND_BYTES as usize).map(piece));
    }
    pieces
}

fn store(pieces: &[Piece], mut content: &[u8], into: &Path) -> Result<()> {
    ensure!(into.exists(), "{} is gone", into.display());
    for piece in pieces {
        let (path, (bytes, rest)) = (into.join(&piece.path), content.split_at(piece.length as usize));
        (fs::create_dir_all(path.parent().unwrap_or(into)))
            .and_then(|()| File::options().write(true).create(true).truncate(false).open(&path))
            .and_then(|file| {
                // Many machines' output must not take the room of the events, which come first.
                let is_output = piece.path.starts_with("output/") || piece.path.starts_with("logs/");
                if is_output && !has_room(&file) {
                    return Err(std::io::Error::other("the disk is nearly full"));
                }
                file.write_all_at(bytes, piece.start)
            })
            .with_context(|| format!("cannot write {}", path.display()))?;
        content = rest;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_new_bytes_of_the_named_folders_are_asked_for() {
        let into = tempfile::tempdir().unwrap();
        fs::create_dir(into.path().join("logs")).unwrap();
        fs::write(into.path().join("logs/a b"), "123").unwrap();
        let listing = "  10 logs/a b\n5 logs/../plan.yaml\n5 /logs/x\n5 plan.yaml\n25 total\n";
        let pieces = missing(listing, &["logs".into()], into.path());
        let pieces: Vec<_> = pieces.iter().map(|piece| (piece.path.as_str(), piece.start, piece.length)).collect();
        assert_eq!(pieces, [("logs/a b", 3, 7)]);
    }
}
