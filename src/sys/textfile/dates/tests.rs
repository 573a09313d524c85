use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn paris() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
}

/// The first of `texts` in Unix seconds, once all are read.
fn first_of(texts: &[&str], named: Option<Order>) -> Result<f64, String> {
    let mut dates = Dates::new(paris(), named);
    let stamps: Vec<Stamp> = texts.iter().map(|text| dates.read(text).expect(text)).collect();
    Ok(stamps[0].at(dates.order()?).earlier.seconds())
}

const MARCH_1: f64 = 1_772_370_300.0;

#[test]
fn one_instant_reads_the_same_in_every_spelling() {
    let spellings = [
        "2026-03-01T14:05:00",
        "2026-03-01 14:05",
        "2026-03-01T13:05:00.000Z",
        "2026-03-01 06:05:00-07:00",
        "2026-03-01 18:35:00 +0530",
        "2026-03-01 13:05:00 +0000 UTC",
        "2026-03-01 13:05:00 UTC",
        "2026-03-01T14:05:00+01:00[Europe/Paris]",
        "20260301T130500Z",
        "20260301140500",
        "2026/3/1 14:05",
        "1.3.2026 14:05",
        "01.03.26, 14:05:00",
        "1-Mar-26 2:05 pm",
        "March 1, 2026 2:05:00\u{202f}PM",
        "Sun Mar  1 14:05:00 2026",
        "Sun, 01 Mar 2026 13:05:00 GMT",
        "1772370300",
        "1772370300.0",
        "1772370300000",
        "1772370300000000000",
        "46082.5868055556",
        "46082,586806",
    ];
    for text in spellings {
        assert_eq!(first_of(&[text], None), Ok(MARCH_1), "{text}");
    }
    assert_eq!(first_of(&["2026-03-01 14:05:00.25"], None), Ok(MARCH_1 + 0.25));
    assert_eq!(first_of(&["2026-03-01 12:05 AM"], None), Ok(MARCH_1 - 14.0 * 3600.0));
}

#[test]
fn what_may_mean_several_things_is_no_date() {
    let texts =
        ["", "300", "20260301", "08:00:00", "26-03-01 08:00", "2026-03-01 08:00 CST", "1.77237E+09", "2026-02-30"];
    for text in texts.into_iter().chain(["13/13/2026", "3/1/2026 14:05 PM", "2026-03-01T24:00:00"]) {
        assert_eq!(Dates::from(paris()).read(text), None, "{text}");
    }
}

#[test]
fn any_date_of_the_file_settles_the_order_of_all() {
    assert_eq!(first_of(&["3/1/2026 14:05", "3/13/2026 0:00"], None), Ok(MARCH_1));
    assert_eq!(first_of(&["1/3/26 2:05 PM", "13/3/26"], None), Ok(MARCH_1));
    assert_eq!(first_of(&["3/3/2026 14:05"], None), Ok(MARCH_1 + 2.0 * 86_400.0));
    assert_eq!(first_of(&["3/1/2026 14:05"], Some(Order::MonthFirst)), Ok(MARCH_1));
    assert_eq!(first_of(&["01-03-2026 14:05"], Some(Order::DayFirst)), Ok(MARCH_1));
}

#[test]
fn an_order_that_is_open_or_contradicted_is_refused() {
    let refusal = |texts: &[&str], named| first_of(texts, named).unwrap_err();
    assert!(refusal(&["3/1/2026 14:05", "3/2/2026 9:00"], None).contains("--dates day-first or --dates month-first"));
    assert!(refusal(&["13/1/2026", "1/13/2026"], None).contains("mixes"));
    assert!(refusal(&["13/1/2026"], Some(Order::MonthFirst)).contains("`13/1/2026` is not month-first"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn remembered_days_change_no_reading(
        texts in prop::collection::vec("202[45]-(03-3[01]|10-2[67]|01-0[12])T0[0-4]:[0-5]0:00", 1..9),
    ) {
        let mut dates = Dates::from(paris());
        for text in texts {
            prop_assert_eq!(dates.read(&text).map(|stamp| stamp.at(Order::DayFirst)), unambiguous(&text, &paris()));
        }
    }

    #[test]
    fn no_text_gives_readings_out_of_order(text in "([0-9]{0,4}([-:.,/T+é ]| PM|Mar|[0-9]{9,16})){0,8}") {
        let reading = Dates::from(paris()).read(&text).map(|stamp| stamp.at(Order::MonthFirst));
        prop_assert!(reading.is_none_or(|at| at.earlier <= at.later));
    }
}
