//! How other machines are named and reached, and how they get the binary.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use super::{Flaw, first_flaw};
use crate::sys::secret::SecretUrl;

/// Text, which YAML may have taken for a number or a truth value.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "serde_yaml::Value")]
pub struct Text(pub String);

impl TryFrom<serde_yaml::Value> for Text {
    type Error = &'static str;

    fn try_from(value: serde_yaml::Value) -> Result<Self, Self::Error> {
        match value {
            serde_yaml::Value::String(text) => Ok(Self(text)),
            serde_yaml::Value::Number(number) => Ok(Self(number.to_string())),
            serde_yaml::Value::Bool(truth) => Ok(Self(truth.to_string())),
            _ => Err("expected text"),
        }
    }
}

/// One name, or a list of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "serde_yaml::Value")]
pub struct Names(pub Vec<String>);

impl TryFrom<serde_yaml::Value> for Names {
    type Error = &'static str;

    fn try_from(value: serde_yaml::Value) -> Result<Self, Self::Error> {
        let items = value.as_sequence().cloned().unwrap_or_else(|| vec![value]);
        let name = |item| Text::try_from(item).ok().map(|text| text.0.trim().to_owned());
        let names: Option<Vec<String>> = items.into_iter().map(name).collect();
        let is_one_word = |name: &String| !name.is_empty() && !name.contains([' ', '\t', '\n', ',', ';']);
        names.filter(|names| names.iter().all(is_one_word)).map(Self).ok_or("expected a name, or a list such as [a, b]")
    }
}

/// Added to the user's own SSH configuration.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with keys such as `user:` and `identity_file:`")]
pub struct SshPlan {
    pub user: Option<String>,
    pub port: Option<u16>,
    pub identity_file: Option<PathBuf>,
    /// Read instead of `~/.ssh/config`.
    pub config: Option<PathBuf>,
    /// Such as `ProxyJump: bastion`.
    pub options: BTreeMap<String, Text>,
    /// Run everything there as root, through `sudo`.
    pub sudo: bool,
    /// Where runs keep their files on the other machine, from its home folder.
    pub dir: Option<String>,
}

/// How the epumgmt binary reaches another machine. With no key, this very binary is copied.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a section with `copy:`, `url:` and `sha256:`, or `installed:`")]
pub struct BinaryPlan {
    pub copy: Option<PathBuf>,
    pub url: Option<SecretUrl>,
    pub sha256: Option<String>,
    pub installed: Option<String>,
}

impl BinaryPlan {
    pub fn is_copied(&self) -> bool {
        self.url.is_none() && self.installed.is_none()
    }

    pub(super) fn flaw(&self) -> Option<Flaw> {
        let ways = [self.copy.is_some(), self.url.is_some(), self.installed.is_some()];
        let is_digest = |digest: &String| digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_web = |url: &SecretUrl| ["http://", "https://"].iter().any(|start| url.expose().starts_with(start));
        first_flaw([
            (ways.iter().filter(|&&way| way).count() > 1, "pool.binary", "give one of `copy`, `url` and `installed`"),
            (self.url.is_some() != self.sha256.is_some(), "pool.binary", "`url` and `sha256` go together"),
            (!self.url.as_ref().is_none_or(is_web), "pool.binary.url", "it must start with http:// or https://"),
            (!self.sha256.as_ref().is_none_or(is_digest), "pool.binary.sha256", "it must be 64 hexadecimal digits"),
        ])
    }
}
