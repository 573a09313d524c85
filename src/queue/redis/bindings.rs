//! The tables in which Celery's workers note on Redis which queues they bind. Only a worker that stops in good order
//! takes its lines out, and none takes out that of its queue of jobs.

use anyhow::Result;
use redis::cmd;

use super::link::Link;
use crate::evidence::celery::RUN_HOST;

/// Each worker binds a queue that has its name to the first. The queues of the other two tell nothing of their owners.
const CONTROL: [&str; 3] = ["celery.pidbox", "celeryev", "reply.celery.pidbox"];

const FORGET: &str = "
    local function drop(exchange)
        redis.call('DEL', '_kombu.binding.' .. exchange, '_kombu.binding_permanent.' .. exchange)
        redis.call('ZREM', '_kombu.binding_deadlines', exchange)
    end
    local ours, queue, found_no_control, workers = ARGV[1], ARGV[2], ARGV[3] == '1', ARGV[4]
    for _, line in ipairs(redis.call('SMEMBERS', '_kombu.binding.' .. workers)) do
        if string.find(line, ours, 1, true) then
            redis.call('SREM', '_kombu.binding.' .. workers, line)
            redis.call('SREM', '_kombu.binding_permanent.' .. workers, line)
        end
    end
    if queue ~= '' then drop(queue) end
    if found_no_control and redis.call('EXISTS', '_kombu.binding.' .. workers) == 0 then
        for place = 4, #ARGV do drop(ARGV[place]) end
    end";

async fn has_any(link: &Link, exchanges: &[&str]) -> Result<bool> {
    let tables = Vec::from_iter(exchanges.iter().map(|exchange| format!("_kombu.binding.{exchange}")));
    Ok(link.ask::<u64>(cmd("EXISTS").arg(tables)).await? > 0)
}

/// An empty list is no key, so only this shows that someone has used the queue.
pub(super) async fn has_queue(link: &Link, queue: &str) -> Result<bool> {
    has_any(link, &[queue]).await
}

pub(super) async fn has_workers(link: &Link) -> Result<bool> {
    has_any(link, &CONTROL).await
}

/// Takes out the lines of `run`'s workers, and the table of `queue`. The lines that name no owner go too if the run's
/// were the first workers here, and no other is left.
pub(super) async fn forget(link: &Link, run: &str, queue: Option<&str>, were_first: bool) -> Result<()> {
    let ours = format!("@{RUN_HOST}{run}.");
    link.ask(cmd("EVAL").arg(FORGET).arg(0).arg(ours).arg(queue.unwrap_or_default()).arg(were_first).arg(&CONTROL))
        .await
}
