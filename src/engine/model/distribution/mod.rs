//! Random lengths of time: job run times and boot times.

#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use rand::{Rng, RngExt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use statrs::distribution::{Continuous, ContinuousCDF, Normal};
use statrs::function::beta::{beta_reg, inv_beta_reg};

use super::Span;
use super::random::Draw;
use super::wording::suggestion;

/// How each family is written. A part in brackets may be left out.
const FORMS: [(&str, &str); 7] = [
    ("constant", "constant:TIME"),
    ("uniform", "uniform:LOW:HIGH"),
    ("exponential", "exponential:MEAN[:HIGH]"),
    ("truncnormal", "truncnormal:LOW:HIGH:MEAN:DEVIATION"),
    ("lognormal", "lognormal:MEDIAN:SIGMA[:HIGH]"),
    ("beta", "beta:LOW:HIGH:ALPHA:BETA"),
    ("pareto", "pareto:LOW:HIGH:SHAPE"),
];

/// With less of the curve than this between the bounds, rounding errors would swamp every figure.
const LEAST_MASS: f64 = 1e-9;

/// A curve, cut to its bounds and rescaled.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distribution {
    curve: Curve,
    low: Span,
    high: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Curve {
    #[default]
    Constant,
    Uniform,
    Exponential {
        mean: Span,
    },
    Normal {
        mean: Span,
        deviation: Span,
    },
    LogNormal {
        median: Span,
        sigma: f64,
    },
    Beta {
        alpha: f64,
        beta: f64,
    },
    Pareto {
        shape: f64,
    },
}

impl Distribution {
    pub fn constant(time: Span) -> Self {
        Self { curve: Curve::Constant, low: time, high: None }
    }

    pub const fn uniform(low: Span, high: Span) -> Self {
        Self { curve: Curve::Uniform, low, high: Some(high) }
    }

    /// The least value, and the greatest if there is one.
    pub fn bounds(&self) -> (Span, Option<Span>) {
        (self.low, if self.curve == Curve::Constant { Some(self.low) } else { self.high })
    }

    /// A constant draws nothing from `rng`; every other family draws one number.
    pub fn sample(&self, rng: &mut impl Rng) -> Span {
        if self.curve == Curve::Constant { self.low } else { self.quantile(rng.random()) }
    }

    #[inline]
    pub fn drawn(&self, draw: Draw) -> Span {
        if self.curve == Curve::Constant { self.low } else { self.quantile(draw.share()) }
    }

    pub fn mean(&self) -> Span {
        match self.curve {
            Curve::Constant => self.low,
            _ => Span::from_seconds(self.moment_between(self.low, self.top())).clamp(self.low, self.top()),
        }
    }

    /// The chance of a value of at most `time`.
    pub fn cdf(&self, time: Span) -> f64 {
        match time {
            _ if time >= self.top() => 1.0,
            _ if time <= self.low => 0.0,
            _ => (self.area(time) - self.area(self.low)) / self.mass(),
        }
    }

    /// The value below which this share of all values falls.
    pub fn quantile(&self, share: f64) -> Span {
        let (low, width) = (self.low.seconds(), (self.top() - self.low).seconds());
        let area = (self.area(self.low) + share * self.mass()).clamp(0.0, 1.0);
        let seconds = match self.curve {
            Curve::Constant => low,
            Curve::Uniform => low + area * width,
            Curve::Exponential { mean } => -mean.seconds() * (-area).ln_1p(),
            Curve::Normal { mean, deviation } => {
                mean.seconds() + deviation.seconds() * Normal::standard().inverse_cdf(area)
            }
            Curve::LogNormal { median, sigma } => {
                median.seconds() * (sigma * Normal::standard().inverse_cdf(area)).exp()
            }
            Curve::Beta { alpha, beta } => low + width * inv_beta_reg(alpha, beta, area),
            Curve::Pareto { shape } => low * (1.0 - area).powf(-1.0 / shape),
        };
        Span::from_seconds(seconds).clamp(self.low, self.top())
    }

