use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;

use super::Document;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Pool {
    FixedSize { n: u32, price: Option<f64>, spot: bool, users: Vec<String>, ending: Ending },
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Ending {
    Drain,
    Kill,
}

#[derive(Debug, PartialEq, Deserialize)]
struct File {
    pool: Pool,
}

const CLEAN: &str = "pool:
  type: fixed-size
  n: 4
  price: 0.5
  spot: true
  users: [u1, '1001']
  ending: kill
";

fn read(text: &str) -> Result<File, String> {
    let document = Document::parse(text, "p.yaml");
    document.and_then(|document| document.read(&[("pool", "fixed-size")])).map_err(|error| error.to_string())
}

#[test]
fn a_value_is_read_as_the_type_that_its_key_wants() {
    let users = vec!["u1".into(), "1001".into()];
    let wanted = File { pool: Pool::FixedSize { n: 4, price: Some(0.5), spot: true, users, ending: Ending::Kill } };
    let typed = "pool: {type: Fixed_Size, n: '4', price: \" 0.5\", spot: Yes, users: [u1, 1001], ending: KILL}";
    for text in [CLEAN, typed, &CLEAN.replace('4', "4.0"), &CLEAN.replace('\n', "\r")] {
        assert_eq!(read(text).as_ref(), Ok(&wanted), "{text}");
    }
}

#[test]
fn refusals_give_the_line_the_key_and_the_fix() {
    let cases = [
        ("4", "'4.5'", "p.yaml:3: pool.n: invalid type: floating point `4.5`, expected a whole number"),
        ("4", "four", "p.yaml:3: pool.n: invalid type: string \"four\", expected a whole number"),
        ("'1001'", "1.10", "p.yaml:6: pool.users.1: invalid type: floating point"),
        ("kill", "", "p.yaml:7: pool.ending: write one of `drain`, `kill`"),
        ("kill", "kil", "did you mean `kill`?"),
        ("price", "prise", "p.yaml:4: pool.prise: unknown key `prise`"),
        ("pool:", "format: '99'\nnovel:", "p.yaml:1: format: 99 is newer"),
        ("  n", "\tn", "indent with spaces"),
        ("pool:", "```yaml\npool:", "remove the lines of backquotes"),
    ];
    for (right, wrong, message) in cases {
        let refusal = read(&CLEAN.replace(right, wrong)).unwrap_err();
        assert!(refusal.contains(message), "{refusal}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn damage_is_refused_in_the_name_of_the_file_or_else_harmless(
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[\\[\\]{}:,&*!'\n\t a1-]{0,3}|<<: |~"), 1..4),
    ) {
        let mut pieces: Vec<String> = CLEAN.chars().map(String::from).collect();
        edits.into_iter().for_each(|(place, text)| *place.get_mut(&mut pieces) = text);
        prop_assert!(read(&pieces.concat()).err().is_none_or(|refusal| refusal.starts_with("p.yaml")));
    }
}
