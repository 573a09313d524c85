//! Keeps passwords out of what people read.

use std::fmt;

use reqwest::Url;
use serde::{Deserialize, Serialize};

pub const MASK: &str = "***";
const SECRET_WORDS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "api_key",
    "api-key",
    "apikey",
    "authorization",
    "credential",
    "cookie",
    "jwt",
];

/// A URL that may hold a password, and prints without it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SecretUrl(String);

impl SecretUrl {
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// With the usual port of AMQP or Redis where it names none.
    pub fn host_and_port(&self) -> Option<(String, u16)> {
        let url = Url::parse(&self.0).ok()?;
        let usual = [("amqp", 5672), ("amqps", 5671), ("redis", 6379), ("rediss", 6379)];
        let port =
            url.port().or(usual.into_iter().find(|(scheme, _)| *scheme == url.scheme()).map(|(_, port)| port))?;
        Some((url.host_str()?.trim_matches(['[', ']']).to_owned(), port))
    }

    /// The same login and path on another server.
    pub fn at(&self, host: &str, port: u16) -> Option<Self> {
        let mut url = Url::parse(&self.0).ok()?;
        url.set_host(Some(&if host.contains(':') { format!("[{host}]") } else { host.to_owned() })).ok()?;
        url.set_port(Some(port)).ok().map(|()| Self(url.into()))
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

/// Whether a key, variable or flag of this name is likely to hold a secret.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

/// Also masks whatever follows a name such as `password:`, `TOKEN=` or `--api-key` on its line.
pub fn redact(text: &str) -> String {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-\"'".contains(c);
    let mask = |line: &str| {
        let mut value = 0;
        line.split_inclusive(|c| !is_in_name(c)).find(|name| {
            value += name.len();
            let is_assigned = name.ends_with([':', '=']) || (name.starts_with('-') && name.ends_with(' '));
            (is_assigned && names_a_secret(name)) || name.eq_ignore_ascii_case("bearer ")
        })?;
        let gap = if line[value..].starts_with(' ') { " " } else { "" };
        Some(format!("{}{gap}{MASK}{}", &line[..value], &line[line.trim_end().len().max(value)..]))
    };
    mask_url_passwords(text).split_inclusive('\n').map(|line| mask(line).unwrap_or_else(|| line.to_owned())).collect()
}

/// Masks a shell command word by word, so that it can still be run.
pub fn redact_command(command: &str) -> String {
    let (mut masked, mut before) = (String::new(), String::new());
    for piece in shell_words(command) {
        let written = piece.trim_end_matches(ends_a_word);
        let word = shlex::split(written).map_or(written.to_owned(), |words| words.concat());
        if word.is_empty() || written == "\\" {
            masked += piece;
            continue;
        }
        let login = word.split_once(':').filter(|_| before == "-u" || before.ends_with("-user"));
        let shown = match login {
            Some((user, _)) => format!("{user}:{MASK}"),
            None if before.starts_with('-') && !before.contains('=') && names_a_secret(&before) => MASK.to_owned(),
            None => redact(&word),
        };
        masked += &if shown == word { written.to_owned() } else { requoted(&shown) };
        masked += &piece[written.len()..];
        before = word;
    }
    masked
}

fn ends_a_word(c: char) -> bool {
    c.is_whitespace() || ";|&()".contains(c)
}

/// Each with its quotes, and with the character that ends it.
fn shell_words(command: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut is_escaped) = (None, false);
    command.split_inclusive(move |c| {
        match (std::mem::take(&mut is_escaped), quote, c) {
            (true, ..) => {}
            (_, None | Some('"'), '\\') => is_escaped = true,
            (_, None, '"' | '\'') => quote = Some(c),
            (_, Some(open), _) => quote = (c != open).then_some(open),
            (_, None, _) => return ends_a_word(c),
        }
        false
    })
}

/// A bare mask would be a pattern of file names, and a quoted name no assignment.
fn requoted(word: &str) -> String {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let value = word.find('=').filter(|&at| is_name(&word[..at])).map_or(0, |at| at + 1);
    format!("{}'{}'", &word[..value], word[value..].replace('\'', r"'\''"))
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

    #[test]
    fn a_url_keeps_all_but_its_server_when_it_is_moved() {
        let cases = [
            ("amqp://u:p%40ss@broker/%2f?heartbeat=5", ("broker", 5672), "amqp://u:p%40ss@127.0.0.1:9/%2f?heartbeat=5"),
            ("amqp://guest@localhost//", ("localhost", 5672), "amqp://guest@127.0.0.1:9//"),
            ("rediss://:pw@[::1]:6380/2", ("::1", 6380), "rediss://:pw@127.0.0.1:9/2"),
        ];
        for (url, (host, port), moved) in cases {
            let url = SecretUrl::from(url.to_owned());
            assert_eq!(url.host_and_port(), Some((host.to_owned(), port)));
            assert_eq!(url.at("127.0.0.1", 9).unwrap().expose(), moved);
        }
    }

    #[test]
    fn a_masked_command_keeps_its_other_words_and_its_quotes_closed() {
        let cases = [
            ("./scale --token abc --max 5", "./scale --token '***' --max 5"),
            (
                "A=1 DB_PASSWORD='x y' run --api-key=k; echo \"$A\"",
                "A=1 DB_PASSWORD='***' run --api-key='***'; echo \"$A\"",
            ),
            ("curl -u bob:pw -H \"Authorization: Bearer X\" h", "curl -u 'bob:***' -H 'Authorization: ***' h"),
            ("sh -c 'login --access-token abc'\nsort -u list", "sh -c 'login --access-token ***'\nsort -u list"),
            ("work amqp://u:pw@h/ \\\n  --secret \\\n  abc", "work 'amqp://u:***@h/' \\\n  --secret \\\n  '***'"),
        ];
        for (command, shown) in cases {
            assert_eq!(redact_command(command), shown);
        }
    }
}
