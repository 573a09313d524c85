//! An HPA's `behavior`, spelled as in Kubernetes, and the limits that it puts on a step.

use serde::{Deserialize, Deserializer};

use super::quantity::Quantity;
use crate::engine::model::Span;

const LONGEST_WINDOW: u32 = 3600;
const LONGEST_PERIOD: Span = Span::secs(1800);
const DEFAULT_PERIOD: Span = Span::secs(15);
pub const DEFAULT_UP: [Rate; 2] = [Rate::new(Unit::Pods, 4), Rate::new(Unit::Percent, 100)];
const DEFAULT_DOWN: [Rate; 1] = [Rate::new(Unit::Percent, 100)];

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a section with `scaleUp:` or `scaleDown:`"
)]
pub struct Behavior {
    #[serde(deserialize_with = "or_default")]
    pub scale_up: Rules,
    #[serde(deserialize_with = "or_default")]
    pub scale_down: Rules,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "a section with keys such as `policies:`")]
pub struct Rules {
    #[serde(rename = "stabilizationWindowSeconds")]
    pub window: Option<Span>,
    #[serde(deserialize_with = "or_default")]
    pub select_policy: Select,
    pub policies: Option<Vec<Rate>>,
    pub tolerance: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Select {
    #[default]
    Max,
    Min,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a policy with `type:`, `value:` and `periodSeconds:`")]
pub struct Rate {
    #[serde(rename = "type")]
    pub unit: Unit,
    pub value: u32,
    #[serde(rename = "periodSeconds")]
    pub period: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Unit {
    Pods,
    Percent,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

/// To Kubernetes, a null is a key that is left out.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl Rate {
    const fn new(unit: Unit, value: u32) -> Self {
        Self { unit, value, period: DEFAULT_PERIOD }
    }

    /// How far it lets the pool go from `start`, its size when the period began.
    fn reach(self, direction: Direction, start: i64) -> i64 {
        let (value, share) = (i64::from(self.value), f64::from(self.value) / 100.0);
        match (self.unit, direction) {
            (Unit::Pods, Direction::Up) => start + value,
            (Unit::Pods, Direction::Down) => start - value,
            (Unit::Percent, Direction::Up) => (start as f64 * (1.0 + share)).ceil() as i64,
            (Unit::Percent, Direction::Down) => (start as f64 * (1.0 - share)) as i64,
        }
    }
}

impl Behavior {
    fn rules(&self, direction: Direction) -> &Rules {
        if direction == Direction::Up { &self.scale_up } else { &self.scale_down }
    }

    fn rates(&self, direction: Direction) -> &[Rate] {
        let default: &[Rate] = if direction == Direction::Up { &DEFAULT_UP } else { &DEFAULT_DOWN };
        self.rules(direction).policies.as_deref().unwrap_or(default)
    }

    pub(super) fn longest_period(&self, direction: Direction) -> Span {
        self.rates(direction).iter().map(|rate| rate.period).max().unwrap_or_default()
    }

    /// The furthest that the pool may go. `size_before` gives the size that it had this long ago.
    pub(super) fn limit(&self, direction: Direction, current: u32, size_before: impl Fn(Span) -> i64) -> u32 {
        let reaches = self.rates(direction).iter().map(|rate| rate.reach(direction, size_before(rate.period)));
        let reach = match (self.rules(direction).select_policy, direction) {
            (Select::Disabled, _) => None,
            (Select::Max, Direction::Up) | (Select::Min, Direction::Down) => reaches.max(),
            (Select::Min, Direction::Up) | (Select::Max, Direction::Down) => reaches.min(),
        };
        let reach = reach.map_or(current, |reach| reach.clamp(0, u32::MAX.into()) as u32);
        if direction == Direction::Up { reach.max(current) } else { reach.min(current) }
    }

    /// As the API server stores it.
    pub fn with_defaults(mut self) -> Self {
        self.scale_up.window.get_or_insert(Span::ZERO);
        self.scale_up.policies = Some(self.rates(Direction::Up).to_vec());
        self.scale_down.policies = Some(self.rates(Direction::Down).to_vec());
        self
    }

    /// What the API server refuses: the key inside `behavior`, and why.
    pub fn flaw(&self) -> Option<(&'static str, String)> {
        let keys = [("behavior.scaleUp", &self.scale_up), ("behavior.scaleDown", &self.scale_down)];
        keys.into_iter().find_map(|(key, rules)| Some((key, rules.flaw()?)))
    }
}

impl Rules {
    fn flaw(&self) -> Option<String> {
        let mut rates = self.policies.iter().flatten();
        Some(if self.window.is_some_and(|window| window > Span::secs(LONGEST_WINDOW.into())) {
            format!("stabilizationWindowSeconds is at most {LONGEST_WINDOW}")
        } else if self.policies.as_ref().is_some_and(Vec::is_empty) {
            "`policies` is empty; give one, or remove the key".to_owned()
        } else if rates.clone().any(|rate| rate.value == 0) {
            "a policy's value is at least 1; `selectPolicy: Disabled` allows no step".to_owned()
        } else if rates.any(|rate| !(Span::secs(1)..=LONGEST_PERIOD).contains(&rate.period)) {
            format!("a policy's periodSeconds is from 1 to {}", LONGEST_PERIOD.seconds())
        } else if self.tolerance.is_some_and(|tolerance| tolerance.0 < 0.0) {
            "a tolerance is 0 or more".to_owned()
        } else {
            return None;
        })
    }
}
