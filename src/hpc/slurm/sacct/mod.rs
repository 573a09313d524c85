//! Reads the tables and the JSON that `sacct` prints, one attempt at a time.

mod allocation;
mod attempt;
mod faults;
mod header;
mod json;
mod layout;
mod reader;
mod row;
mod table;
#[cfg(test)]
mod tests;

pub use allocation::{Allocation, into_jobs};
pub use attempt::{Asked, Attempt};
pub use header::Column;
pub use json::is_json;
pub use reader::Reader;

/// Prints what every command that reads sacct's output can use. It is laid out for an indent of two spaces.
pub const COMMAND: &str = "sacct -a -D -P -S now-30days -o JobID,Cluster,User,Account,Partition,State,ExitCode \\
    -o Submit,Eligible,Start,End,Elapsed,Suspended,Timelimit,NNodes,NodeList \\
    -o AllocCPUS,NTasks,TotalCPU,ReqMem,MaxRSS,AllocTRES,TRESUsageInTot,JobName";
