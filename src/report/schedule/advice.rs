//! Which time limits to request, and what they save.

use crate::engine::model::Span;
use crate::engine::model::wording::{number, percent, seconds};
use crate::engine::sched::backfill::requests::Advice;
use crate::report::table::{self, Table};

/// Has no final newline.
pub fn text(advice: &Advice) -> String {
    let sequence = &advice.sequence;
    let mut limits = Table::new(
        "Request these limits in turn, moving on when the job is killed",
        &["attempt", "seconds", "limit", "for sbatch", "finished by then"],
    );
    for (index, (&request, &share)) in sequence.requests_s.iter().zip(&sequence.finished_share).enumerate() {
        let minutes = request.div_ceil(60);
        limits.push([
            (index + 1).to_string(),
            request.to_string(),
            Span::secs(request as i64).to_string(),
            format!("--time={}:{:02}:00", minutes / 60, minutes % 60),
            // Rounded down, so that only certainty reads as 100%.
            format!("{:.2}%", (share * 1e4).floor() / 1e2),
        ]);
    }
    let against = |cost: f64| match 1.0 - sequence.expected_cost_s / cost {
        saving if saving < 0.0 => format!("{}; these limits reserve {} more", seconds(cost), percent(-saving)),
        saving => format!("{}; these limits save {}", seconds(cost), percent(saving)),
    };
    let mut costs = Table::new("Time reserved for the mean job", &[]);
    let attempts = number(sequence.expected_attempts);
    costs.push(["With these limits", &format!("{}; attempts per job: {attempts}", seconds(sequence.expected_cost_s))]);
    costs.push(["With one safe limit", &against(advice.single_request_s)]);
    if let Some(requested) = advice.mean_requested_s {
        costs.push(["As requested so far", &against(requested)]);
    }
    costs.push(["Really needed", &seconds(advice.mean_run_s)]);
    let mut notes = Table::new("Notes", &[]);
    advice.notes.iter().for_each(|note| notes.push([note]));
    table::text([limits, costs, notes])
}
