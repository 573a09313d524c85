use jiff::tz::TimeZone;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::axis::{Direction, Extent};
use super::{Axis, Color, Figure, Format, Layer, Panel, Rect, Subject, thin};
use crate::engine::model::JobId;

fn ticks(axis: Axis) -> (String, Vec<String>) {
    let scale = axis.scale(Extent::default(), Direction::Across { padded: false }, 500.0);
    (scale.label, scale.ticks.into_iter().map(|(_, text)| text).collect())
}

fn figure(layers: impl IntoIterator<Item = Layer>) -> Figure {
    Figure::new("Title", Axis::seconds("Time")).panel(Panel::new(Axis::number("Value")).layers(layers))
}

#[test]
fn axes_name_their_unit_and_have_round_ticks() {
    let cases = [
        (Axis::seconds("Wait").range(0.0..0.04), "Wait (ms)", "0 10 20 30 40"),
        (Axis::seconds("Wait").range(0.0..731.0), "Wait (s)", "0 200 400 600"),
        (Axis::seconds("Wait").range(0.0..36_000.0), "Wait (h)", "0 2 4 6 8 10"),
        (Axis::count("Jobs").range(0.0..1.5), "Jobs", "0 1"),
        (Axis::count("Jobs").range(0.0..2.1e6), "Jobs", "0 500,000 1,000,000 1,500,000 2,000,000"),
        (Axis::percent("Use").range(0.0..0.01), "Use (%)", "0.0 0.2 0.4 0.6 0.8 1.0"),
        (Axis::number("Gain").range(-2.0..2.0), "Gain", "−2 −1 0 1 2"),
    ];
    for (axis, label, expected) in cases {
        let (found_label, found) = ticks(axis);
        assert_eq!((found_label.as_str(), found.join(" ").as_str()), (label, expected));
    }
}

#[test]
fn calendar_ticks_are_local_and_name_each_new_day() {
    let zone = TimeZone::posix("MST7").unwrap();
    let (_, found) = ticks(Axis::calendar("Time", zone).range(1_798_250_400.0..1_798_282_800.0));
    assert_eq!(found, ["Dec 25 20:00", "22:00", "Dec 26 00:00", "02:00", "04:00"]);
}

#[test]
fn a_year_is_ticked_by_month_and_a_late_stretch_of_a_run_by_the_clock() {
    let (_, found) = ticks(Axis::calendar("Time", TimeZone::UTC).range(1_790_000_000.0..1_803_000_000.0));
    assert_eq!(found, ["Oct 2026", "Nov", "Dec", "Jan 2027", "Feb"]);
    assert_eq!(ticks(Axis::time("Time").range(72_000.0..72_600.0)).1, ["20h", "20h5m", "20h10m"]);
}

#[test]
fn thinned_steps_keep_their_extremes_gaps_and_last_values() {
    let points = [(0.0, 5.0), (1.0, 9.0), (2.0, 6.0), (3.0, 1.0), (4.0, 4.0), (10.0, 2.0), (11.0, f64::NAN)];
    let kept = thin::steps(&points, &[0.0, 10.0]);
    assert_eq!(format!("{kept:?}"), "[(1.0, 9.0), (3.0, 1.0), (4.0, 4.0), (10.0, 2.0), (11.0, NaN)]");
}

#[test]
fn a_million_points_make_a_small_picture() {
    let scattered = || (0..1_000_000u64).map(|index| (index as f64, (index * index % 999_983).pow(3) as f64));
    let layers = [Layer::steps("Steps", Color::BLUE, scattered()), Layer::points("Points", Color::RED, scattered())];
    assert!(figure(layers).svg().len() < 500_000);
}

#[test]
fn users_text_stays_text_in_any_script() {
    let subject = Subject { job: Some(JobId(1)), worker: None };
    let layer = Layer::points("<b>\"u1\" & \u{7} 张伟", Color::BLUE, [(0.0, 1.0)]).about([subject]);
    let svg = figure([layer]).naming(|_| "\"><b>".into(), |_| String::new()).html();
    assert!(svg.contains(">&lt;b&gt;&quot;u1&quot; &amp; \u{fffd} 张伟</text>"), "{svg}");
    assert!(svg.contains("data-job=\"&quot;&gt;&lt;b&gt;\"") && !svg.contains("<b>"), "{svg}");
}

#[test]
fn a_panel_without_data_says_so_and_lists_no_series() {
    let panel = Panel::new(Axis::count("Jobs")).layer(Layer::points("Started", Color::BLUE, [])).when_empty("None ran");
    let svg = Figure::new("Title", Axis::seconds("Time")).panel(panel).svg();
    assert!(svg.contains("None ran") && !svg.contains("Started"));
}

#[test]
fn means_weigh_steps_by_their_length() {
    assert_eq!(thin::means(&[(1.0, 4.0), (3.0, f64::NAN), (5.0, 2.0)], &[0.0, 2.0, 4.0, 8.0]), [2.0, 2.0, 1.5]);
}

fn awkward() -> impl Strategy<Value = f64> {
    let odd = [0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e-12, 1e18, -1e18];
    prop_oneof![-100.0..100.0, prop::sample::select(odd.to_vec())]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn thinning_a_line_keeps_each_columns_extremes(heights in prop::collection::vec(0.0..300.0, 1..3000)) {
        let points: Vec<(f64, f64)> = (0..).map(|index| f64::from(index) / 100.0).zip(heights).collect();
        let kept = thin::line(points.iter().copied());
        prop_assert!(kept.len() <= 4 * 30 && kept.is_sorted_by_key(|point| point.0));
        let extremes = |points: &[(f64, f64)]| -> Vec<(f64, f64)> {
            let columns = points.chunk_by(|a, b| a.0.floor() == b.0.floor());
            columns.map(|column| column.iter().fold((300.0, 0.0), |(low, high), (_, y)| (y.min(low), y.max(high)))).collect()
        };
        prop_assert_eq!(extremes(&kept), extremes(&points));
    }

    #[test]
    fn a_cover_hides_no_shape_and_fills_no_gap(corners in prop::collection::vec((0..50u8, 0..50u8), 0..600)) {
        let square = |(x, y): (u8, u8)| Rect { x: x.into()..(x + 1).into(), y: y.into()..(y + 1).into() };
        let cover = thin::cover(corners.iter().copied().map(square), &Rect { x: 0.0..50.0, y: 0.0..50.0 });
        for (x, y) in (0..50).flat_map(|x| (0..50).map(move |y| (x, y))) {
            let is_covered = cover.iter().any(|rect| rect.x.contains(&x.into()) && rect.y.contains(&y.into()));
            prop_assert_eq!(is_covered, corners.contains(&(x, y)));
        }
    }

    #[test]
    fn any_numbers_can_be_drawn(points in prop::collection::vec((awkward(), awkward()), 0..6)) {
        let rects = || points.iter().map(|&(a, b)| Rect { x: a..b, y: b..a });
        let layers = [
            Layer::steps("", Color::BLUE, points.clone()).dashed(),
            Layer::line("", Color::BLUE, points.clone()).dashed(),
            Layer::area("", Color::BLUE, points.clone()),
            Layer::stems("", Color::BLUE, points.clone()),
            Layer::rects("", Color::BLUE, rects()),
            Layer::error_bars(Color::BLUE, rects()),
            Layer::bands("", Color::BLUE, rects().map(|rect| rect.x)),
        ];
        let figure = figure(layers);
        let text = String::from_utf8(figure.encode(Format::Eps).unwrap()).unwrap() + &figure.html();
        prop_assert!(!text.contains("NaN") && !text.contains("inf"));
    }
}
