//! Who goes next.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumMessage,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// The user who has least of their guarantee goes next
    #[default]
    Classic,
    /// The job that takes its user least far beyond their guarantee goes next
    Score,
    /// The same within the guarantees; beyond them, the youngest job goes next
    Fifo,
}
