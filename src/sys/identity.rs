//! Names for this machine, its user and this process.

/// Whose machines they are, among the users of one cloud account.
pub fn owner() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let name = ["EPUMGMT_OWNER", "USER", "LOGNAME"].into_iter().find_map(variable);
    name.unwrap_or_else(|| format!("uid-{}", rustix::process::getuid().as_raw()))
}

/// `name` with a suffix that no other process will choose.
pub fn unique(name: &str) -> String {
    format!("{name}-{}", &uuid::Uuid::new_v4().simple().to_string()[..8])
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The name that `unique` was given, and its suffix as a number.
pub fn split_unique(unique: &str) -> Option<(&str, u32)> {
    let (name, suffix) = unique.rsplit_once('-').filter(|(_, suffix)| suffix.len() == 8)?;
    Some((name, u32::from_str_radix(suffix, 16).ok()?))
}
