//! Asks a live cluster for all that a twin of it needs. Every command only reads.

mod pseudonyms;

use anyhow::Result;

use super::{Slurm, values};
use crate::engine::model::{Span, Time};

const JOB_COLUMNS: &str = "JobID,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,Elapsed,Suspended,Timelimit,\
    NNodes,ReqNodes,AllocCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,NodeList,Reservation";
/// Each is asked for if this release has it. They come last, as they may hold the delimiter.
const NEWER_JOB_COLUMNS: [&str; 2] = ["Constraints", "SubmitLine"];
const ASSOCIATION_COLUMNS: &str = "format=Cluster,Account,User,Partition,ParentName,Share,Priority,DefaultQOS,GrpJobs,\
    GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,GrpTRESRunMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins";
/// Unlike `|`, it is in no constraint or command line.
const DELIMITER: &str = "\u{1f}";

/// scontrol shows this for any one of the four flags that it stands for.
pub const BLURRED_FLAG: &str = "NO_NORMAL_ALL";

/// The texts of a cluster's files.
pub struct Gathered {
    pub configuration: String,
    pub associations: String,
    pub qos: String,
    /// Absent without multifactor priority.
    pub usage: Option<String>,
    pub jobs: String,
}

/// The jobs are those that were eligible or running after `since`.
pub async fn gather(slurm: &Slurm, since: Time) -> Result<Gathered> {
    let settings = slurm.scontrol(&["show", "config"]).await?;
    let setting = |key: &str| values::setting(&settings, key).unwrap_or_default();
    // A password for the database of completed jobs, or a key's path, is of no use to a twin.
    let is_safe = |line: &&str| {
        !["Pass", "Auth", "Key", "Params"].iter().any(|it| line.split('=').next().is_some_and(|key| key.contains(it)))
    };
    let mut configuration: String = settings.lines().filter(is_safe).flat_map(|line| [line, "\n"]).collect();
    let expiry = setting("AuthInfo").split(',').find(|item| item.starts_with("cred_expire="));
    configuration.extend(expiry.map(|expiry| format!("AuthInfo = {expiry}\n")));
    let nodes = slurm.scontrol(&["--all", "--oneliner", "show", "nodes"]).await?;
    let partitions = slurm.scontrol(&["--all", "--oneliner", "show", "partitions"]).await?;
    // Before 23.02, scontrol hides the cloud nodes that are powered down. A later line for a node replaces an earlier.
    let hides_nodes = setting("SLURM_VERSION") < "23.02";
    let blurs_flags = setting("PriorityFlags").contains(BLURRED_FLAG);
    if hides_nodes || blurs_flags {
        let file = code_of(&slurm.query("cat", &[setting("SLURM_CONF")]).await.unwrap_or_default());
        configuration.extend(hides_nodes.then(|| lines_of_cloud_nodes(&file)));
        configuration.extend(priority_flags(&file).filter(|_| blurs_flags));
    }
    configuration.extend([nodes, partitions]);
    if setting("TopologyPlugin").ends_with("tree") {
        configuration += &slurm.scontrol(&["show", "topology"]).await?;
    }

    let cluster = format!("cluster={}", setting("ClusterName"));
    let associations =
        slurm.query("sacctmgr", &["-P", "show", "assoc", "where", &cluster, ASSOCIATION_COLUMNS, "WOPLimits"]).await?;
    let qos = slurm.query("sacctmgr", &["-P", "show", "qos"]).await?;
    let usage = match setting("PriorityType") {
        "priority/basic" => None,
        _ => Some(slurm.query("sshare", &["-a", "-P", "-o", "Account,User,Partition,RawShares,RawUsage"]).await?),
    };

    let known = slurm.query("sacct", &["--helpformat"]).await?;
    let newer = NEWER_JOB_COLUMNS.into_iter().filter(|column| known.split_whitespace().any(|it| it == *column));
    let columns = Vec::from_iter([JOB_COLUMNS].into_iter().chain(newer)).join(",");
    let start =
        jiff::Timestamp::from_microsecond(since.max(Time::ZERO + Span::secs(86_400)).0)?.strftime("%FT%T").to_string();
    let flags =
        ["-a", "-X", "-D", "-P", "--noconvert", "--delimiter", DELIMITER, "-S", &start, "-E", "now", "-o", &columns];
    let jobs = only_shapes(&slurm.for_accounting().query("sacct", &flags).await?);
    Ok(Gathered { configuration, associations, qos, usage, jobs })
}

/// slurm.conf without comments, and with continued lines joined.
pub fn code_of(file: &str) -> String {
    let lines = file.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    Vec::from_iter(lines).join("\n").replace("\\\n", " ")
}

/// The line that scontrol should have shown.
pub fn priority_flags(code: &str) -> Option<String> {
    let mut pairs = code.lines().filter_map(|line| line.split_once('='));
    let flags = pairs.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("PriorityFlags"))?.1.trim().to_uppercase();
    let each = "NO_NORMAL_ASSOC,NO_NORMAL_PART,NO_NORMAL_QOS,NO_NORMAL_TRES";
    Some(format!("PriorityFlags = {}\n", flags.trim_matches('"').replace(BLURRED_FLAG, each)))
}

/// If slurm.conf has any cloud node, the lines of all its nodes, since one may take its state from another.
pub fn lines_of_cloud_nodes(code: &str) -> String {
    let of_nodes = code.lines().filter(|line| line.to_lowercase().starts_with("nodename="));
    let lines: String = of_nodes.flat_map(|line| [line, "\n"]).collect();
    if lines.to_lowercase().contains("state=cloud") { lines } else { String::new() }
}

/// Users' command lines may hold secrets, and a twin needs only their few options of size.
pub fn only_shapes(table: &str) -> String {
    let header = table.lines().next().unwrap_or_default();
    let (width, has_lines) = (header.split(DELIMITER).count(), header.ends_with("SubmitLine"));
    let mut text = header.replace(DELIMITER, "|") + "\n";
    // The other lines go on with a command line.
    for row in table.lines().skip(1).filter(|line| line.split(DELIMITER).count() >= width) {
        let mut cells: Vec<String> = row.splitn(width, DELIMITER).map(String::from).collect();
        if has_lines {
            cells[width - 1] = super::submit_line::Shape::of(&cells[width - 1]).to_string();
        }
        text.extend([cells.join("|"), "\n".into()]);
    }
    text
}
