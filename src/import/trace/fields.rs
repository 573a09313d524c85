//! Splits a line at white space and reads its integers, eight bytes at a time. Reading byte by byte, with a branch at
//! the end of every field, took as long as scheduling the trace did.

/// A line is searched this many bytes at a time.
const BLOCK: usize = 64;
const WORD: usize = 8;

const fn every_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; WORD])
}

/// One bit for each byte of `block` that is neither a space nor a control character.
#[inline(always)]
fn ink(block: &[u8]) -> u64 {
    let (words, tail) = block.as_chunks::<WORD>();
    let tail = tail.iter().rev().fold(0, |bits, byte| bits << 1 | u64::from(*byte > b' '));
    words.iter().rev().fold(tail, |bits, word| {
        let word = u64::from_le_bytes(*word);
        // Adding 0x5f carries into a byte's top bit exactly if the byte is above 0x20.
        let tops = (((word & every_byte(0x7f)) + every_byte(0x5f)) | word) & every_byte(0x80);
        // The product collects the eight top bits in the highest byte.
        bits << WORD | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
    })
}

/// The first `N` fields of a line.
pub struct Fields<'a, const N: usize> {
    line: &'a [u8],
    starts: [usize; N],
}

impl<'a, const N: usize> Fields<'a, N> {
    /// Fails with the number of fields if there are too few.
    #[inline(always)]
    pub fn of(line: &'a [u8]) -> Result<Self, usize> {
        let mut starts = [0; N];
        let (mut offset, mut inked) = (0, ink(&line[..line.len().min(BLOCK)]));
        let mut ahead = inked & !(inked << 1);
        for (found, start) in starts.iter_mut().enumerate() {
            while ahead == 0 {
                offset += BLOCK;
                (inked, ahead) = next_block(line.get(offset..).ok_or(found)?, inked);
            }
            *start = offset + ahead.trailing_zeros() as usize;
            ahead &= ahead - 1;
        }
        Ok(Self { line, starts })
    }

    pub fn text(&self, index: usize) -> &'a [u8] {
        self.line[self.starts[index]..].split(|byte| *byte <= b' ').next().unwrap_or_default()
    }

    #[inline(always)]
    pub fn first_byte(&self, index: usize) -> u8 {
        self.line[self.starts[index]]
    }

    /// Absent unless the field is an integer of up to eight characters, with more of the line after it.
    #[inline(always)]
    pub fn short_integer(&self, index: usize) -> Option<i64> {
        self.line[self.starts[index]..].first_chunk().and_then(short_integer)
    }
}

/// The ink of the block that `rest` starts with, and where fields start in it.
#[inline(never)]
fn next_block(rest: &[u8], ink_before: u64) -> (u64, u64) {
    let inked = ink(&rest[..rest.len().min(BLOCK)]);
    (inked, inked & !(inked << 1 | ink_before >> (BLOCK - 1)))
}

/// The number that `bytes` start with, if it is at most a word long and a space follows it.
#[inline(always)]
fn short_integer(bytes: &[u8; WORD + 1]) -> Option<i64> {
    let negative = bytes[0] == b'-';
    let word = u64::from_le_bytes(*bytes.first_chunk()?) ^ every_byte(b'0');
    // A sign becomes a leading zero.
    let values = word ^ (u64::from(negative) * u64::from(b'-' ^ b'0'));
    let others = (values.wrapping_add(every_byte(0x80 - 10)) | values) & every_byte(0x80);
    let length = others.trailing_zeros() as usize / 8;
    if length <= usize::from(negative) || bytes[length] > b' ' {
        return None;
    }
    // Shifting drops the bytes after the number, and puts zeros before it.
    let digits = values << (8 * (WORD - length));
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    let number = (quads.wrapping_mul(10_000 << 32 | 1) >> 32) as i64;
    Some(if negative { -number } else { number })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn fields_are_those_of_the_standard_library(line in "([ \t]{0,40}(-?[0-9]{1,9}|[-+0-9./:é~!]{1,20})){0,8} ?") {
            let words: Vec<&str> = line.split_ascii_whitespace().collect();
            match Fields::<4>::of(line.as_bytes()) {
                Err(count) => prop_assert!(count == words.len() && count < 4),
                Ok(fields) => for (index, word) in words[..4].iter().enumerate() {
                    prop_assert_eq!(fields.text(index), word.as_bytes());
                    let has_room = line.len() - fields.starts[index] > WORD;
                    let short = word.len() <= WORD && !word.starts_with('+') && has_room;
                    prop_assert_eq!(fields.short_integer(index), word.parse().ok().filter(|_| short));
                },
            }
        }
    }
}
