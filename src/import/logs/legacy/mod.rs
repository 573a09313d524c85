//! Imports a run from the original epumgmt's `var/epumgmt` folder.
//!
//! Jobs and workers come from `runlogs/RUN/INSTANCE/**/ioncontainer.log*`, a Torque run's jobs from
//! `runlogs/RUN/torque-server_logs`, the controller's starts and kills from `runlogs/RUN/epucontrollerkill_logs`, and
//! workers' kills from `logs/*--RUN-fetchkill-*` and `logs/*--RUN-execute-workload-test-*`.

mod cloudyvent;
mod jobs;
mod pool;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::tz::{Offset, TimeZone};

use self::cloudyvent::{Cloudyvent, machine_offset};
use super::files::{LogReader, files_in, open_all};
use super::torque::{Log, SERVER_LOG};
use super::{Import, torque};
use crate::engine::model::event::Event;
use crate::engine::model::wording::counted;
use crate::engine::model::{Span, Time, WorkerId};
use crate::engine::workload;
use crate::hpc::torque::clock::{QUARTER_HOUR, at_offset, offset_between};
use crate::sys::exit::Exit;
use crate::sys::textfile;

#[derive(Default)]
struct Found {
    jobs: jobs::Jobs,
    pool: pool::Pool,
    torque_logs: Vec<PathBuf>,
    /// The machines whose logs were fetched.
    machines: BTreeSet<WorkerId>,
    machine_offset: Option<Offset>,
}

pub fn read(dir: &Path, run: &str, zone: Option<&TimeZone>) -> Result<Import> {
    let mut lines = LogReader::default();
    let found = Found::read(dir, run, &mut lines)?;
    let is_torque = !found.torque_logs.is_empty();
    let workload = Some(dir.join("workload.def")).filter(|path| path.is_file());
    let mut import = Import {
        setup: if is_torque { "the original epumgmt's logs, Torque" } else { "the original epumgmt's logs, AMQP" },
        workload: workload.map(|path| textfile::read(&path, workload::MAX_SIZE_MIB)).transpose()?,
        pool_events: found.pool.events(is_torque),
        ..Import::default()
    };
    if is_torque {
        read_torque(&found, zone, &mut lines, &mut import)?;
    }

    let workers = |is_wanted: fn(&Event) -> bool| -> BTreeSet<&WorkerId> {
        import
            .pool_events
            .iter()
            .filter(|(_, event)| is_wanted(event))
            .filter_map(|(_, event)| event.worker())
            .collect()
    };
    let started = workers(|event| matches!(event, Event::WorkerStarted { .. }));
    let ended = workers(|event| matches!(event, Event::WorkerEnded { .. }));
    let unfetched = started.iter().filter(|worker| !is_torque && !found.machines.contains(**worker)).count() as u64;
    let endless = started.difference(&ended).count() as u64;
    import.jobs.extend(found.jobs.histories(&found.pool.replay_starts(), |worker| ended.contains(worker)));
    if import.jobs.is_empty() && import.pool_events.is_empty() {
        let hint = lines.first_unreadable().map(|(place, _)| format!("; {place} is unreadable")).unwrap_or_default();
        return Err(Exit::Input.because(format!("found no event of run `{run}` in {}{hint}", dir.display())));
    }

    let notices = [
        (unfetched > 0).then(|| {
            format!("The logs of {} were never fetched, so their attempts are missing", counted(unfetched, "worker"))
        }),
        (endless > 0).then(|| format!("The logs hold no end for {}, taken to live on", counted(endless, "worker"))),
        is_torque.then(|| "Torque's server log cannot tell which worker ran a job".into()),
        Some("The original's logs cannot tell cost, lag or leaks; waits count from when a job was sent".into()),
    ];
    import.notices.extend(notices.into_iter().flatten());
    import.account_for(&lines);
    Ok(import)
}

fn names_a_job(event: &str) -> bool {
    event.contains("job")
}

fn locate(dir: &Path, run: &str) -> Result<PathBuf> {
    let runs = dir.join("runlogs");
    let entries = std::fs::read_dir(&runs).map_err(|error| {
        Exit::Input
            .because(format!("cannot read {}: {error}; --legacy takes the original's var/epumgmt", runs.display()))
    })?;
    let names: BTreeSet<String> = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into()).collect();
    if !names.contains(run) {
        let known = if names.is_empty() { "none".into() } else { Vec::from_iter(names).join(", ") };
        return Err(Exit::Input.because(format!("there is no run `{run}` in {}; it has {known}", runs.display())));
    }
    Ok(runs.join(run))
}

