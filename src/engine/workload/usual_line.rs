//! Reads a SUBMIT as the generator writes it, several times faster than word by word. Other lines are left alone.

use super::batches::Batch;
use crate::engine::model::scanner::Scanner;
use crate::engine::model::{JobId, Span, Time};

#[inline(always)]
fn whole(rest: &mut Scanner<'_>, most_digits: usize) -> Option<u64> {
    rest.skip(" ")?;
    Some(rest.digits(most_digits)?.0)
}

#[inline(always)]
fn seconds(rest: &mut Scanner<'_>) -> Option<Span> {
    let whole = whole(rest, 9)?;
    let micros = if rest.skip(".").is_some() { rest.decimals()? } else { 0 };
    Some(Span((whole * 1_000_000 + micros) as i64))
}

/// The first line of the text, and its length with its end. Its numbers have too few digits to pass a limit.
#[inline]
pub fn read(text: &str) -> Option<(Batch, usize)> {
    let rest = &mut Scanner(text.as_bytes());
    rest.skip("SUBMIT")?;
    let (at, count) = (Time::ZERO + seconds(rest)?, whole(rest, 7)? as u32);
    let (sleep, first) = (seconds(rest)?, JobId(whole(rest, 15)?));
    rest.skip("\n").or_else(|| rest.skip("\r\n"))?;
    Some((Batch { at, count, sleep, first }, text.len() - rest.0.len()))
}
