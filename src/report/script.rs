//! The one script of the pages that have graphs, and the data that it is handed.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// The files share one scope, and only the last does anything at once.
pub const TEXT: &str = concat!(
    include_str!("scripts/data.js"),
    include_str!("scripts/wording.js"),
    include_str!("scripts/elements.js"),
    include_str!("scripts/axes.js"),
    include_str!("scripts/plot.js"),
    include_str!("scripts/marks.js"),
    include_str!("scripts/zoom.js"),
    include_str!("scripts/chart.js"),
    include_str!("scripts/reading.js"),
    include_str!("scripts/gestures.js"),
    include_str!("scripts/listing.js"),
    include_str!("scripts/details.js"),
    include_str!("scripts/monitor.js"),
    include_str!("scripts/main.js"),
);

/// A page's security policy allows the script with this hash and no other.
pub fn hash() -> &'static str {
    static HASH: LazyLock<String> = LazyLock::new(|| STANDARD.encode(Sha256::digest(TEXT)));
    &HASH
}

/// An element that the script can read, and that no text in it can end.
pub fn data(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("a page's data has only text for keys");
    format!("<script type=\"application/json\">{}</script>", json.replace('<', "\\u003c"))
}