    /// The integral of `y p(y)` over `(from, to]`, in seconds. A truncated normal's curve goes on past its
    /// bounds here, as it does in the published rule for speculative backfilling.
    pub fn partial_mean(&self, from: Span, to: Span) -> f64 {
        let inside = |time: Span| time.clamp(self.low, self.top());
        match self.curve {
            Curve::Constant if from < self.low && self.low <= to => self.low.seconds(),
            Curve::Constant => 0.0,
            Curve::Normal { .. } => self.moment_between(from, to),
            _ => self.moment_between(inside(from), inside(to)),
        }
    }

    fn top(&self) -> Span {
        self.bounds().1.unwrap_or(Span::LONGEST)
    }

    fn mass(&self) -> f64 {
        self.area(self.top()) - self.area(self.low)
    }

    fn position(&self, time: Span) -> f64 {
        ((time - self.low).seconds() / (self.top() - self.low).seconds()).clamp(0.0, 1.0)
    }

    /// The area under the uncut curve, up to `time`.
    fn area(&self, time: Span) -> f64 {
        let x = time.seconds();
        match self.curve {
            Curve::Constant => 1.0,
            Curve::Uniform => self.position(time),
            Curve::Exponential { mean } => -(-x / mean.seconds()).exp_m1(),
            Curve::Normal { mean, deviation } => Normal::standard().cdf((x - mean.seconds()) / deviation.seconds()),
            Curve::LogNormal { median, sigma } => Normal::standard().cdf((x / median.seconds()).ln() / sigma),
            Curve::Beta { alpha, beta } => beta_reg(alpha, beta, self.position(time)),
            Curve::Pareto { shape } => 1.0 - (self.low.seconds() / x).powf(shape),
        }
    }

    fn moment_between(&self, from: Span, to: Span) -> f64 {
        (self.moment(to) - self.moment(from)) / self.mass()
    }

    /// An antiderivative of `y` times the uncut curve.
    fn moment(&self, time: Span) -> f64 {
        let (x, low, width) = (time.seconds(), self.low.seconds(), (self.top() - self.low).seconds());
        match self.curve {
            Curve::Constant => low,
            Curve::Uniform => self.position(time) * (x + low) / 2.0,
            Curve::Exponential { mean } => (x + mean.seconds()) * -(-x / mean.seconds()).exp(),
            Curve::Normal { mean, deviation } => {
                let density = Normal::standard().pdf((x - mean.seconds()) / deviation.seconds());
                mean.seconds() * self.area(time) - deviation.seconds() * density
            }
            Curve::LogNormal { median, sigma } => {
                let shifted = Normal::standard().cdf((x / median.seconds()).ln() / sigma - sigma);
                median.seconds() * (sigma * sigma / 2.0).exp() * shifted
            }
            Curve::Beta { alpha, beta } => {
                low * self.area(time)
                    + width * alpha / (alpha + beta) * beta_reg(alpha + 1.0, beta, self.position(time))
            }
            Curve::Pareto { shape } if (shape - 1.0).abs() < 1e-9 => low * (x / low).ln(),
            Curve::Pareto { shape } => shape / (1.0 - shape) * low * (x / low).powf(1.0 - shape),
        }
    }

