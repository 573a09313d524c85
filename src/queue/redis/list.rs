//! Lists: jobs join on the left, and are taken from the right.

use anyhow::Result;
use redis::{cmd, pipe};

use super::link::Link;

const PAGE: i64 = 1000;

/// Of all of them together.
pub async fn length(link: &Link, lists: &[String]) -> Result<u64> {
    let mut lengths = pipe();
    lists.iter().for_each(|list| _ = lengths.atomic().llen(list));
    Ok(if lists.is_empty() { 0 } else { link.ask_all::<Vec<u64>>(&lengths).await?.iter().sum() })
}

/// Removes the run's messages, and leaves the others in their order.
pub async fn clear(link: &Link, list: &str, is_ours: &impl Fn(&[u8]) -> bool) -> Result<()> {
    // From the left, where no worker changes what has been passed.
    let mut kept = 0;
    loop {
        let page: Vec<Vec<u8>> = link.ask(cmd("LRANGE").arg(list).arg(kept).arg(kept + PAGE - 1)).await?;
        if page.is_empty() {
            return Ok(());
        }
        let mut removals = pipe();
        page.iter().filter(|text| is_ours(text)).for_each(|text| _ = removals.lrem(list, 1, text).ignore());
        kept += (page.len() - removals.len()) as i64;
        if !removals.is_empty() {
            link.ask_all::<()>(&removals).await?;
        }
    }
}
