//! Random instants: when jobs arrive and when faults strike.

use std::f64::consts::TAU;
use std::str::FromStr;

use rand::{Rng, RngExt};

use super::generator::load_factor::{LoadFactor, Rounding};
use super::generator::recorded_load::{RecordedLoad, Stretch};
use crate::engine::model::wording::suggestion;
use crate::engine::model::{Span, Time};

const DAY: Span = Span::secs(86_400);
const DEFAULT_PEAK: Span = Span::secs(14 * 3600);

const FORMS: [(&str, &str); 6] = [
    ("poisson", "poisson:RATE"),
    ("ramp", "ramp:FROM_RATE:TO_RATE"),
    ("burst", "burst:COUNT:EVERY[:OVER]"),
    ("daily", "daily:LOW_RATE:HIGH_RATE[:PEAK]"),
    ("counts", "counts:FILE"),
    ("rates", "rates:FILE"),
];

/// Events a second, written `2/s`, `30/h` or `1/10m`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(f64);

#[derive(Clone, Debug, PartialEq)]
pub enum Arrivals {
    Poisson(Rate),
    Ramp {
        from: Rate,
        to: Rate,
    },
    /// From second 0 on. The jobs of a burst are spread evenly at random over `over`.
    Burst {
        count: u32,
        every: Span,
        over: Span,
    },
    /// A cosine that is highest at `peak` after second 0, and on each later day.
    Daily {
        low: Rate,
        high: Rate,
        peak: Span,
    },
    /// Each step has just its recorded number of jobs, spread evenly at random.
    Recorded(RecordedLoad),
}

/// Arrivals whose second 0 and duration are those of a window.
#[derive(Clone, Debug, PartialEq)]
pub struct Phase {
    pub arrivals: Arrivals,
    pub window: Window,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    from: Span,
    until: Span,
}

impl Phase {
    pub fn most(&self, duration: Span, factor: LoadFactor) -> f64 {
        self.arrivals.most(self.length(duration), factor)
    }

    pub fn instants(&self, duration: Span, factor: LoadFactor, rng: &mut impl Rng) -> impl Iterator<Item = Time> {
        self.arrivals.instants(self.length(duration), factor, rng).into_iter().map(|at| at + self.window.from)
    }

    /// The window's start, if the workload is over by then.
    pub fn start_beyond(&self, duration: Span) -> Option<Span> {
        Some(self.window.from).filter(|from| *from > Span::ZERO && *from >= duration)
    }

    /// Only a recorded load has an end of its own.
    pub fn end(&self) -> Option<Span> {
        let Arrivals::Recorded(load) = &self.arrivals else { return None };
        Some(self.window.until.min(self.window.from + load.length))
    }

    fn length(&self, duration: Span) -> Span {
        (self.window.until.min(duration) - self.window.from).max(Span::ZERO)
    }
}

impl Window {
    /// Parts `FORM@FROM..UNTIL`. Without the `@`, the window is all of time.
    pub fn split_off(text: &str) -> Result<(&str, Self), String> {
        let (form, window) = text.rsplit_once('@').unwrap_or((text, ".."));
        let (from, until) = window.split_once("..").ok_or("a window is @FROM..UNTIL, as in poisson:6/m@50m..70m")?;
        let end = |text: &str, default: Span| if text.trim().is_empty() { Ok(default) } else { text.parse() };
        let (from, until) = (end(from, Span::ZERO)?, end(until, Span::LONGEST)?);
        if from >= until {
            return Err("the window ends before it begins".into());
        }
        Ok((form, Self { from, until }))
    }
}

impl Default for Window {
    fn default() -> Self {
        Self { from: Span::ZERO, until: Span::LONGEST }
    }
}

impl Rate {
    pub fn times(self, factor: f64) -> Self {
        Self(self.0 * factor)
    }
}

impl Arrivals {
    /// About how many steps `instants` takes, which is at most twice what it usually gives.
    pub fn most(&self, duration: Span, factor: LoadFactor) -> f64 {
        match self {
            Self::Burst { count, every, .. } => {
                factor.of(f64::from(*count)).max(1.0) * (duration.seconds() / every.seconds()).ceil()
            }
            Self::Recorded(load) => factor.of(within(load, duration).map(|stretch| stretch.jobs).sum()),
            _ => factor.of(self.highest_rate()) * duration.seconds(),
        }
    }

    /// Before `duration`, in whole milliseconds.
    pub fn instants(&self, duration: Span, factor: LoadFactor, rng: &mut impl Rng) -> Vec<Time> {
        let (mut seconds, mut rounding) = (Vec::new(), Rounding::default());
        if let Self::Burst { count, every, over } = *self {
            for start in (0..duration.0).step_by(every.0 as usize).map(Span) {
                let count = rounding.whole(factor.of(count.into()));
                seconds.extend((0..count).map(|_| start.seconds() + over.seconds() * rng.random::<f64>()));
            }
        } else if let Self::Recorded(load) = self {
            for Stretch { start, length, jobs } in within(load, duration) {
                // Rounding up could move a job into the next step.
                let mut offset = || (length.seconds() * 1000.0 * rng.random::<f64>()).floor() / 1000.0;
                seconds.extend((0..rounding.whole(factor.of(jobs))).map(|_| start.seconds() + offset()));
            }
        } else if self.highest_rate() > 0.0 {
            // Lewis and Shedler's thinning: draw at the highest rate, and keep each by the rate at its time.
            let (highest, mut second) = (self.highest_rate(), 0.0);
            while second < duration.seconds() {
                second -= (1.0 - rng.random::<f64>()).ln() / factor.of(highest);
                if rng.random::<f64>() * highest < self.rate_at(second, duration) {
                    seconds.push(second);
                }
            }
        }
        let instants = seconds.into_iter().map(|second| whole_millis(Span::from_seconds(second)));
        instants.filter(|&at| at < duration).map(|at| Time::ZERO + at).collect()
    }

