//! Slurm's spellings of lengths of time, sizes, instants and named values.

use crate::engine::model::Span;
pub use crate::sys::textfile::dates::unambiguous as instant;

pub const MIB: u64 = 1 << 20;

/// The words with which Slurm says that a field has no value.
pub fn is_blank(text: &str) -> bool {
    const WORDS: [&str; 9] =
        ["Unknown", "None", "N/A", "UNLIMITED", "Partition_Limit", "INVALID", "None assigned", "(null)", "NOT_SET"];
    text.bytes()
        .next()
        .is_none_or(|first| !first.is_ascii_digit() && WORDS.iter().any(|w| text.eq_ignore_ascii_case(w)))
}

fn decimal(text: &str) -> Option<f64> {
    if let Ok(whole) = text.parse::<u64>() {
        return Some(whole as f64);
    }
    let is_plain = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    if is_plain(text) {
        return text.parse().ok();
    }
    // A spreadsheet writes `2E+00`, `1,5E+03` or `1,024`.
    let is_grouped = text.split(',').skip(1).all(|group| group.len() == 3) && !text.starts_with("0,");
    let number = match text.split_once(['E', 'e']) {
        Some((_, power)) => power.starts_with(['+', '-']).then(|| text.replace(',', "."))?,
        None => text.replace(',', if is_grouped { "" } else { "." }),
    };
    number.starts_with(|c: char| c.is_ascii_digit()).then(|| number.parse().ok().filter(|it: &f64| it.is_finite()))?
}

/// A plain number of seconds. CPU time is summed over cores, so it may be far longer than any job.
pub fn seconds(text: &str) -> Option<Span> {
    decimal(text).filter(|seconds| *seconds < 9e12).map(Span::from_seconds)
}

/// `[D-]HH:MM:SS` or `MM:SS`, either with a fraction of a second.
pub fn duration(text: &str) -> Option<Span> {
    let (mut days, mut clock, mut part, mut digits, mut colons) = (None, 0_i64, 0_i64, 0, 0);
    let mut fraction = 0;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'0'..=b'9' if digits < 8 => (part, digits) = (part * 10 + i64::from(byte - b'0'), digits + 1),
            b'-' if digits > 0 && colons == 0 && days.is_none() => (days, part, digits) = (Some(part), 0, 0),
            b':' if digits > 0 && colons < 2 && (colons == 0 || part < 60) => {
                (clock, part, digits, colons) = ((clock + part) * 60, 0, 0, colons + 1);
            }
            b'.' | b',' => {
                let mut places = std::iter::successors(Some(100_000), |place| Some(place / 10));
                for byte in text[at + 1..].bytes() {
                    fraction += i64::from(char::from(byte).to_digit(10)?) * places.next()?;
                }
                break;
            }
            _ => return None,
        }
    }
    let whole = digits > 0 && part < 60 && (colons == 2 || (colons == 1 && days.is_none()));
    whole.then(|| Span::secs(days.unwrap_or(0) * 86_400 + clock + part) + Span(fraction))
}

/// `4460K` or `1.5G`, in powers of 1024. A bare number counts in `unit`.
pub fn scaled(text: &str, unit: u64) -> Option<u64> {
    let (number, suffix) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    let unit = match suffix.as_bytes() {
        [] => unit,
        [letter] | [letter, b'B' | b'b'] | [letter, b'i', b'B'] => {
            1024 << (10 * b"KMGTP".iter().position(|known| known.eq_ignore_ascii_case(letter))?)
        }
        _ => return None,
    };
    Some((decimal(number.trim_end())? * unit as f64).round() as u64)
}

/// Slurm shortens large counts as it does sizes: `2K` nodes are 2048.
pub fn count(text: &str) -> Option<u32> {
    text.parse().ok().or_else(|| u32::try_from(scaled(text, 1)?).ok())
}

/// The value of `name` in a list such as `cpu=2,mem=4G,gres/gpu=1`.
pub fn resource<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    list.split(',').find_map(|item| item.strip_prefix(name)?.strip_prefix('='))
}

/// The value of `name` in a line of `scontrol --oneliner`, up to its first space.
pub fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split(' ').find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

/// The value of `name` in what `scontrol show config` prints.
pub fn setting<'a>(config: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = config.lines().filter_map(|line| line.split_once('='));
    pairs.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::engine::model::Time;

    #[test]
    fn durations_read_in_each_spelling() {
        let cases = [("4-18:29:01", 412_141.0), ("06:57.815", 417.815), ("0:04", 4.0), ("100:00:00", 360_000.0)];
        for (text, seconds) in cases {
            assert_eq!(duration(text), Some(Span::from_seconds(seconds)), "{text}");
        }
        for text in ["", "12", "1-02:03", "-00:01", "00:61:00", "1:2:3:4", "00:01.x", "999999999999-00:00:00"] {
            assert_eq!(duration(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_are_powers_of_1024() {
        assert_eq!(scaled("4460K", 1), Some(4460 * 1024));
        assert_eq!(scaled("1.50G", 1), Some(1536 * MIB));
        assert_eq!(scaled("100", MIB), Some(100 * MIB));
        assert_eq!(
            ["2K", "2E+00", "1.28E+02", "1,5e+03", "1,024", "2,00"].map(count),
            [2048, 2, 128, 1500, 1024, 2].map(Some)
        );
        for text in ["", "G", "-1G", "4X", "1e3", "nan"] {
            assert_eq!(scaled(text, 1), None, "{text}");
        }
    }

    #[test]
    fn instants_take_the_zone_only_when_they_have_none() {
        let zone = TimeZone::fixed(jiff::tz::offset(1));
        for text in [
            "1709276400",
            "2024-03-01T08:00:00",
            "2024-03-01 08:00",
            "01.03.2024 08:00:00",
            "1 Mar 2024 08:00:00",
            "2024-03-01T07:00:00Z",
        ] {
            assert_eq!(instant(text, &zone).unwrap().earlier, Time::from_seconds(1_709_276_400.0), "{text}");
        }
        for text in ["01/03/2024 08:00", "20240301", "45352", "45352.33", "08:00:00"] {
            assert_eq!(instant(text, &zone), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_duration_is_the_sum_of_its_parts(days in 0..99_999_i64, clock in [0..24_i64, 0..60, 0..60], millis in 0..1000_i64) {
            let [hours, minutes, seconds] = clock;
            let wanted = Span::secs(((days * 24 + hours) * 60 + minutes) * 60 + seconds) + Span::millis(millis);
            prop_assert_eq!(duration(&format!("{days}-{hours:02}:{minutes:02}:{seconds:02}.{millis:03}")), Some(wanted));
        }

        #[test]
        fn no_text_gives_a_negative_duration_or_an_instant_out_of_order(text in "([0-9]{0,12}[-:.,TKé ]?){0,6}") {
            let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
            prop_assert!([duration(&text), seconds(&text)].into_iter().flatten().all(|span| span >= Span::ZERO));
            prop_assert!(instant(&text, &zone).is_none_or(|at| at.earlier <= at.later));
            prop_assert!(count(&text).is_none_or(|count| scaled(&text, 1) == Some(count.into())));
        }
    }
}
