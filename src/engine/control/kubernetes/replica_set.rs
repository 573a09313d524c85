//! The order in which a ReplicaSet removes its pods. It never sees which of them are busy.

use crate::engine::model::Span;
use crate::engine::model::random::Draw;

/// The lowest goes first: unready pods, then the youngest. `age` counts from when the pod became ready, or from its
/// creation if it has not. Ages are compared only by their power of two in nanoseconds, and then random ids decide.
pub fn rank(is_ready: bool, age: Span, uid: Draw) -> impl Ord {
    (is_ready, age.0.saturating_mul(1000).checked_ilog2(), uid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unready_pods_go_first_and_pods_of_like_age_in_any_order() {
        let goes_first = |(is_ready, age): (bool, i64), other_age: i64| {
            let uid = |seed, pod| Draw::new(seed, "pod").of(pod);
            let wins = |&seed: &u64| {
                rank(is_ready, Span::secs(age), uid(seed, 0)) < rank(true, Span::secs(other_age), uid(seed, 1))
            };
            (0..100).filter(wins).count()
        };
        assert_eq!(goes_first((false, 900), 0), 100);
        // 2^36 nanoseconds are 68.7 s.
        assert_eq!(goes_first((true, 68), 69), 100);
        assert!((35..65).contains(&goes_first((true, 69), 137)));
    }
}
