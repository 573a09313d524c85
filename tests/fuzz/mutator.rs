//! Changes whole words and lines. libFuzzer's own changes go by bytes, and seldom leave a text well-formed.

use std::ops::Range;
use std::slice;

use crate::engine::model::random::Draw;

const EXTREMES: &str = "-1 0 0.0 1 255 256 9999 65535 65536 2147483647 2147483648 4294967295 4294967296 \
    9007199254740993 999999999999999999 9223372036854775807 -9223372036854775808 18446744073709551615 \
    99999999999999999999999999 3153600000 1e18 1e308 1e-308 0.0000001 nan inf .nan .inf null [] {} é";

unsafe extern "C" {
    #[link_name = "LLVMFuzzerMutate"]
    fn mutate_bytes(data: *mut u8, length: usize, room: usize) -> usize;
}

/// The longest run of bytes that `belong`, from the first one at or after `start`.
fn run_at(text: &[u8], start: usize, belongs: fn(&u8) -> bool) -> Range<usize> {
    let inside = start + text[start..].iter().take_while(|byte| !belongs(byte)).count();
    let before = text[..inside].iter().rev().take_while(|byte| belongs(byte)).count();
    inside - before..inside + text[inside..].iter().take_while(|byte| belongs(byte)).count()
}

/// A part of the text, and what is to take its place.
fn change(text: &[u8], draw: Draw) -> Option<(Range<usize>, Vec<u8>)> {
    let below = |key: u64, limit: usize| (draw.of(key).share() * limit as f64) as usize;
    let word = |key| run_at(text, below(key, text.len()), |byte| byte.is_ascii_alphanumeric() || b"._".contains(byte));
    let line = |key| run_at(text, below(key, text.len()), |byte| *byte != b'\n');
    let extreme = || EXTREMES.split(' ').nth(below(1, EXTREMES.split(' ').count())).map(Vec::from);
    Some(match below(0, 16) {
        0 | 1 => (run_at(text, below(2, text.len()), u8::is_ascii_digit), extreme()?),
        2 => (word(2), extreme()?),
        3 => (word(2), text[word(3)].to_vec()),
        4 => (word(2), Vec::new()),
        5 => (line(2), Vec::new()),
        6 => (line(2), [&text[line(2)], &text[line(3)]].join(&b'\n')),
        _ => return None,
    })
}

#[cfg_attr(fuzzing, unsafe(export_name = "LLVMFuzzerCustomMutator"))]
unsafe extern "C" fn mutate(data: *mut u8, length: usize, room: usize, seed: u32) -> usize {
    // SAFETY: libFuzzer lends a text of `length` bytes for this call, in a buffer of at least `room` bytes.
    let text = unsafe { slice::from_raw_parts(data, length) };
    let changed = change(text, Draw::new(seed.into(), "mutation"))
        .map(|(part, other)| [&text[..part.start], &other, &text[part.end..]].concat())
        .filter(|changed| (1..=room).contains(&changed.len()));
    match changed {
        // SAFETY: as above.
        Some(changed) => unsafe {
            data.copy_from_nonoverlapping(changed.as_ptr(), changed.len());
            changed.len()
        },
        // SAFETY: as above.
        None => unsafe { mutate_bytes(data, length, room) },
    }
}
