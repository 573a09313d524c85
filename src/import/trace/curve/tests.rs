use jiff::tz::TimeZone;

use super::*;

fn load(text: &str, wanted: Option<&str>) -> Result<Curve> {
    let dates = Dates::new(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(), None);
    choose(parse(text, "c", dates)?, wanted, "c")
}

/// Each sample as `second value`, counted from the first.
fn samples(text: &str, wanted: Option<&str>) -> String {
    let samples = load(text, wanted).unwrap_or_else(|error| panic!("{error:#} in {text}")).samples;
    let show = |sample: &Sample| {
        format!("{} {}", (sample.at - samples[0].at).seconds(), sample.value.map_or("?".into(), |it| it.to_string()))
    };
    Vec::from_iter(samples.iter().map(show)).join(", ")
}

#[test]
fn every_export_gives_the_same_samples_and_keeps_the_missing_one() {
    let exports = [
        "time,value\n0,2.5\n60,\n120,1200\n",
        "0 2.5\n1m NaN\n2m 1.2e3\n",
        "time,value\n0,2.5\n60,\n120,\"1,200.0\"\n",
        "time;value\n0;2,5\n60;\n120;1.200,0\n",
        "time;value\n0;2,5\n60;\n120;1\u{a0}200\n",
        "minute,jobs\n0,2.5\n1,null\n2,1200\n",
        "Load\n\n,timestamp,value\n0,1744012920,1200\n1,1744012800,2.5\n2,1744012860,\n3,1744012800,2.5\n,,\n",
        "\"Time\",\"sum(rate(a{b=\"\"c\"\"}[5m]))\"\r\n1744012800000,2.5\r\n1744012860000,\r\n1744012920000,1200\r\n",
        "sep=,\n\"Time\",\"a\"\n2025-04-07 08:00:00,150 req/m\n2025-04-07 08:01:00,\n2025-04-07 08:02:00,1.20K req/s\n",
        "Series;Time;Value\n\"a\";\"2025-04-07T08:00:00+02:00\";2.5\n\"a\";\"2025-04-07T08:01:00+02:00\";null\n\
         \"a\";\"2025-04-07T08:02:00+02:00\";1200.000\n",
        "Date;Time;Jobs\n07.04.2025;08:00;2,5\n07.04.2025;08:01;\n07.04.2025;08:02;1,2 K\n",
        "Time\tjobs per minute\n4/17/2025 11:59 PM\t150\n4/18/2025 12:00 AM\t\n4/18/2025 12:01 AM\t72000\n",
        "Id,m1\nStatusCode,Complete\nMessages,\nLabel,Sent\n2025/04/07 08:00:00,2.5\n2025/04/07 08:01:00,\n\
         2025/04/07 08:02:00,1200\n",
        "start,end,jobs\n2025-04-07 08:00,2025-04-07 08:01,2.5\n2025-04-07 08:01,2025-04-07 08:02,\n\
         2025-04-07 08:02,2025-04-07 08:03,1200\n",
        "jobs,epoch\n2.5,1744012800\n,1744012860\n1200,1744012920\n",
        "wait_time,event_time\n2.5,1744012800000\nNaN,1744012860000\n1200,1744012920000\n",
        r#"[{"metric":{},"values":[[0,"2.5"],[60,"NaN"]]}] [{"metric":{},"values":[[120,"1200"]]}]"#,
        r#"{"resultType":"matrix","result":[{"metric":{},"values":[[0,"2.5"],[60,"NaN"],[120,"1200"]]}]}"#,
        "time,value\n45754.3333333333,2.5\n45754.3340277778,\n45754.3347222222,1200\n",
        r#"{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"job":"a"},
            "values":[[1744012800.5,"2.5"],[1744012860.5,"NaN"],[1744012920.5,"1.2e+03"]]}]}}"#,
        r#"{"MetricDataResults":[
            {"Id":"m1","Label":"Sent","Timestamps":["2025-04-07T08:02:00+00:00"],"Values":[1200.0],"StatusCode":"PartialData"},
            {"Id":"m1","Label":"Sent","Timestamps":["2025-04-07T08:01:00Z",1744012800],"Values":[null,2.5],"StatusCode":"Complete"}
        ],"Messages":[]}"#,
    ];
    for text in exports {
        assert_eq!(samples(text, None), "0 2.5, 60 ?, 120 1200", "{text}");
    }
}

#[test]
fn one_of_several_series_is_chosen_or_all_are_added_up() {
    let exports = [
        "Time,eu-west,us-east\n0,1,\n60,2,20\n",
        "Time,Metric,Value\n0,eu-west,1\n60,us-east,20\n60,eu-west,2\n",
        "Time,eu-west\n0,1\n60,2\n\nTime,us-east\n60,20\n",
        r#"{"data":{"result":[{"metric":{"r":"eu-west"},"values":[[0,"1"],[60,"2"]]},
            {"metric":{"r":"us-east"},"values":[[60,"20"]]}]}}"#,
        r#"{"MetricDataResults":[{"Id":"a","Label":"eu-west","Timestamps":[1744012860,1744012800],"Values":[2,1]},
            {"Id":"b","Label":"us-east","Timestamps":[1744012860],"Values":[20]}]}"#,
    ];
    for text in exports {
        assert_eq!([samples(text, Some("eu")), samples(text, Some("sum"))], ["0 1, 60 2", "0 1, 60 22"], "{text}");
        let refusal = load(text, None).unwrap_err().to_string();
        assert!(["2 series", "us-east", "c#NAME", "c#sum"].iter().all(|part| refusal.contains(part)), "{refusal}");
        assert!(load(text, Some("st")).unwrap_err().to_string().starts_with("`st` fits 2 of the series"));
    }
}

