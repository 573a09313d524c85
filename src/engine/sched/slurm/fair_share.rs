//! Each association's decaying usage, and the fair-share factor that follows from it.

use super::accounts::Accounts;
use super::config::{Algorithm, Weights};
use crate::engine::model::Span;

pub struct FairShare<'a> {
    accounts: &'a Accounts,
    weights: &'a Weights,
    /// Those that compete under each. An account with `Fairshare=parent` hands its own up.
    children: Vec<Vec<usize>>,
    /// Each one's part of the shares of those that it competes with.
    parts: Vec<f64>,
    users: usize,
    pub usage: Vec<f64>,
    pub factors: Vec<f64>,
}

/// How far Fair Tree has come in handing out ranks.
struct Ranks {
    current: usize,
    left: usize,
}

impl<'a> FairShare<'a> {
    pub fn new(accounts: &'a Accounts, weights: &'a Weights) -> Self {
        let all = &accounts.associations;
        let mut children = vec![Vec::new(); all.len()];
        for child in 1..all.len() {
            children[accounts.lineage(child).skip(1).find(|&it| all[it].shares.is_some()).unwrap_or(0)].push(child);
        }
        let mut parts = vec![0.0; all.len()];
        let shares = |index: usize| f64::from(all[index].shares.unwrap_or(0));
        for siblings in &children {
            let sum: f64 = siblings.iter().map(|&sibling| shares(sibling)).sum();
            siblings.iter().for_each(|&sibling| parts[sibling] = shares(sibling) / sum.max(1.0));
        }
        let users = all.iter().filter(|association| !association.user.is_empty()).count();
        let zeros = vec![0.0; all.len()];
        let mut fair_share = Self { accounts, weights, children, parts, users, usage: zeros.clone(), factors: zeros };
        fair_share.rank();
        fair_share
    }

    /// What is left of usage after this long.
    pub fn remainder(&self, after: Span) -> f64 {
        let half_life = self.weights.half_life.seconds();
        // Slurm's own rounding of ln 2.
        if half_life > 0.0 { (1.0 - 0.693 / half_life).powf(after.seconds()) } else { 1.0 }
    }

    pub fn decay(&mut self, length: Span) {
        let remainder = self.remainder(length);
        self.usage.iter_mut().for_each(|usage| *usage *= remainder);
    }

    pub fn charge(&mut self, association: usize, amount: f64) {
        self.accounts.lineage(association).for_each(|index| self.usage[index] += amount);
    }

    /// Takes what `sshare` gave. An account that it does not list has the sum of its users.
    pub fn take_given_usage(&mut self) {
        let all = &self.accounts.associations;
        self.usage.fill(0.0);
        for (index, user) in all.iter().enumerate().filter(|(_, it)| !it.user.is_empty()) {
            self.charge(index, user.usage.unwrap_or(0.0));
        }
        self.usage.iter_mut().zip(all).for_each(|(usage, given)| *usage = given.usage.unwrap_or(*usage));
    }

    pub fn rank(&mut self) {
        match self.weights.algorithm {
            Algorithm::FairTree => self.rank_below(0, &mut Ranks { current: self.users, left: self.users }, false),
            _ => self.weigh_below(0, 1.0, 1.0),
        }
    }

    /// Depth first, the least served first. Ties share a rank, even from one account into the next.
    fn rank_below(&mut self, parent: usize, ranks: &mut Ranks, is_tied: bool) {
        let all = &self.accounts.associations;
        let level = |&child: &usize| {
            let level = match all[child].shares {
                None if all[child].user.is_empty() => return None,
                Some(0) => 0.0,
                Some(_) if self.usage[child] > 0.0 => self.parts[child] / (self.usage[child] / self.usage[parent]),
                _ => f64::INFINITY,
            };
            Some((level, all[child].user.is_empty(), child))
        };
        let mut siblings: Vec<(f64, bool, usize)> = self.children[parent].iter().filter_map(level).collect();
        siblings.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        let mut before = None;
        for (level, is_account, child) in siblings {
            let is_tied = before.replace(level).map_or(is_tied, |before| before == level);
            if is_account {
                self.rank_below(child, ranks, is_tied);
                continue;
            }
            if !is_tied {
                ranks.current = ranks.left;
            }
            self.factors[child] = ranks.current as f64 / self.users as f64;
            ranks.left -= 1;
        }
    }

    /// `shares` and `effective` are the parent's parts of the cluster's shares and of its usage.
    fn weigh_below(&mut self, parent: usize, shares: f64, effective: f64) {
        self.factors[parent] = if shares > 0.0 { (-effective / shares / self.weights.dampening).exp2() } else { 0.0 };
        let (all, total) = (&self.accounts.associations, self.usage[0].max(f64::MIN_POSITIVE));
        let competing = self.children[parent].iter().filter(|&&child| all[child].shares.is_some());
        let of_siblings: f64 = competing.map(|&child| self.usage[child] / total).sum();
        for place in 0..self.children[parent].len() {
            let child = self.children[parent][place];
            if all[child].shares.is_none() {
                self.factors[child] = self.factors[parent];
                continue;
            }
            let (part, used) = (self.parts[child], (self.usage[child] / total).min(1.0));
            let own = match self.weights.algorithm {
                _ if parent == 0 => used,
                Algorithm::DepthOblivious if part * shares * effective * used > 0.0 => {
                    let (above, here) = (effective / shares, used / part / of_siblings);
                    let pull =
                        if above.ln() * here.ln() >= 0.0 { 1.0 } else { 1.0 / (1.0 + (5.0 * above.ln()).powi(2)) };
                    above * here.powf(pull) * shares * part
                }
                Algorithm::DepthOblivious => used,
                _ => used + (effective - used) * part,
            };
            self.weigh_below(child, shares * part, own);
        }
    }
}
