//! Splits a workload's text into lines and words in one pass, as it may have millions of lines.

use crate::engine::model::Span;

/// Gives the words of one line, up to any comment, until `next_line` is called.
#[derive(Clone)]
pub struct Words<'a> {
    text: &'a str,
    position: usize,
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    pub fn offset(&self) -> usize {
        self.position
    }

    pub fn is_at_end(&self) -> bool {
        self.position == self.text.len()
    }

    /// A line ends with LF, CRLF or CR.
    pub fn next_line(&mut self) {
        let rest = &self.text.as_bytes()[self.position..];
        let end = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        self.position += end.map_or(rest.len(), |end| end + if rest[end..].starts_with(b"\r\n") { 2 } else { 1 });
    }

    /// Passes spaces, or else what is not a space.
    #[inline(always)]
    fn pass(&mut self, spaces: bool) {
        while let Some(&byte) = self.text.as_bytes().get(self.position) {
            let (is_space, length) = match byte {
                b'$'..=b'~' => (false, 1),
                b' ' => (true, 1),
                b'\n' | b'\r' | b'#' => return,
                _ => {
                    let Some(c) = self.text[self.position..].chars().next() else { return };
                    // Files that were joined with `cat` have a byte order mark at each seam.
                    (c.is_whitespace() || c == '\u{feff}', c.len_utf8())
                }
            };
            if is_space != spaces {
                return;
            }
            self.position += length;
        }
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        self.pass(true);
        let start = self.position;
        self.pass(false);
        (start < self.position).then(|| &self.text[start..self.position])
    }
}

/// Reads `12` or `12.345` as `Span::from_str` does, in a fraction of its time. `None` for any other form.
pub fn plain_seconds(word: &str) -> Option<Span> {
    const MICROS: [i64; 7] = [1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
    let (mut digits, mut point) = (0_i64, None);
    for (index, byte) in word.bytes().enumerate() {
        match byte {
            b'0'..=b'9' if index < 9 || (point.is_some() && index < 16) => {
                digits = digits * 10 + i64::from(byte - b'0')
            }
            b'.' if index > 0 && point.is_none() => point = Some(index),
            _ => return None,
        }
    }
    MICROS.get(point.map_or(0, |point| word.len() - point - 1)).map(|unit| Span(digits * unit))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn plain_seconds_agree_with_durations(word in r"[0-9]{1,12}(\.[0-9]{0,9}){0,2}") {
            prop_assert!(plain_seconds(&word).is_none_or(|span| word.parse() == Ok(span)));
        }

        #[test]
        fn words_are_what_lies_between_spaces_and_before_a_comment(text in "[a1é#! \t\u{a0}\n]{0,30}") {
            let mut words = Words::new(&text);
            for line in text.lines() {
                prop_assert!(words.by_ref().eq(line.split('#').next().unwrap().split_whitespace()));
                words.next_line();
            }
            prop_assert!(words.is_at_end());
        }
    }
}
