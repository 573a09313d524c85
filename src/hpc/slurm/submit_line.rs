//! The options in a job's `SubmitLine` that say how it may be laid out. Those in its script are not there.

use std::fmt;
use std::str::FromStr;

/// Each with its letter, if it has one.
const KEPT: [(&str, Option<char>); 8] = [
    ("nodes", Some('N')),
    ("ntasks", Some('n')),
    ("cpus-per-task", Some('c')),
    ("ntasks-per-node", None),
    ("exclusive", None),
    ("mem", None),
    ("mem-per-cpu", None),
    ("nice", None),
];
/// Options that the script's name may follow directly.
const WITHOUT_VALUE: &str = "--contiguous --exclusive --hold --nice --no-kill --no-requeue --overcommit --oversubscribe \
    --parsable --pty --quiet --requeue --spread-job --verbose --wait -H -k -O -Q -s -v -W";

#[derive(Debug, Default, PartialEq)]
pub struct Shape(Vec<(&'static str, String)>);

impl Shape {
    pub fn of(line: &str) -> Self {
        let (mut shape, mut words, mut is_wrapped) =
            (Self::default(), line.split_whitespace().skip(1).peekable(), false);
        while let Some(word) = words.next() {
            // Accounting drops the quotes, so the end of a wrapped command cannot be seen, and options may follow it.
            is_wrapped |= word.starts_with("--wrap");
            let (name, attached) = match word.strip_prefix("--") {
                Some(long) => long.split_once('=').unwrap_or((long, "")),
                None if word.starts_with('-') => word[1..].split_at_checked(1).unwrap_or_default(),
                None if is_wrapped && word != "srun" && word != "mpirun" => continue,
                None => break,
            };
            let takes_next = attached.is_empty() && !WITHOUT_VALUE.split_whitespace().any(|flag| flag == word);
            let value =
                words.next_if(|next| takes_next && !next.starts_with('-') && word != "--wrap").unwrap_or(attached);
            let kept =
                KEPT.iter().find(|(long, letter)| name == *long || letter.is_some_and(|it| name.chars().eq([it])));
            // `--exclusive=user` still shares nodes.
            if let Some((long, _)) =
                kept.filter(|(long, _)| !shape.has(long) && (*long != "exclusive" || value.is_empty()))
            {
                shape.0.push((long, value.into()));
            }
        }
        shape
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|(name, _)| *name == option)
    }

    pub fn number<T: FromStr>(&self, option: &str) -> Option<T> {
        self.0.iter().find(|(name, _)| *name == option)?.1.parse().ok()
    }
}

/// A submit line with nothing but these options, and of their values only the numbers.
impl fmt::Display for Shape {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("sbatch")?;
        self.0.iter().try_for_each(|(name, value)| match value.parse::<i64>() {
            Ok(number) => write!(out, " --{name}={number}"),
            Err(_) => write!(out, " --{name}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Shape;

    #[test]
    fn only_the_options_of_the_submission_are_kept() {
        let cases = [
            ("sbatch -A x -n4 -c 2 --mem=1G job.sh -N 9", "sbatch --ntasks=4 --cpus-per-task=2 --mem"),
            ("sbatch --exclusive job.sh -n 2", "sbatch --exclusive"),
            ("sbatch --wrap sleep 3 --nice=-5 --nodes 2", "sbatch --nice=-5 --nodes=2"),
            ("sbatch --exclusive=user --wrap srun -n 8 a.out", "sbatch"),
            ("", "sbatch"),
        ];
        for (line, kept) in cases {
            assert_eq!(Shape::of(line).to_string(), kept, "{line}");
            assert_eq!(Shape::of(kept).to_string(), kept);
        }
    }
}