impl Found {
    fn read(dir: &Path, run: &str, lines: &mut LogReader) -> Result<Self> {
        let mut found = Self::default();
        let folder = locate(dir, run)?;
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        for file in files_in(&folder)? {
            let top = file.strip_prefix(&folder)?.iter().next().unwrap_or_default().to_string_lossy();
            match &*top {
                "torque-server_logs" => found.torque_logs.push(file),
                "epucontrollerkill_logs" => lines.read(
                    textfile::lines(&file)?,
                    |_| false,
                    |line| found.pool.add_controller_line(line).map(|()| found.events()),
                )?,
                machine if name(&file).starts_with("ioncontainer.log") => {
                    let machine = WorkerId::new(machine);
                    lines.read(textfile::lines(&file)?, names_a_job, |line| {
                        found.add_line(line, Some(&machine)).map(|()| found.events())
                    })?;
                    found.machines.insert(machine);
                }
                _ => {}
            }
        }
        // The original wrote a kill to the log of every action that was under way.
        let killers = ["fetchkill", "execute-workload-test"].map(|action| format!("--{run}-{action}-"));
        let own_logs = Some(dir.join("logs")).filter(|logs| logs.is_dir()).map(|logs| files_in(&logs)).transpose()?;
        for file in own_logs.iter().flatten().filter(|file| killers.iter().any(|killer| name(file).contains(killer))) {
            lines.read(textfile::lines(file)?, names_a_job, |line| {
                found.add_line(line, None).map(|()| found.events())
            })?;
        }
        Ok(found)
    }

    fn events(&self) -> usize {
        self.jobs.count() + self.pool.count()
    }

    /// `machine` is absent for the original's own logs. Returns `None` for an event that cannot be read.
    fn add_line(&mut self, line: &str, machine: Option<&WorkerId>) -> Option<()> {
        let Some(event) = Cloudyvent::parse(line) else { return Some(()) };
        let event = event.ok()?;
        let (at, extra) = (event.at()?, event.extra.unwrap_or_default());
        match (&*event.eventname, machine) {
            ("job_sent", Some(machine)) => self.jobs.add(at, jobs::Stage::Sent, machine, &extra),
            ("job_begin", Some(machine)) => self.jobs.add(at, jobs::Stage::Begun, machine, &extra),
            ("job_end", Some(machine)) => self.jobs.add(at, jobs::Stage::Ended, machine, &extra),
            ("new_node", Some(_)) => {
                self.machine_offset = self.machine_offset.or_else(|| machine_offset(line, at));
                self.pool.add(at, pool::Stage::Requested, extra)
            }
            ("node_started", Some(_)) => self.pool.add(at, pool::Stage::Started, extra),
            ("launch_ctx_done", Some(_)) => self.pool.add(at, pool::Stage::Ready, extra),
            ("terminated_node", Some(_)) => self.pool.add(at, pool::Stage::Terminated, extra),
            ("fetch_killed", _) => self.pool.add(at, pool::Stage::Killed, extra),
            _ => Some(()),
        }
    }
}

fn read_torque(found: &Found, zone: Option<&TimeZone>, lines: &mut LogReader, import: &mut Import) -> Result<()> {
    let mut log = Log::read(&SERVER_LOG, open_all(&found.torque_logs)?, zone.unwrap_or(&TimeZone::UTC), lines)?;
    let times = || import.pool_events.iter().map(|(at, _)| *at);
    let window = times().min().zip(times().max()).map(|(first, last)| first..=last);
    let first_job = log.records.iter().min_by_key(|stamped| stamped.at).map(|stamped| (stamped.wall, stamped.at));
    match (zone, first_job.zip(window)) {
        (None, Some(((wall, _), window))) => {
            let offset = server_offset(found, wall, window).ok_or_else(|| {
                Exit::Input.because("no zone puts Torque's first job within the run; name the server's with --zone")
            })?;
            log.records.iter_mut().for_each(|stamped| stamped.at = stamped.at - Span::secs(offset.seconds().into()));
            import
                .notices
                .push(format!("Torque's log was placed at UTC{offset} to fit the run; --zone overrides that"));
        }
        (None, None) => import.notices.push("Torque's log was read as UTC; --zone names another zone".into()),
        (Some(_), Some(((_, at), window))) if !is_near(&window, at) => {
            import.notices.push("In that --zone, Torque's first job falls outside the run's other events".into());
        }
        (Some(_), _) => {}
    }
    import.notices.extend(log.time_notices);
    import.jobs = torque::histories(log.records);
    Ok(())
}

fn is_near(window: &RangeInclusive<Time>, at: Time) -> bool {
    let slack = Span::secs(QUARTER_HOUR);
    *window.start() - slack < at && at < *window.end() + slack
}

/// The provisioner's zone if that puts the first job within the run, and else the zone that puts it soonest after
/// the replay's start.
fn server_offset(found: &Found, first_job: jiff::civil::DateTime, window: RangeInclusive<Time>) -> Option<Offset> {
    let fits = |offset: &Offset| at_offset(first_job, *offset).is_some_and(|at| is_near(&window, at));
    let start = found.pool.replay_starts().first().copied().unwrap_or(*window.start());
    // Rounding reaches half a step each way; a minute of that allows for clocks that disagree.
    let aligned = || offset_between(first_job, start + Span::secs(QUARTER_HOUR / 2 - 60));
    found.machine_offset.filter(fits).or_else(aligned)
}
