//! Fetches the server's logs, and the zone of their times.

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};

use super::Torque;
use crate::sys::remote::Invocation;

pub const DEFAULT_HOME: &str = "/var/spool/torque";
/// A day of a large cluster's log takes minutes.
const PATIENCE: u32 = 10;
/// `grep` found nothing.
const NO_MATCH: i32 = 1;

const LIST: &str = r#"cd -- "$1" 2>/dev/null && [ -r . ] || exit 0
for file in [0-9]*; do if [ -f "$file" ] && [ -r "$file" ]; then printf '%s\n' "$file"; fi; done"#;
const ZONE: &str = r#"date +%z; printf '%s\n' "${TZ#:}"; readlink /etc/localtime; cat /etc/timezone; :"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Log {
    /// It has epoch times and nodes, but is usually for root alone.
    Accounting,
    Server,
}

impl Log {
    pub const ALL: [Self; 2] = [Self::Accounting, Self::Server];

    pub fn folder(self, home: &str) -> String {
        match self {
            Self::Accounting => format!("{home}/server_priv/accounting"),
            Self::Server => format!("{home}/server_logs"),
        }
    }
}

/// The first of the names in `answer` that agrees with the offset on its first line, or else that offset.
pub fn parse_zone(answer: &str, now: Timestamp) -> Option<TimeZone> {
    let mut lines = answer.lines().map(str::trim);
    let offset: Offset = lines.find_map(|line| jiff::fmt::strtime::parse("%z", line).ok()?.offset())?;
    let zone = |name: &str| TimeZone::get(name.rsplit("zoneinfo/").next()?).or_else(|_| TimeZone::posix(name)).ok();
    Some(lines.filter_map(zone).find(|zone| zone.to_offset(now) == offset).unwrap_or(offset.to_time_zone()))
}

impl Torque {
    pub async fn zone(&self) -> Result<TimeZone> {
        let answer = self.run(Invocation::script(ZONE), self.timeout).await?.success()?;
        parse_zone(&answer.text(), Timestamp::now()).with_context(|| format!("{} did not tell its zone", self.shell))
    }

    /// The names of the logs in `folder` that may be read, from the day `since` on. A rolled log is `YYYYMMDD.1`.
    pub async fn log_files(&self, folder: &str, since: Date) -> Result<Vec<String>> {
        let listing = self.run(Invocation::script(LIST).arg(folder), self.timeout).await?.success()?;
        let is_wanted = |name: &&str| {
            let day = name.get(..8).and_then(|day| Date::strptime("%Y%m%d", day).ok());
            day.is_some_and(|day| day >= since) && !name.contains('/')
        };
        Ok(listing.text().lines().filter(is_wanted).map(str::to_owned).collect())
    }

    pub async fn read_log(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.run(Invocation::new("cat").args(["--", path]), self.timeout * PATIENCE).await?.success()?.stdout)
    }

    /// The lines of the files that hold any of `texts`, in order.
    pub async fn search_logs(&self, folder: &str, files: &[String], texts: &[String]) -> Result<Vec<u8>> {
        let paths = files.iter().map(|file| format!("{folder}/{file}"));
        let grep = Invocation::new("grep").args(["-ahF", "-f", "-", "--"]).args(paths).env("LC_ALL", "C");
        let output = self.run(grep.stdin(texts.join("\n")), self.timeout * PATIENCE).await?;
        Ok(if output.code == Some(NO_MATCH) { Vec::new() } else { output.success()?.stdout })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_name_counts_only_if_the_clock_agrees() {
        let (winter, summer) = ("2026-01-01T00:00Z".parse().unwrap(), "2026-07-01T00:00Z".parse().unwrap());
        let hours_in_summer = |answer| parse_zone(answer, winter).map(|zone| zone.to_offset(summer).seconds() / 3600);
        assert_eq!(hours_in_summer("Welcome\n-0700\n\n../usr/share/zoneinfo/America/Denver\nEtc/UTC\n"), Some(-6));
        assert_eq!(hours_in_summer("-0700\nMST7MDT,M3.2.0,M11.1.0\n"), Some(-6));
        assert_eq!(hours_in_summer("-0700\n\nEurope/Paris\n"), Some(-7));
        assert_eq!(hours_in_summer(""), None);
    }
}
