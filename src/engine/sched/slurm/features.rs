//! A job's `--constraint`.

/// No real constraint nests deeper.
const DEEPEST: usize = 16;

/// Whether the twin holds a job to less than the constraint says: counts of nodes, and one choice for all nodes.
pub fn is_loosened(constraint: &str) -> bool {
    constraint.contains(['*', '['])
}

/// `&` and `|` bind alike, from left to right, as in Slurm.
pub fn admit(constraint: &str, features: &[String]) -> bool {
    evaluate(&mut { constraint }, features, 0)
}

fn evaluate(rest: &mut &str, features: &[String], depth: usize) -> bool {
    let (mut holds, mut is_either) = (true, false);
    while let Some(next) = rest.chars().next() {
        let end = rest.find(['&', ',', '|', '(', ')', '[', ']']).unwrap_or(rest.len());
        let word;
        (word, *rest) = rest.split_at(end.max(1));
        let term = match next {
            ')' | ']' if depth > 0 => break,
            '(' | '[' if depth < DEEPEST => evaluate(rest, features, depth + 1),
            _ if end == 0 || next == '*' => {
                is_either = next == '|';
                continue;
            }
            // A feature with a count is needed on only some of the nodes.
            _ => word.contains('*') || features.iter().any(|feature| feature == word.trim()),
        };
        holds = if is_either { holds || term } else { holds && term };
    }
    holds
}

#[cfg(test)]
mod tests {
    use super::admit;

    #[test]
    fn constraints_are_read_from_left_to_right() {
        let features = ["a", "b"].map(String::from);
        for text in ["", "a", "a&b", "a,b", "c|a", "c&d|a", "a&(c|b)", "[c|b]", "[a*2&c*1]"] {
            assert!(admit(text, &features), "{text}");
        }
        for text in ["c", "A", "a&c", "a|b&c", "a&(c|d)", "é"] {
            assert!(!admit(text, &features), "{text}");
        }
    }
}
