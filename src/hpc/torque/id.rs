//! Torque's job ids.

use std::fmt;

/// An id without its server, whose name Torque prints whole, cut short or not at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TorqueId {
    pub number: u64,
    pub member: Member,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Member {
    /// A job outside any array.
    Single,
    /// `4[]`, which stands for an array and never runs itself.
    WholeArray,
    /// `4[1]`, or `4-1` before Torque 2.5.
    Index(u32),
}

fn digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

impl TorqueId {
    pub fn parse(text: &str) -> Option<Self> {
        let id = text.split(['.', '@']).next().filter(|_| !text.contains(char::is_whitespace))?;
        let (number, member) = id.split_at(id.find(['[', '-']).unwrap_or(id.len()));
        let member = match member {
            "" => Member::Single,
            "[]" => Member::WholeArray,
            _ => {
                let index = member.strip_prefix('-').or_else(|| member.strip_prefix('[')?.strip_suffix(']'))?;
                Member::Index(digits(index)?)
            }
        };
        Some(Self { number: digits(number)?, member })
    }

    pub fn is_whole_array(self) -> bool {
        self.member == Member::WholeArray
    }

    pub fn index(self) -> Option<u32> {
        match self.member {
            Member::Index(index) => Some(index),
            Member::Single | Member::WholeArray => None,
        }
    }
}

impl fmt::Display for TorqueId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.member {
            Member::Single => write!(out, "{}", self.number),
            Member::WholeArray => write!(out, "{}[]", self.number),
            Member::Index(index) => write!(out, "{}[{index}]", self.number),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_server_is_no_part_of_an_id() {
        let cases = [
            ("123.a.b.edu", "123"),
            ("123.a", "123"),
            ("0", "0"),
            ("7.head-1.test", "7"),
            ("4[].host", "4[]"),
            ("4[1].host", "4[1]"),
            ("4-1.host", "4[1]"),
        ];
        for (text, id) in cases {
            assert_eq!(TorqueId::parse(text).unwrap().to_string(), id, "{text}");
        }
    }

    #[test]
    fn other_text_is_no_id() {
        for text in ["", "perform_commit_work", "+1", "-1", "4[1", "4[x].host", "4[1]x", "1.a b", "NULL", ".host"] {
            assert_eq!(TorqueId::parse(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn an_id_reads_back_from_its_own_text(text in r"[0-9]{1,12}(\[[0-9]{0,6}\]|-[0-9]{1,6})?(\.[a-z.-]{1,9})?") {
            let id = TorqueId::parse(&text).unwrap();
            prop_assert_eq!(TorqueId::parse(&id.to_string()), Some(id));
        }
    }
}
