//! Slurm's short form of a list of nodes: `n[01-03,7],gpu1`.

/// The names of the largest cluster take less memory. It bounds the work that a damaged list can cause.
const MOST_BYTES: usize = 16 << 20;

fn parts(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let outer_comma = move |c: char| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        c == ',' && depth == 0
    };
    list.split(outer_comma).filter(|part| !part.is_empty())
}

/// The first name in a list, without the work of making the others.
pub fn first(list: &str) -> Option<String> {
    let (mut name, mut rest) = (String::new(), parts(list).next()?);
    while let Some((prefix, (ranges, tail))) =
        rest.split_once('[').and_then(|(prefix, tail)| Some((prefix, tail.split_once(']')?)))
    {
        name.extend([prefix, ranges.split([',', '-']).next().unwrap_or_default()]);
        rest = tail;
    }
    Some(name + rest)
}

/// The names in a list. A part that is not a well-formed range, or that is too vast, stays as it is.
pub fn expand(list: &str) -> Vec<String> {
    let mut room = MOST_BYTES;
    parts(list).flat_map(|part| expand_part(part, &mut room).unwrap_or_else(|| vec![part.to_owned()])).collect()
}

/// Whatever it makes is taken from `room`, even if the part then turns out to be damaged.
fn expand_part(part: &str, room: &mut usize) -> Option<Vec<String>> {
    let (mut names, mut rest) = (vec![String::new()], part);
    while let Some((prefix, tail)) = rest.split_once('[') {
        let (ranges, tail) = tail.split_once(']')?;
        let around = size_of::<String>() + prefix.len() + tail.split('[').next()?.len();
        let (mut numbers, bytes) = (Vec::new(), names.iter().map(|name| name.len() + around).sum::<usize>());
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (width, digits) = (first.len(), first.len().max(last.len()));
            let (first, last) = (first.parse::<u32>().ok()?, last.parse::<u32>().ok().filter(|_| width <= 10)?);
            let count = last.checked_sub(first)? as usize + 1;
            *room = room.checked_sub(count.checked_mul(bytes + digits.checked_mul(names.len())?)?)?;
            numbers.extend((first..=last).map(|number| format!("{number:0width$}")));
        }
        names = names.iter().flat_map(|name| numbers.iter().map(move |n| format!("{name}{prefix}{n}"))).collect();
        rest = tail;
    }
    Some(names.into_iter().map(|name| name + rest).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{expand, first};

    #[test]
    fn ranges_keep_their_padding_and_multiply() {
        assert_eq!(expand("n[08-10,7],gpu1"), ["n08", "n09", "n10", "n7", "gpu1"]);
        assert_eq!(expand("r[1-2]n[1-2]-ib"), ["r1n1-ib", "r1n2-ib", "r2n1-ib", "r2n2-ib"]);
        assert!(expand("").is_empty());
    }

    #[test]
    fn the_first_name_is_that_of_the_whole_list() {
        for list in ["n[008-999],x", "r[1,3]n[1-2]-ib", ",a,b", "n[1-", ""] {
            assert_eq!(first(list), expand(list).into_iter().next(), "{list}");
        }
    }

    #[test]
    fn a_damaged_list_stays_as_it_is() {
        for list in ["n[3-1]", "n[1-", "n[0-4000000000]"] {
            assert_eq!(expand(list), [list]);
        }
    }

    #[test]
    fn a_list_is_bounded_by_the_length_of_its_names_as_by_their_number() {
        let long = "n".repeat(2000);
        for list in [format!("{long}[1-99999]"), format!("[1-99999]{long}"), format!("[1-9999]{}", "[1]".repeat(999))] {
            assert_eq!(expand(&list), [list]);
        }
        assert_eq!(expand(&format!("{}[1-100000]", &long[..58])).len(), 100_000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]
        #[test]
        fn any_list_starts_with_its_first_name(list in r"((n(\[0?[0-4](-[5-9])?(,[0-9])?\])?){1,2},?){0,3}") {
            prop_assert_eq!(first(&list), expand(&list).into_iter().next());
        }
    }
}
