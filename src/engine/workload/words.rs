//! Splits a workload's text into lines and words in one pass, as it may have millions of lines.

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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn words_are_what_lies_between_spaces_and_before_a_comment(text in "[a1é#! \t\u{a0}\n]{0,30}") {
            let mut words = Words::new(&text);
            for line in text.lines() {
                prop_assert!(words.by_ref().eq(line.split('#').next().unwrap().split_whitespace()));
                words.next_line();
            }
            prop_assert_eq!(words.offset(), text.len());
        }
    }
}
