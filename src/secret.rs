//! Keeps passwords out of what people read.

use std::fmt;

use serde::{Deserialize, Serialize};

const MASK: &str = "***";
const SECRET_WORDS: [&str; 5] = ["password", "passwd", "secret", "token", "api_key"];

/// A URL that may hold a password, and prints without it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SecretUrl(String);

impl SecretUrl {
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn has_password(&self) -> bool {
        self.to_string() != self.0
    }
}

impl From<String> for SecretUrl {
    fn from(url: String) -> Self {
        Self(url)
    }
}

impl fmt::Display for SecretUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&mask_url_passwords(&self.0))
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Masks the password of every URL in `text`.
pub fn mask_url_passwords(text: &str) -> String {
    let mask = |part: &str| {
        // Up to the last `@`, as a password that was not percent-encoded may hold anything.
        let line = part.lines().next().unwrap_or_default();
        let (colon, at) = (line.find(':')?, line.rfind('@')?);
        let is_login = colon < at && !line[..colon].contains(['/', ' ']);
        is_login.then(|| format!("{}:{MASK}{}", &part[..colon], &part[at..]))
    };
    let mut parts = text.split("://");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |done, part| format!("{done}://{}", mask(part).as_deref().unwrap_or(part)))
}

/// For showing a plan: also masks whatever follows a name such as `password:` or `TOKEN=` on its line.
pub fn redact(text: &str) -> String {
    let mask = |line: &str| {
        let lower = line.to_ascii_lowercase();
        let names = SECRET_WORDS.iter().flat_map(|word| lower.match_indices(word));
        let value = names.filter_map(|(start, _)| {
            let name_end = start + lower[start..].find(|c: char| !c.is_ascii_alphanumeric() && !"_-\"'".contains(c))?;
            let is_flag = lower[..start].ends_with("--") && lower[name_end..].starts_with(' ');
            (is_flag || lower[name_end..].starts_with([':', '='])).then_some(name_end + 1)
        });
        let value = value.min()?;
        let gap = if line[value..].starts_with(' ') { " " } else { "" };
        Some(format!("{}{gap}{MASK}{}", &line[..value], &line[line.trim_end().len().max(value)..]))
    };
    mask_url_passwords(text).split_inclusive('\n').map(|line| mask(line).unwrap_or_else(|| line.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_masked_and_the_rest_is_kept() {
        let cases = [
            ("url: amqp://u:hunter2@h:5672/%2f\n", "url: amqp://u:***@h:5672/%2f\n"),
            ("amqps://u:a@b/c d@h and http://h:80/x", "amqps://u:***@h and http://h:80/x"),
            ("http://h:8001/\nssh: me@h", "http://h:8001/\nssh: me@h"),
            ("  DB_PASSWORD=x y\nslots: 1\n", "  DB_PASSWORD=***\nslots: 1\n"),
            ("login --token abc", "login --token ***"),
            ("# no secret here", "# no secret here"),
        ];
        for (text, shown) in cases {
            assert_eq!(redact(text), shown);
        }
    }
}
