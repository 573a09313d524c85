use crate::sandbox::Sandbox;

/// Each round's offers, frameworks served and filters in force.
fn rounds(flags: &str) -> Vec<[u64; 3]> {
    let document = Sandbox::new().ok(&format!("offers-bench --json {flags}")).json();
    let rounds = document["rounds"].as_array().unwrap();
    assert!(document["format"] == 1 && rounds.iter().all(|round| round["seconds"].is_f64()));
    rounds.iter().map(|round| ["offers", "frameworks", "filters"].map(|key| round[key].as_u64().unwrap())).collect()
}

fn offers(flags: &str) -> Vec<u64> {
    rounds(flags).iter().map(|round| round[0]).collect()
}

#[test]
fn the_published_size_offers_every_agent_until_all_have_declined_it() {
    let expected = (0..400).map(|round| if round < 199 { [2000, 200, 2000 * (round + 1)] } else { [0, 0, 400_000] });
    assert_eq!(rounds("--agents 2000 --frameworks 200"), Vec::from_iter(expected));
}

#[test]
fn the_counts_hold_for_any_shuffle_and_for_varied_agents() {
    for flags in ["", "--seed 1", "--seed 2 --varied"] {
        assert_eq!(offers(&format!("--agents 4 --frameworks 3 {flags}")), [4, 4, 0, 0, 0, 0]);
    }
    assert_eq!(offers("--agents 1 --frameworks 1"), [0, 0]);
}

#[test]
fn filters_end_with_their_time_or_their_agent() {
    assert_eq!(
        rounds("--agents 1 --frameworks 1 --refuse 90m --rounds 4"),
        [[0, 0, 1], [1, 1, 0], [0, 0, 1], [1, 1, 0]]
    );
    assert_eq!(offers("--agents 4 --frameworks 3 --churn 4"), [4; 6]);
}

#[test]
fn people_get_a_table_and_a_plot() {
    let sandbox = Sandbox::new();
    let ran = sandbox.ok("offers-bench --agents 4 --frameworks 3 --plot rounds.svg");
    ran.prints("round  offers  frameworks  filters  ms").prints("2 of 6 rounds made offers");
    assert!(sandbox.read("rounds.svg").contains("Filters in force"));
}

#[test]
fn impossible_sizes_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.run("offers-bench --frameworks 0").exits(2).warns("--frameworks");
    sandbox.run("offers-bench --agents 1000000 --frameworks 1000").exits(2).warns("the limit is 100000000");
}
