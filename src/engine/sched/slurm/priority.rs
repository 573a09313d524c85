//! Multifactor priority. Slurm computes it once a period, so it depends on the time of that and not on the present.

use super::config::Algorithm;
use super::factors::Factors;
use super::fair_share::FairShare;
use super::kind::Kind;
use super::model::Model;
use crate::engine::model::{Span, Time};

pub struct Priorities<'a> {
    model: &'a Model,
    pub fair_share: FairShare<'a>,
    pub computed: Time,
}

impl<'a> Priorities<'a> {
    pub fn new(model: &'a Model, computed: Time) -> Self {
        Self { model, fair_share: FairShare::new(&model.config.accounts, &model.config.priority), computed }
    }

    /// Of a job that has been eligible since then.
    pub fn factors(&self, kind: &Kind, eligible: Time) -> Factors {
        let weights = &self.model.config.priority;
        let age = (self.computed - eligible).0.max(0) as f64 / weights.max_age.0.max(1) as f64;
        let fair_share = weights.fair_share * self.fair_share.factors[kind.association];
        Factors { age: weights.age * age.min(1.0), fair_share, ..kind.factors }
    }

    /// For the time that a job has run since the last period.
    pub fn charge(&mut self, job: usize, start: Time, end: Time) {
        let (kind, ran) = (self.model.kind(job), (end - start.max(self.computed)).max(Span::ZERO));
        self.fair_share.charge(kind.association, kind.charge * ran.seconds() * self.fair_share.remainder(ran));
    }

    /// `running` gives each job with its start and end. The classic factors are fixed before these are charged.
    pub fn compute(&mut self, now: Time, running: impl Iterator<Item = (usize, Time, Time)>) {
        let weights = &self.model.config.priority;
        if weights.fair_share > 0.0 {
            if weights.algorithm != Algorithm::FairTree {
                self.fair_share.rank();
            }
            let period = now - self.computed;
            self.fair_share.decay(period);
            let whole_period = period.seconds() * self.fair_share.remainder(period);
            for (job, start, end) in running {
                let kind = self.model.kind(job);
                if start <= self.computed && end >= now {
                    self.fair_share.charge(kind.association, kind.charge * whole_period);
                } else {
                    self.charge(job, start, end.min(now));
                }
            }
            if weights.algorithm == Algorithm::FairTree {
                self.fair_share.rank();
            }
        }
        self.computed = now;
    }
}