    fn highest_rate(&self) -> f64 {
        match *self {
            Self::Poisson(rate) => rate.0,
            Self::Ramp { from: a, to: b } | Self::Daily { low: a, high: b, .. } => a.0.max(b.0),
            Self::Burst { .. } | Self::Recorded(_) => f64::INFINITY,
        }
    }

    fn rate_at(&self, second: f64, duration: Span) -> f64 {
        let between = |a: Rate, b: Rate, share: f64| a.0 + (b.0 - a.0) * share;
        match *self {
            Self::Ramp { from, to } => between(from, to, second / duration.seconds()),
            Self::Daily { low, high, peak } => {
                between(low, high, (1.0 + (TAU * (second - peak.seconds()) / DAY.seconds()).cos()) / 2.0)
            }
            Self::Poisson(_) | Self::Burst { .. } | Self::Recorded(_) => self.highest_rate(),
        }
    }

    fn from_parts(family: &str, parts: &[&str]) -> Result<Self, String> {
        let optional = |rest: &[&str], default| rest.first().map_or(Ok(default), |text| text.parse());
        Ok(match (family, parts) {
            ("poisson", [rate]) => Self::Poisson(rate.parse()?),
            ("ramp", [from, to]) => Self::Ramp { from: from.parse()?, to: to.parse()? },
            ("daily", [low, high, rest @ ..]) if rest.len() <= 1 => {
                Self::Daily { low: low.parse()?, high: high.parse()?, peak: optional(rest, DEFAULT_PEAK)? }
            }
            ("burst", [count, every, rest @ ..]) if rest.len() <= 1 => Self::Burst {
                count: count.parse().ok().filter(|&count| count > 0).ok_or("COUNT is a whole number above 0")?,
                every: Some(every.parse()?).filter(|&every| every > Span::ZERO).ok_or("EVERY must be above 0")?,
                over: optional(rest, Span::ZERO)?,
            },
            _ => {
                return Err(match FORMS.iter().find(|(name, _)| *name == family) {
                    Some((_, form)) => format!("write {form}, and after it @FROM..UNTIL if it lasts only a while"),
                    None => {
                        let hint = suggestion(family, FORMS.map(|(name, _)| name));
                        format!("the forms are {}{hint}", FORMS.map(|(_, form)| form).join(", "))
                    }
                });
            }
        })
    }
}

/// A stretch that `duration` cuts keeps its share of jobs.
fn within(load: &RecordedLoad, duration: Span) -> impl Iterator<Item = Stretch> {
    load.stretches.iter().take_while(move |stretch| stretch.start < duration).map(
        move |&Stretch { start, length, jobs }| {
            let kept = length.min(duration - start);
            Stretch { start, length: kept, jobs: jobs * (kept.seconds() / length.seconds()) }
        },
    )
}

/// Keeps generated files short, and the same wherever the last digit of a logarithm differs.
pub fn whole_millis(span: Span) -> Span {
    Span::millis(span.0.saturating_add(500) / 1000)
}

impl FromStr for Arrivals {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split(':').map(str::trim).collect();
        Self::from_parts(&parts[0].to_lowercase(), &parts[1..])
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (count, per) = text.split_once('/').unwrap_or((text, if text.trim() == "0" { "s" } else { "" }));
        let per = per.parse::<Span>().or_else(|_| format!("1{per}").parse()).ok().filter(|_| !per.trim().is_empty());
        let rate = count.trim().parse::<f64>().ok().zip(per).map(|(count, per)| count / per.seconds());
        let rate = rate.filter(|rate| rate.is_finite() && *rate >= 0.0);
        rate.map(Self)
            .ok_or_else(|| format!("`{text}` is not a rate: write a count and a time, as in 2/s, 30/h or 1/10m"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_is_accepted_gives_instants_within_the_duration(
            text in r"(poisson|Ramp|burst|daily|\PC{0,3})(:(0|[0-9]{1,2}|[0-9.]{1,3}/[0-9]?[smh]|1e-9|\PC{0,2})){1,3}",
        ) {
            let duration = Span::secs(30);
            if let Some(arrivals) = text.parse::<Arrivals>().ok().filter(|arrivals| arrivals.most(duration, LoadFactor::ONE) < 1e4) {
                let instants = arrivals.instants(duration, LoadFactor::ONE, &mut crate::engine::model::random::stream(0, "test", 0));
                prop_assert!(instants.iter().all(|at| (Time::ZERO..Time::ZERO + duration).contains(at)));
            }
        }
    }
}