    fn from_parts(family: &str, parts: &[&str]) -> Result<Self, String> {
        let optional = |rest: &[&str]| rest.first().map(|high| high.parse()).transpose();
        let (curve, low, high) = match (family, parts) {
            ("constant", [time]) => return time.parse().map(Self::constant),
            ("uniform", [low, high]) => (Curve::Uniform, low.parse()?, Some(high.parse()?)),
            ("exponential", [mean, rest @ ..]) if rest.len() <= 1 => {
                (Curve::Exponential { mean: positive("MEAN", mean)? }, Span::ZERO, optional(rest)?)
            }
            ("truncnormal", [low, high, mean, deviation]) => {
                let curve = Curve::Normal { mean: mean.parse()?, deviation: positive("DEVIATION", deviation)? };
                (curve, low.parse()?, Some(high.parse()?))
            }
            ("lognormal", [median, sigma, rest @ ..]) if rest.len() <= 1 => {
                let curve =
                    Curve::LogNormal { median: positive("MEDIAN", median)?, sigma: shape("SIGMA", sigma, 10.0)? };
                (curve, Span::ZERO, optional(rest)?)
            }
            ("beta", [low, high, alpha, beta]) => {
                let curve = Curve::Beta { alpha: shape("ALPHA", alpha, 1000.0)?, beta: shape("BETA", beta, 1000.0)? };
                (curve, low.parse()?, Some(high.parse()?))
            }
            ("pareto", [low, high, tail]) => {
                (Curve::Pareto { shape: shape("SHAPE", tail, 100.0)? }, positive("LOW", low)?, Some(high.parse()?))
            }
            _ => {
                return Err(match FORMS.iter().find(|(name, _)| *name == family) {
                    Some((_, form)) => format!("write {form}"),
                    None => {
                        let names = FORMS.map(|(name, _)| name);
                        format!("the families are {}{}", names.join(", "), suggestion(family, names))
                    }
                });
            }
        };
        match (Self { curve, low, high }) {
            _ if high.is_some_and(|high| high <= low) => Err(format!("HIGH must be greater than {low}")),
            cut if cut.mass() < LEAST_MASS => Err("almost none of the curve lies between its bounds".into()),
            cut => Ok(cut),
        }
    }
}

fn positive(name: &str, text: &str) -> Result<Span, String> {
    Some(text.parse()?).filter(|span| *span > Span::ZERO).ok_or_else(|| format!("{name} must be greater than 0"))
}

fn shape(name: &str, text: &str, most: f64) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| (0.01..=most).contains(number));
    number.ok_or_else(|| format!("{name} is a plain number from 0.01 to {most}"))
}

/// A plain duration is a constant.
impl FromStr for Distribution {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if !text.starts_with(char::is_alphabetic) {
            return text.parse().map(Self::constant);
        }
        let parts: Vec<&str> = text.split(':').map(str::trim).collect();
        let family = parts[0].to_lowercase().replace(['-', '_'], "");
        Self::from_parts(&family, &parts[1..]).map_err(|cause| format!("`{text}` is not a distribution: {cause}"))
    }
}

/// Read back by `from_str`.
impl fmt::Display for Distribution {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let low = self.low;
        let high = self.high.map(|high| format!(":{high}")).unwrap_or_default();
        out.pad(&match self.curve {
            Curve::Constant => low.to_string(),
            Curve::Uniform => format!("uniform:{low}{high}"),
            Curve::Exponential { mean } => format!("exponential:{mean}{high}"),
            Curve::Normal { mean, deviation } => format!("truncnormal:{low}{high}:{mean}:{deviation}"),
            Curve::LogNormal { median, sigma } => format!("lognormal:{median}:{sigma}{high}"),
            Curve::Beta { alpha, beta } => format!("beta:{low}{high}:{alpha}:{beta}"),
            Curve::Pareto { shape } => format!("pareto:{low}{high}:{shape}"),
        })
    }
}

impl Serialize for Distribution {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Distribution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct SecondsOrText;
        impl de::Visitor<'_> for SecondsOrText {
            type Value = Distribution;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a duration such as 90s, or a distribution such as uniform:1m:2m")
            }

            fn visit_f64<E: de::Error>(self, seconds: f64) -> Result<Distribution, E> {
                self.visit_str(&seconds.to_string())
            }

            fn visit_i64<E: de::Error>(self, seconds: i64) -> Result<Distribution, E> {
                self.visit_str(&seconds.to_string())
            }

            fn visit_u64<E: de::Error>(self, seconds: u64) -> Result<Distribution, E> {
                self.visit_str(&seconds.to_string())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Distribution, E> {
                text.parse().map_err(E::custom)
            }
        }
        deserializer.deserialize_any(SecondsOrText)
    }
}
