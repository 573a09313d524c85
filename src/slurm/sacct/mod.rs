//! Reads the tables that `sacct` prints, one attempt at a time.

mod attempt;
mod faults;
mod header;
mod layout;
mod reader;
mod row;
#[cfg(test)]
mod tests;

pub use attempt::Attempt;
pub use header::Column;
pub use reader::Reader;

/// Prints what every command that reads sacct's output can use. It is laid out for an indent of two spaces.
pub const COMMAND: &str = "sacct -a -D -P -S now-30days -o JobID,User,Account,Partition,State,ExitCode \\
    -o Submit,Start,End,Elapsed,Timelimit,NNodes,NodeList,AllocCPUS,NTasks \\
    -o TotalCPU,ReqMem,MaxRSS,AllocTRES,TRESUsageInTot,JobName";
