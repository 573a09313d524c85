//! For reading lines of one fixed form, of which a file may have millions.

/// What is left of the text.
pub struct Scanner<'a>(pub &'a [u8]);

impl Scanner<'_> {
    #[inline(always)]
    pub fn skip(&mut self, text: &str) -> Option<()> {
        self.0.strip_prefix(text.as_bytes()).map(|rest| self.0 = rest)
    }

    /// Their value and how many they are, if that is from 1 to `most`, which is below 20.
    #[inline(always)]
    pub fn digits(&mut self, most: usize) -> Option<(u64, usize)> {
        let (mut value, mut count) = (0_u64, 0);
        while let Some(digit @ b'0'..=b'9') = self.0.get(count) {
            (value, count) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), count + 1);
        }
        self.0 = &self.0[count..];
        (1..=most).contains(&count).then_some((value, count))
    }

    /// The one to six decimals of a number of seconds, as microseconds.
    #[inline(always)]
    pub fn decimals(&mut self) -> Option<u64> {
        const MICROS: [u64; 6] = [100_000, 10_000, 1_000, 100, 10, 1];
        self.digits(MICROS.len()).map(|(value, count)| value * MICROS[count - 1])
    }
}
