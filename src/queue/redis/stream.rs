//! Streams: an entry stays after it is read, and a consumer group records how far its workers are.

use std::collections::HashMap;

use anyhow::Result;
use redis::{Value, cmd, from_redis_value_ref, pipe};

use super::Place;
use super::link::Link;
use crate::sys::exit::Exit;

/// The field that marks an entry as ours. It holds the job's key.
pub const MARK: &str = "epumgmt";
const PAGE: usize = 1000;

/// An entry's id, and its fields.
pub type Entry = (String, HashMap<Vec<u8>, Vec<u8>>);
type Group = HashMap<String, Value>;

fn field<T: redis::FromRedisValue>(group: &Group, name: &str) -> Option<T> {
    from_redis_value_ref(group.get(name)?).ok()
}

async fn groups(link: &Link, place: &Place) -> Result<Vec<Group>> {
    let exists: bool = link.ask(cmd("EXISTS").arg(&place.name)).await?;
    if exists { link.ask(cmd("XINFO").arg("GROUPS").arg(&place.name)).await } else { Ok(Vec::new()) }
}

/// The plan's, or else the only one.
async fn workers_group(link: &Link, place: &Place) -> Result<Option<Group>> {
    let mut groups = groups(link, place).await?;
    groups.retain(|group| place.group.is_none() || field::<String>(group, "name") == place.group);
    if groups.len() > 1 {
        let cause = "has several consumer groups; name that of the workers in queue.group";
        return Err(Exit::Usage.because(format!("{} {cause}", place.in_words())));
    }
    Ok(groups.pop())
}

async fn entries_after(link: &Link, place: &Place, id: &str) -> Result<Vec<Entry>> {
    link.ask(cmd("XRANGE").arg(&place.name).arg(format!("({id}")).arg("+").arg("COUNT").arg(PAGE)).await
}

/// The entries that wait, and those that are taken and not acknowledged. Without a group, nothing tells.
pub async fn backlog(link: &Link, place: &Place) -> Result<Option<(u64, u64)>> {
    let Some(group) = workers_group(link, place).await? else { return Ok(None) };
    // Redis has no `lag` before version 7, nor once an unread entry has been deleted.
    let waiting = match field::<u64>(&group, "lag") {
        Some(lag) => lag,
        None => {
            let (mut last, mut count) = (field::<String>(&group, "last-delivered-id").unwrap_or("0-0".into()), 0);
            while let page @ [.., (id, _)] = &entries_after(link, place, &last).await?[..] {
                (last, count) = (id.clone(), count + page.len() as u64);
            }
            count
        }
    };
    Ok(Some((waiting, field(&group, "pending").unwrap_or(0))))
}

/// Those that the workers could yet be given.
pub async fn messages(link: &Link, place: &Place) -> Result<u64> {
    match backlog(link, place).await? {
        Some((waiting, pending)) => Ok(waiting + pending),
        None => link.ask(cmd("XLEN").arg(&place.name)).await,
    }
}

/// Before the first job, so that workers who start later are given it.
pub async fn make_group(link: &Link, place: &Place) -> Result<()> {
    let Some(group) = &place.group else { return Ok(()) };
    if workers_group(link, place).await?.is_some() {
        return Ok(());
    }
    link.ask(cmd("XGROUP").arg("CREATE").arg(&place.name).arg(group).arg("$").arg("MKSTREAM")).await
}

/// Removes the entries whose mark starts with `prefix`, and with `is_made` a stream that has no others.
pub async fn clear(link: &Link, place: &Place, prefix: &str, is_made: bool) -> Result<()> {
    let names: Vec<String> = groups(link, place).await?.iter().filter_map(|group| field(group, "name")).collect();
    let is_ours =
        |(_, fields): &&Entry| fields.get(MARK.as_bytes()).is_some_and(|key| key.starts_with(prefix.as_bytes()));
    let mut last = "0-0".to_owned();
    while let page @ [.., (id, _)] = &entries_after(link, place, &last).await?[..] {
        let ours: Vec<&String> = page.iter().filter(is_ours).map(|(id, _)| id).collect();
        if !ours.is_empty() {
            let mut removal = pipe();
            names.iter().for_each(|group| _ = removal.cmd("XACK").arg(&place.name).arg(group).arg(&ours).ignore());
            link.ask_all::<()>(removal.cmd("XDEL").arg(&place.name).arg(&ours).ignore()).await?;
        }
        last.clone_from(id);
    }
    let delete = "if redis.call('XLEN', KEYS[1]) == 0 then redis.call('DEL', KEYS[1]) end";
    if is_made { link.ask(cmd("EVAL").arg(delete).arg(1).arg(&place.name)).await } else { Ok(()) }
}