#[test]
fn a_number_with_a_decimal_comma_is_no_date() {
    for (first, sum) in [("0,0", "0 2.5, 60 3"), ("45000,5", "0 45003, 60 3")] {
        assert_eq!(samples(&format!("Time;a;b\n0;{first};2,5\n60;1,0;2,0\n"), Some("sum")), sum);
    }
}

#[test]
fn the_hour_that_autumn_repeats_is_two_hours() {
    let text = "Time,a\n2025-10-26 02:00:00,1\n2025-10-26 02:30:00,2\n2025-10-26 02:00:00,3\n2025-10-26 02:30:00,4\n";
    assert_eq!(samples(text, None), "0 1, 1800 2, 3600 3, 5400 4");
}

#[test]
fn what_cannot_be_read_names_its_cause() {
    let cases = [
        ("", "is empty"),
        ("time,value\n", "no rows with a time"),
        ("400\n1600\n", "no rows with a time"),
        ("time,value\n2025-13-45 08:00,1\n0,2\n", "c:2: `2025-13-45 08:00` is not"),
        ("time,value\n0,1\nTotal,1\n", "c:3: `Total` is not"),
        ("time,value\n0,1\n60,many\n", "c:3: `many` is not a number"),
        ("time,value\n0,#DIV/0!\n60,1\n", "c:2: `#DIV/0!` is not a number"),
        ("time,value\n0,12 MB/s\n", "c:2: `12 MB/s` is not a number"),
        ("time,value\n0,\"1,600\"\n", "may mean 1600"),
        ("time;value\n0;400\n60;1.600\n", "c:3: `1.600` may mean 1600"),
        ("time,value\n0,1,600\n", "more cells than headings"),
        ("time,value\n0,1\n0,2\n", "two different values for second 0"),
        ("time,value\n0,1\n2025-04-07 08:00,2\n", "some times are dates"),
        ("time,value\n4/7/2025 8:00,1\n4/7/2025 8:05,2\n", "say which with --dates"),
        ("time,value\n0,\n60,NaN\n", "no column has a number"),
        (r#"{"status":"error","errorType":"bad_data","error":"parse error"}"#, "answered with an error: parse error"),
        (r#"{"status":"success","data":{"resultType":"matrix","result":[]}}"#, "has no samples"),
        (r#"{"data":{"result":[{"values":[[0,"+Inf"]]}]}}"#, "`+Inf` is not a number"),
        (r#"{"data":{"result":[{"values":[[0,"1"],"#, "damaged or cut short"),
        (r#"[{"time":0,"jobs":1}]"#, "not an answer of Prometheus"),
        (r#"{"jobs":[]}"#, "not an answer of Prometheus"),
        (r#"{"MetricDataResults":[{"Timestamps":[],"Values":[]}],"NextToken":"x"}"#, "only a page"),
        (r#"{"MetricDataResults":[{"Timestamps":[],"Values":[],"StatusCode":"Forbidden"}]}"#, "answered `Forbidden`"),
        (r#"{"MetricDataResults":[{"Timestamps":[1744012800],"Values":[]}]}"#, "1 Timestamps and 0 Values"),
    ];
    for (text, cause) in cases {
        let refusal = format!("{:#}", load(text, None).expect_err(text));
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_prefix_that_is_joined_to_the_unit_counts() {
    let cases: [(&[&str], &str); 3] = [
        (&["500 mreq/s", "500 mops/s", "500 mHz", "500000 µjobs/s", "30000 mrpm", "0.5 msg/s", "0.5 mps"], "0 0.5"),
        (&["2 kreq/s", "2Kops/s", "2K/s", "2 kHz", "2krps", "0.002 Mmsg/s", "120 Kreq/min"], "0 2000"),
        (&["120 mpm", "2 messages/s", "2 Mails/s", "2 notifications/s"], "0 2"),
    ];
    for (cells, expected) in cases {
        cells.iter().for_each(|cell| assert_eq!(samples(&format!("Time,a\n0,{cell}\n"), None), expected, "{cell}"));
    }
}

#[test]
fn a_heading_names_a_unit_anywhere_but_in_a_path() {
    let cases: [(&[&str], &str); 3] = [
        (
            &[
                "Requests per minute (prod)",
                "RequestsPerMinute",
                "jobs/min (prod)",
                "jobs / min",
                "RPM (eu)",
                "jobsperminute",
            ],
            "0 10",
        ),
        (&["jobs per 5 minutes", "jobs/5m"], "0 2"),
        (&["GET /stats/hour", "GET /m", "api/v1/h", "rpm-builds", "per pod", "rate(a[5m])", "a{path=x/m}"], "0 600"),
    ];
    for (headings, expected) in cases {
        for heading in headings {
            assert_eq!(samples(&format!("Time,{heading}\n0,600\n"), None), expected, "{heading}");
        }
    }
    let answer = r#"{"data":{"result":[{"metric":{"__name__":"jobs_per_minute"},"values":[[0,"600"]]}]}}"#;
    assert_eq!(samples(answer, None), "0 10");
}

#[test]
fn a_first_row_whose_time_is_mistyped_is_not_taken_for_headings() {
    for text in ["1O,5\n20,5\n30,7\n", "2026-13-45 10:00:00,5\n2026-01-01 10:01:00,5\n2026-01-01 10:02:00,7\n"] {
        assert!(format!("{:#}", load(text, None).unwrap_err()).starts_with("c:1: "), "{text}");
    }
    assert_eq!(samples("Time,200\n0,5\n10,7\n", None), "0 5, 10 7");
}
